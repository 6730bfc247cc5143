"""The bootstrap, censoring weights with sealed predictors, and the rules for several outcomes."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import chi2, false_discovery_control

from analyzer.multiplicity import adjusted
from prespec_core.sandwich import chi_squared_tail
from tests import oracle
from tests.support import cohort

BOTH = [
    {"name": "primary", "estimator": "difference", "variance": "bootstrap", "resamples": 150},
    {"name": "plain", "estimator": "difference"},
]


def test_the_bootstrap_refits_the_design_and_ignores_the_number_of_cores(here, monkeypatch):
    # Age all but decides the outcome, so weights taken as fixed would give several times the error.
    data, found = cohort().with_columns(score=pl.col("score") + pl.col("age")), []
    for threads in ("1", "3"):
        monkeypatch.setenv("PRESPEC_THREADS", threads)
        found.append(here.run(data, analyses=BOTH)["results"])
    assert found[0] == found[1]
    assert found[0]["primary"]["estimate"] == found[0]["plain"]["estimate"]
    assert found[0]["primary"]["se"] == pytest.approx(found[0]["plain"]["se"], rel=0.3)


def test_the_bootstrap_draws_whole_clusters(here):
    clinic = np.arange(600) // 10
    shift = np.random.default_rng(0).normal(0, 4, 60)[clinic]
    data = cohort().with_columns(clinic=clinic, drug=clinic % 2, score=pl.col("score") + shift)
    results = here.run(data, analyses=BOTH, data__cluster="clinic")["results"]
    assert results["primary"]["se"] == pytest.approx(results["plain"]["se"], rel=0.2)


def test_the_bootstrap_is_refused_with_replacement(here):
    name = here.edit(analyses=BOTH, design__adjust={"method": "nearest", "replace": True})
    assert "invalid after matching with replacement" in here.ask("check", name, expect=2).message


def lost_for_a_later_cause(size):
    random, data = np.random.default_rng(5), cohort(size)
    nausea = random.binomial(1, 0.15 + 0.45 * data["drug"].to_numpy())
    seen = random.random(size) < expit(2.5 - 2.5 * nausea)
    score = pl.Series(np.where(seen, data["score"].to_numpy() - 2 * nausea, np.nan), nan_to_null=True)
    return data.with_columns(nausea=np.where(nausea, "yes", "no"), score=score)


CENSORED = [
    {"column": "score", "type": "continuous", "missing": "weight", "missing_predictors": {"nausea": "categorical"}}
]


def test_sealed_predictors_remove_the_bias_of_loss_after_treatment(here):
    analyses = [{"name": name, "estimator": name} for name in ("difference", "aipw", "tmle", "g_estimation")]
    answer = here.run(lost_for_a_later_cause(20_000), trial__outcomes=CENSORED, analyses=analyses)
    assert [one["estimate"] for one in answer["results"].values()] == pytest.approx([2 - 2 * 0.45] * 4, abs=0.08)
    assert "nausea" in answer["registration"]["sealed_columns"]
    assert "nausea" not in answer["registration"]["baseline_columns"]
    here.ask("verify", "trial", "--recompute")


def test_the_censoring_model_and_its_predictors_are_in_the_stack(here):
    data = lost_for_a_later_cause(800)
    x, a, y = oracle.main_effects(data), data["drug"].to_numpy(), data["score"].to_numpy()
    z, seen = np.column_stack([np.ones(800), a, data["nausea"] == "yes"]), ~np.isnan(y)

    def equations(at):
        e, c = expit(x @ at[:5]), expit(z @ at[5:8])
        weighted = seen / c / np.where(a, e, 1 - e) * (np.nan_to_num(y) - at[8] - a * at[9])
        return np.vstack([x.T * (a - e), z.T * (seen - c), weighted, a * weighted])

    solution, influence = oracle.solve(equations, np.zeros(10))
    result = here.run(data, trial__outcomes=[{**CENSORED[0], "missing_terms": "drug + nausea"}])["results"]["primary"]
    assert (result["estimate"], result["se"]) == pytest.approx((solution[9], np.linalg.norm(influence[9])), rel=1e-6)


def test_a_sealed_predictor_is_no_covariate(here):
    name = here.edit(trial__outcomes=CENSORED, covariates__nausea="categorical")
    assert "`nausea` cannot be a covariate" in here.ask("check", name, expect=2).message


def test_the_multiplicity_rules():
    p = np.array([0.02, 0.5, 0.004, 0.03])
    assert adjusted(p, "bonferroni") == pytest.approx([0.08, 1, 0.016, 0.12])
    assert adjusted(p, "holm") == pytest.approx([0.06, 0.5, 0.016, 0.06])
    assert adjusted(p, "hierarchical") == pytest.approx([0.02, 0.5, 0.5, 0.5])
    assert adjusted(p, "benjamini_hochberg") == pytest.approx(false_discovery_control(p))


def test_the_family_is_each_outcomes_first_analysis_failed_or_not(here):
    results = here.run(
        cohort().with_columns(never=0),
        trial__outcomes=[{"column": name, "type": "binary"} for name in ("event", "never")],
        analyses=[
            {"name": "primary", "estimator": "difference"},
            {"name": "robust", "estimator": "aipw"},
            {"name": "empty", "estimator": "difference", "outcome": "never"},
        ],
        multiplicity="bonferroni",
    )["results"]
    assert results["primary"]["adjusted_p_value"] == pytest.approx(2 * results["primary"]["p_value"])
    assert "adjusted_p_value" not in results["robust"] | results["empty"]


def test_matching_with_replacement_reaches_its_own_variance(here, monkeypatch):
    monkeypatch.setattr("designer.adjustment.matching.replacement.Reuse.variance", lambda *_: 49.0)
    design = {"adjust": {"method": "nearest", "replace": True}, "gates": {"max_smd": 0.3}}
    assert here.run(design=design)["results"]["primary"]["se"] == 7


@pytest.mark.parametrize("tested", [1, 2, 3, 8, 49, 400])
def test_the_chi_squared_tail(tested):
    statistics = tested * np.array([0, 0.01, 0.7, 1, 2.5, 40])
    assert [chi_squared_tail(one, tested) for one in statistics] == pytest.approx(chi2.sf(statistics, tested), rel=1e-9)
