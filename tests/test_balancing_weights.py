"""Entropy balancing and CBPS against their definitions, and where those have no solution."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from designer.adjustment.base import Candidates
from designer.adjustment.cbps import Cbps
from designer.adjustment.entropy_balancing import EntropyBalancing
from designer.adjustment.tilting import PILOT_ROWS
from designer.cohort import Cohort
from designer.estimand import Estimand
from prespec_core.columns import Categorical, Numeric
from prespec_core.errors import Refusal
from prespec_core.terms import main_effects
from tests import oracle
from tests.support import cohort

METHODS = {"entropy_balancing": EntropyBalancing(method="entropy_balancing"), "cbps": Cbps(method="cbps")}
COMBINATIONS = [(name, one.value) for name, method in METHODS.items() for one in method.estimands if one != "ITT"]
ESTIMATORS = ("difference", "horvitz_thompson", "aipw")
every_method = pytest.mark.parametrize("method", METHODS)


def allowed(method):
    return [name for name in ESTIMATORS if (method, name) != ("entropy_balancing", "horvitz_thompson")]


def equations(parameters, x, a, y, method, estimand):
    """The score, each arm's tilt, each arm's outcome model, and then two means for each estimator."""
    score, *by_arm, means = np.split(parameters, x.shape[1] * np.arange(1, 6))
    e = expit(x @ score)
    population = {"ATE": np.ones(len(a)), "ATT": a, "ATC": 1 - a, "ATO": e * (1 - e)}[estimand]
    inverse = {"ATE": 1, "ATT": e, "ATC": 1 - e, "ATO": e * (1 - e)}[estimand] / np.where(a, e, 1 - e)
    rows, last = [x.T * ((2 * a - 1) * inverse if method == "cbps" else a - e)], []
    for arm, tilt, model, own in zip((1 - a, a), by_arm[:2], by_arm[2:], means.reshape(2, 3), strict=True):
        weight = inverse if method == "cbps" else np.exp(x @ tilt)
        rows += [x.T * (arm * np.exp(x @ tilt) - population), x.T * arm * (y - x @ model)]
        last += [
            arm * weight * (y - own[0]),
            arm * inverse * y - population * own[1],
            population * (x @ model - own[2]) + arm * inverse * (y - x @ model),
        ]
    return np.vstack([*rows, *last])


def stacked(data, method, estimand):
    """Each estimator's estimate and standard error, by numerical differentiation."""
    given = oracle.main_effects(data), data["drug"].to_numpy(), data["score"].to_numpy(), method, estimand
    solution, influence = oracle.solve(lambda at: equations(at, *given), np.zeros(5 * given[0].shape[1] + 6))
    errors = np.linalg.norm(influence[-3:] - influence[-6:-3], axis=1)
    return np.column_stack([solution[-3:] - solution[-6:-3], errors])[
        [ESTIMATORS.index(name) for name in allowed(method)]
    ]


def results(here, data, method, estimand, **changes):
    analyses = [{"name": name, "estimator": name} for name in allowed(method)]
    found = here.run(data, trial__estimand=estimand, design__adjust={"method": method}, analyses=analyses, **changes)
    return np.array([[found["results"][name][key] for key in ("estimate", "se")] for name in allowed(method)])


def weigh(method, estimand, treated, **columns):
    covariates = {
        name: Categorical(values, tuple("abcdef")) if values.dtype.kind == "i" else Numeric(values)
        for name, values in columns.items()
    }
    unused = np.full(treated.size, np.nan)
    units = Candidates(
        Cohort.of_two_arms(treated, covariates), Estimand(estimand), 0, main_effects(covariates), unused, unused
    )
    return METHODS[method].adjust(units)


def confounded(size=500):
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, size))
    return random.random(size) < expit(0.7 * x - 0.4 * z - 0.5), x, z


@pytest.mark.parametrize(("method", "estimand"), COMBINATIONS)
def test_estimates_and_errors_are_those_of_the_stacked_equations(here, method, estimand):
    assert results(here, cohort(), method, estimand) == pytest.approx(stacked(cohort(), method, estimand), rel=2e-5)


@pytest.mark.parametrize(("method", "estimand"), [("entropy_balancing", "ATE"), ("cbps", "ATT"), ("cbps", "ATO")])
def test_trimmed_units_stay_out_of_the_equations_without_a_refit(here, method, estimand):
    data, trim = cohort(), {"rule": "fixed", "lower": 0.25, "upper": 0.5, "refit": False}
    first = oracle.propensity(data)
    expected = stacked(data.filter((first >= 0.25) & (first <= 0.5)), method, estimand)
    shared = slice(None) if method == "cbps" else slice(1)  # after entropy balancing, the others use the first fit
    found = results(here, data, method, estimand, design__trim=trim)
    assert found[shared] == pytest.approx(expected[shared], rel=2e-5)


@every_method
@pytest.mark.parametrize("level", ["east", "zone"])  # the reference level, and another
def test_a_level_outside_the_population_is_weighted_away(here, method, level):
    data = cohort().with_columns(
        site=pl.when((pl.col("drug") == 0) & (pl.col("person") % 9 == 0)).then(pl.lit(level)).otherwise("site")
    )
    answer = here.run(data, trial__estimand="ATT", design__adjust={"method": method})
    expected = stacked(data.filter(pl.col("site") != level), method, "ATT")[0]
    assert (answer.estimate, answer["results"]["primary"]["se"]) == pytest.approx(expected, rel=2e-5)
    assert f"left {(data['site'] == level).sum()} controls with next to no weight" in answer["design"]["notes"][0]


@pytest.mark.parametrize(("method", "estimand"), COMBINATIONS)
def test_redundant_columns_offsets_and_units_change_nothing(method, estimand):
    treated, x, z = confounded()
    awkward = {"x": x + 1e9, "z": z * 1e-12, "twice": 2e12 * z, "constant": np.full(x.size, 7.1)}
    plain = weigh(method, estimand, treated, x=x, z=z).weight
    assert weigh(method, estimand, treated, **awkward).weight == pytest.approx(plain, rel=1e-5)


@every_method
def test_a_large_cohort_balances_a_level_that_its_pilot_sample_lacks(method):
    treated, x, _ = confounded(2 * PILOT_ROWS + 1)
    rare = np.zeros(x.size, int)
    rare[1:60:3] = 1
    weight = weigh(method, "ATE", treated, x=x, rare=rare).weight
    for column in (x, rare):
        means = [np.average(column[arm], weights=weight[arm]) for arm in (treated, ~treated)]
        assert means[0] == pytest.approx(means[1], abs=1e-8)


@every_method
@pytest.mark.parametrize("estimand", ["ATE", "ATT"])
def test_infeasible_balance_is_refused_by_name(method, estimand):
    treated, x, z = confounded()
    only_treated = treated & (np.arange(x.size) % 10 == 0)
    for columns, named in (
        ({"site": np.where(only_treated, 0, 1 + (z > 0))}, "no unit with `site=a`"),
        ({"flag": only_treated.astype(float)}, "`flag`"),
        ({"far": z + 20 * treated}, "`far`"),
        ({"near": x + 0.3 * treated + 0.01 * z}, "(`x` and `near`|`near` and `x`)"),
        ({"copy": x + only_treated}, "`copy`"),
    ):
        with pytest.raises(Refusal, match=f"{named}.*Merge rare levels"):
            weigh(method, estimand, treated, x=x, **columns)


def test_entropy_balancing_has_no_overlap_population(here):
    refused = here.run(trial__estimand="ATO", design__adjust={"method": "entropy_balancing"}, expect=2)
    assert "cannot estimate the ATO" in refused.message
