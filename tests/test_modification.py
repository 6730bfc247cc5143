"""Subgroups, strata and the structural models, against their stacked equations."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import chi2

from tests import oracle
from tests.support import cohort


def modified(size=900):
    """Smoking adds 1.5 to the effect."""
    return cohort(size).with_columns(score=pl.col("score") + 1.5 * pl.col("drug") * pl.col("smoker"))


def parts(data):
    return oracle.main_effects(data), *(data[name].to_numpy().astype(float) for name in ("drug", "score", "smoker"))


def primary(here, data, expect=0, design=None, **analysis):
    answer = here.run(data, analyses=[{"name": "primary", **analysis}], design=design, expect=expect)
    return answer if expect else answer["results"]["primary"]


def test_subgroups_and_both_tests_of_interaction_are_those_of_the_stack(here):
    data = modified()
    x, a, y, smoker = parts(data)
    cells = np.array([(smoker == level) & (a == arm) for level in (0, 1) for arm in (0, 1)])

    def equations(at):
        e = expit(x @ at[:5])
        return np.vstack([x.T * (a - e), cells / np.where(a, e, 1 - e) * (y - at[5:, None])])

    solution, influence = oracle.solve(equations, np.zeros(9))
    means, influence, signs = solution[5:], influence[5:], np.array([1, -1, -1, 1])
    result = primary(here, data, estimator="difference", subgroups=["smoker"])
    smokers = result["subgroups"]["smoker"]["1"]
    assert (smokers["estimate"], smokers["se"]) == pytest.approx(
        (means[3] - means[2], np.linalg.norm(influence[3] - influence[2])), rel=1e-6
    )
    assert smokers["units"] == cells[2:].sum(axis=1).tolist()
    for scale, values, slopes in (("additive", means, signs), ("multiplicative", np.log(means), signs / means)):
        statistic = (signs @ values / np.linalg.norm(slopes @ influence)) ** 2
        assert result["interaction"]["smoker"][scale] == pytest.approx(chi2.sf(statistic, 1), rel=1e-3)


def test_a_subgroups_balance_is_measured_blind(here):
    here.ask("register", here.write(analyses=[{"name": "a", "estimator": "aipw", "subgroups": ["site"]}]))
    assert list(here.ask("design", "trial")["design"]["subgroups"]["site"]) == ["north", "south", "west"]


@pytest.mark.parametrize("estimator", ["aipw", "tmle", "standardization", "g_estimation", "regression"])
def test_a_model_within_a_subgroup_finds_its_effect(here, estimator):
    levels = primary(here, modified(4000), estimator=estimator, subgroups=["smoker"])["subgroups"]["smoker"]
    assert [one["estimate"] for one in levels.values()] == pytest.approx([2, 3.5], abs=0.15)


def test_effects_by_stratum_average_to_the_whole(here):
    design = {"adjust": {"method": "stratification", "strata": 4}, "gates": {"max_smd": 0.2}}
    result = primary(here, modified(), design=design, estimator="difference", by_stratum=True)
    strata = result["subgroups"]["stratum"].values()
    average = np.average([one["estimate"] for one in strata], weights=[sum(one["units"]) for one in strata])
    assert (len(strata), average) == (4, pytest.approx(result["estimate"]))


def test_a_subgroup_without_an_arm_is_refused_blind_and_one_without_events_is_recorded(here):
    waived = {"gates": {"waive": {"positivity": "few", "max_smd": "few"}}}
    data = cohort().with_columns(site=pl.when(pl.col("person") < 12, drug=1).then(pl.lit("clinic")).otherwise("site"))
    refused = primary(here, data, expect=3, design=waived, estimator="difference", subgroups=["site"])
    assert "`site` is `clinic`" in refused.message and refused["state"] == "designed"
    result = here.run(
        cohort().with_columns(event=pl.col("event") * (pl.col("site") != "west")),
        trial__outcomes=[{"column": "event", "type": "binary"}],
        analyses=[{"name": "primary", "estimator": "difference", "measure": "ratio", "subgroups": ["site"]}],
    )["results"]["primary"]
    assert "does not exist" in result["subgroups"]["site"]["west"]["error"]
    assert result["subgroups"]["site"]["north"]["estimate"] > 0 and result["estimate"] > 0


@pytest.mark.parametrize("estimator", ["g_estimation", "msm"])
def test_a_structural_model_with_modifiers_is_that_of_the_stack(here, estimator):
    data = modified()
    x, a, y, smoker = parts(data)
    v = np.array([np.ones(a.size), smoker, data["age"].to_numpy() / 50])

    def equations(at):
        beta, free, psi, mean = np.split(at, [5, 10, 13])
        e = expit(x @ beta)
        if estimator == "g_estimation":
            residual = y - x @ free - a * (psi @ v)
            own = [x.T * residual, v * (a - e) * residual]
        else:
            residual = (y - free[:3] @ v - a * (psi @ v)) / np.where(a, e, 1 - e)
            own = [v * residual, np.tile(free[3:, None], a.size), v * a * residual]
        return np.vstack([x.T * (a - e), *own, psi @ v - mean])

    solution, influence = oracle.solve(equations, np.zeros(14))
    result = primary(here, data, estimator=estimator, modifiers=["smoker", "age"])
    found = result["modification"]
    for one, row, unit in (
        (found["base"], 10, 1),
        (found["changes"]["smoker"], 11, 1),
        (found["changes"]["age"], 12, 50),
        (result, 13, 1),
    ):
        expected = solution[row] / unit, np.linalg.norm(influence[row]) / unit
        assert (one["estimate"], one["se"]) == pytest.approx(expected, rel=1e-5)
    statistic = solution[11:13] @ np.linalg.solve(influence[11:13] @ influence[11:13].T, solution[11:13])
    assert found["p_value"] == pytest.approx(chi2.sf(statistic, 2), rel=1e-3)


def test_a_dose_response_curve_follows_the_truth(here):
    random, data = np.random.default_rng(1), cohort(8000)
    dose = 0.02 * (data["age"].to_numpy() - 55) + random.normal(0, 1, 8000)
    score = 0.1 * (data["age"].to_numpy() - 55) + dose + 2 * np.tanh(dose) + random.normal(0, 1, 8000)
    result = here.run(
        data.with_columns(drug=dose, score=score),
        trial__treatment={"column": "drug", "type": "continuous"},
        analyses=[{"name": "primary", "estimator": "msm", "flexibility": 6}],
    )["results"]["primary"]
    assert result["estimate"] == pytest.approx(np.mean(1 + 2 / np.cosh(dose) ** 2), abs=0.06)
    for point in result["dose_response"]:
        assert point["lower"] - 0.1 < point["dose"] + 2 * np.tanh(point["dose"]) < point["upper"] + 0.1


def test_a_straight_curve_is_the_doses_difference(here):
    data = cohort().with_columns(drug=pl.col("income") + pl.col("age") / 2)
    analyses = [{"name": "a", "estimator": "msm", "flexibility": 1}, {"name": "b", "estimator": "difference"}]
    curve, line = here.run(data, trial__treatment={"column": "drug", "type": "continuous"}, analyses=analyses)[
        "results"
    ].values()
    assert (curve["estimate"], curve["se"]) == pytest.approx((line["estimate"], line["se"]))


@pytest.mark.parametrize(
    ("analysis", "says"),
    [
        ({"estimator": "difference", "subgroups": ["smokr"]}, "Did you mean `smoker`"),
        ({"estimator": "difference", "by_stratum": True}, "needs `method: stratification`"),
        ({"estimator": "msm"}, "Without `modifiers`"),
        ({"estimator": "g_estimation", "terms": "drug * age"}, "under `modifiers`"),
        ({"estimator": "g_estimation", "measure": "ratio"}, "gives only `difference`"),
        ({"estimator": "difference", "resamples": 100}, "`variance: bootstrap`"),
    ],
)
def test_check_refuses_what_makes_no_sense(here, analysis, says):
    assert says in here.ask("check", here.edit(analyses=[{"name": "a", **analysis}]), expect=2).message
