"""Every adjustment meets one contract, and each meets its own definition."""

from typing import get_args

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

from analyzer.estimators.difference import Difference
from analyzer.outcome import Outcome
from analyzer.results import run_analyses
from analyzer.sample import FrozenDesign
from designer.adjustment import AnyAdjustment
from designer.build import build_design
from designer.cohort import Cohort
from designer.estimand import Estimand
from designer.missing import complete
from designer.plan import Brief
from designer.strategies.backdoor import Backdoor
from prespec_core.columns import Categorical
from tests import oracle
from tests.support import cohort

METHODS = {get_args(kind.model_fields["method"].annotation)[0]: kind for kind in get_args(AnyAdjustment)}
WAIVED = {"waive": {"max_smd": "Only the mechanics are under test"}}


def exported(here, data, **changes):
    answer = here.run(data, design__gates=WAIVED, **changes)
    here.ask("export", "trial", "-o", "design.parquet")
    return answer, pl.read_parquet(here.folder / "design.parquet")


@pytest.mark.parametrize(
    ("method", "estimand"),
    [(name, one.value) for name, kind in METHODS.items() for one in kind(method=name).estimands if one != "ITT"],
)
def test_every_method_meets_the_contract(here, method, estimand):
    data = cohort().with_columns(pl.col("age") // 5 * 5)
    answer, design = exported(here, data, trial__estimand=estimand, design__adjust={"method": method})
    assert design.columns == ["id", "treatment", "kept", "propensity", "weight", "set"]
    assert design["id"].to_list() == data["person"].cast(str).to_list()
    kept, treated, weight = design["kept"].to_numpy(), data["drug"].to_numpy() == 1, design["weight"].to_numpy()
    assert np.array_equal(weight > 0, kept)
    summary = answer["design"]
    assert (summary["treated"], summary["control"]) == (np.sum(kept & treated), np.sum(kept & ~treated))
    assert sum(sum(step["by_arm"]) for step in summary["dropped"]) == np.sum(~kept)
    assert summary["ess_control"] == pytest.approx(weight[~treated].sum() ** 2 / np.sum(weight[~treated] ** 2))

    def difference(values):
        return np.average(values[treated], weights=weight[treated]) - np.average(
            values[~treated], weights=weight[~treated]
        )

    assert answer.estimate == pytest.approx(difference(data["score"].to_numpy()))
    arms = {"ATT": [treated], "ATC": [~treated]}.get(estimand, [treated, ~treated])
    for name, values, ddof in (
        ("age", data["age"], 1),
        ("smoker", data["smoker"], 0),
        ("site=west", data["site"] == "west", 0),
    ):
        spread = np.sqrt(np.mean([values.to_numpy()[arm].var(ddof=ddof) for arm in arms]))
        assert summary["balance"][name]["smd_after"] == pytest.approx(difference(values.to_numpy()) / spread, abs=1e-9)
    if design["set"].is_not_null().any():
        assert design.filter("kept").group_by("set").agg(pl.col("treatment").n_unique())["treatment"].min() == 2
    here.ask("verify", "trial", "--recompute")


def greedy_by_brute_force(score, focal, group, caliper, ratio):
    free, matches = ~focal, {}
    for _ in range(ratio):
        for unit in sorted(np.flatnonzero(focal), key=lambda unit: -score[unit]):
            distance = np.where(free & (group == group[unit]), np.abs(score - score[unit]), np.inf)
            if distance.min() <= min(caliper * score.std(ddof=1), 1e9):
                free[distance.argmin()] = False
                matches.setdefault(unit, {unit}).add(distance.argmin())
    return sorted(map(sorted, matches.values()))


@pytest.mark.parametrize("seed", range(8))
def test_nearest_is_the_greedy_match_by_brute_force(here, seed):
    random = np.random.default_rng(seed)
    data = cohort(200, seed).with_columns(pl.col("age") + random.random(200))
    estimand, caliper, ratio, exact = ("ATT", "ATC")[seed % 2], [None, 0.05, 0.3][seed % 3], 1 + seed // 3, seed > 3
    adjust = {"method": "nearest", "caliper": caliper, "ratio": ratio, "exact": ["site"] * exact}
    _, design = exported(here, data, trial__estimand=estimand, design__adjust=adjust)
    score = logit(oracle.propensity(data)) * (1 if estimand == "ATT" else -1)
    group = data["site"].to_numpy() if exact else np.zeros(200)
    expected = greedy_by_brute_force(
        score, data["drug"].to_numpy() == (estimand == "ATT"), group, caliper or np.inf, ratio
    )
    assert sorted(design.with_row_index().drop_nulls("set").group_by("set").agg("index")["index"].to_list()) == expected


def test_matched_pairs_have_the_paired_standard_error(here):
    data = cohort()
    answer, design = exported(here, data, trial__estimand="ATT", design__adjust={"method": "nearest", "caliper": 0.2})
    signed = design.with_columns(signed=data["score"] * (2 * data["drug"] - 1)).drop_nulls("set")
    differences = signed.group_by("set").agg(pl.col("signed").sum())["signed"]
    assert answer["results"]["primary"]["se"] == pytest.approx(differences.std() / differences.len() ** 0.5)


@pytest.mark.parametrize("trim", [{"rule": "common_support"}, {"rule": "fixed", "lower": 0.28, "upper": 0.5}])
def test_trimming_keeps_its_range_refits_and_says_who_is_left(here, trim):
    data = cohort()
    answer, design = exported(here, data, design__trim=trim)
    first = oracle.propensity(data)
    arms = [first[data["drug"].to_numpy() == arm] for arm in (0, 1)]
    inside = (first >= trim.get("lower", max(map(min, arms)))) & (first <= trim.get("upper", min(map(max, arms))))
    assert np.array_equal(design["kept"], inside)
    result = answer["results"]["primary"]
    assert (result["estimate"], result["se"]) == pytest.approx(
        oracle.stacked(data.filter(inside), "score", "difference"), rel=1e-5
    )
    assert result["population"] == f"the {inside.sum()} of 600 eligible units that the design kept"


def test_strata_are_cut_at_the_populations_quantiles(here):
    data = cohort(601)
    _, design = exported(here, data, trial__estimand="ATT", design__adjust={"method": "stratification", "strata": 4})
    score = design["propensity"].to_numpy()
    cuts = np.quantile(score[data["drug"].to_numpy() == 1], [0.25, 0.5, 0.75])
    assert np.array_equal(design["set"], (score[:, None] >= cuts).sum(axis=1))


def test_the_default_number_of_strata_grows_with_the_data(here):
    small, large = (
        here.run(cohort(size), design__adjust={"method": "stratification"})["design"] for size in (600, 20_000)
    )
    assert 5 <= small["sets"] < large["sets"] / 3
    assert not small["dropped"] and not large["dropped"]


@pytest.mark.parametrize("cell_size", [2, 4, 10])
def test_exact_matching_in_small_cells_has_an_honest_standard_error(cell_size):
    random = np.random.default_rng(cell_size)
    cell = np.arange(1200) // cell_size
    treated = random.random(1200) < 0.4
    completed = complete(
        Cohort.of_two_arms(treated, {"cell": Categorical(cell, tuple(map(str, np.unique(cell))))}), None
    )
    brief = Brief(Backdoor.model_validate({"adjust": {"method": "exact"}}), Estimand.ATE)
    frozen = FrozenDesign(build_design(completed, brief)[0], completed, brief, "drug")
    plan, outcomes = [Difference(name="a", estimator="difference")], [Outcome(column="y", type="continuous")]
    errors = [run_analyses(frozen, outcomes, {"y": cell + random.normal(size=1200)}, plan)["a"].se for _ in range(30)]
    weight = frozen.design.weight
    assert np.mean(errors) == pytest.approx(np.linalg.norm(weight) / (weight.sum() / 2), rel=0.04)


def test_missing_covariates_are_excluded_or_marked_and_counted(here):
    data = cohort().with_columns(
        age=pl.when(pl.col("person") % 20 > 0).then("age"), site=pl.when(pl.col("person") % 15 > 0).then("site")
    )
    excluded = here.run(data, design__missing="exclude")
    assert excluded["design"]["missing"] == {"age": 30, "site": 40}
    assert (excluded["design"]["eligible"], excluded["design"]["treated"] + excluded["design"]["control"]) == (600, 540)
    assert excluded.estimate == pytest.approx(oracle.stacked(data.drop_nulls(), "score", "difference")[0])
    marked = here.run(data, design__missing="indicator").estimate
    by_hand = data.with_columns(
        pl.col("age").fill_null(pl.median("age")), pl.col("site").fill_null("?"), gap=pl.col("age").is_null()
    )
    assert marked == pytest.approx(here.run(by_hand, covariates__gap="numeric").estimate)


def test_crump_and_sturmer_keep_what_their_rules_say(here):
    data = cohort().with_columns(drug=pl.when(pl.col("age") < 45, pl.col("person") % 9 > 0).then(0).otherwise("drug"))
    data = data.with_columns(age=pl.col("age") - 15 * (pl.col("age") < 45) * (1 - pl.col("drug")))
    score, treated = oracle.propensity(data), data["drug"].to_numpy() == 1
    inflation = 1 / (score * (1 - score))
    cutoff = max(one for one in inflation if one <= 2 * inflation[inflation <= one].mean())
    lower, upper = np.percentile(score[treated], 3), np.percentile(score[~treated], 97)
    for trim, inside in (
        ({"rule": "crump"}, inflation <= cutoff),
        ({"rule": "sturmer", "percent": 3}, (score >= lower) & (score <= upper)),
    ):
        assert 0 < np.sum(~inside) < 300
        assert np.array_equal(exported(here, data, design__trim=trim)[1]["kept"], inside)


def test_separation_on_the_refit_names_the_column(here):
    random = np.random.default_rng(0)
    size = random.uniform(-3, 3, 600)
    treated = np.where(np.abs(size) < 1.5, size > 0, random.random(600) < np.where(size > 0, 0.8, 0.2))
    data = cohort().with_columns(size=size, drug=treated.astype(int))
    trim = {"rule": "fixed", "lower": 0.3, "upper": 0.7}
    message = here.run(data, covariates={"size": "numeric"}, design__trim=trim, expect=3).message
    assert "On the refit after trimming" in message and "`size`" in message


def test_clipping_truncation_and_stabilising_change_the_weights_and_are_counted(here):
    data = cohort()
    score, treated = oracle.propensity(data), data["drug"].to_numpy() == 1
    answer, design = exported(here, data, design__propensity={"clip": 0.3})
    assert answer["design"]["clipped"] == np.sum((score < 0.3) | (score > 0.7)) > 0
    np.testing.assert_allclose(design["propensity"], np.clip(score, 0.3, 0.7))
    assert f"Clipping moved {answer['design']['clipped']} scores" in (here.folder / "trial.html").read_text()

    answer, design = exported(here, data, design__adjust={"stabilize": True, "truncate": [0.05, 0.9]})
    stabilised = np.where(treated, treated.mean() / score, (1 - treated.mean()) / (1 - score))
    low, high = np.quantile(stabilised, [0.05, 0.9])
    np.testing.assert_allclose(design["weight"], np.clip(stabilised, low, high))
    assert f"lowered {np.sum(stabilised > high + 1e-9)} to" in answer["design"]["notes"][0]


def test_known_probabilities_weight_a_conditionally_randomized_study(here):
    data = cohort().with_columns(chance=0.25 + 0.15 * pl.col("smoker"))
    known = {"design": {"strategy": "randomized", "propensity": {"model": "known", "column": "chance"}}}
    result = here.run(data, **known)["results"]["primary"]
    means, variance = [], 0
    for arm in (0, 1):
        part = data.filter(drug=arm)
        weight, values = 1 / np.abs(1 - arm - part["chance"].to_numpy()), part["score"].to_numpy()
        means.append(np.average(values, weights=weight))
        variance += np.sum((weight * (values - means[-1])) ** 2) / weight.sum() ** 2
    assert (result["estimate"], result["se"]) == pytest.approx((means[1] - means[0], variance**0.5))
    assert "strictly between 0 and 1" in here.run(data.with_columns(chance="smoker"), **known, expect=2).message
