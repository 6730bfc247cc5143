"""Treatments with several levels, and doses, against their stacked estimating equations."""

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from scipy.stats import norm

from tests import oracle
from tests.support import cohort
from tests.test_blindness import blind_view

LEVELS = {"trial__treatment": {"column": "drug", "levels": ["none", "low", "high"]}}
DOSE = {"trial__treatment": {"column": "drug", "type": "continuous"}}
X = oracle.main_effects(cohort(900))
NOISE = np.random.default_rng(1).normal(size=(2, 900))
EXPOSURE = 5 + 0.25 * X[:, 1] + 0.3 * X[:, 2] + NOISE[0]
ARM = np.digitize(EXPOSURE, [4.6, 5.5])
BY_LEVEL = cohort(900).with_columns(drug=np.array(["none", "low", "high"])[ARM], score=ARM + X[:, 1] + NOISE[1])
BY_DOSE = cohort(900).with_columns(drug=EXPOSURE, score=0.5 * EXPOSURE + X[:, 1] + NOISE[1])


def test_several_levels_are_weighted_by_a_multinomial_model(here):
    y, arms = BY_LEVEL["score"].to_numpy(), np.eye(3)[ARM].T

    def equations(parameters):
        chances = softmax(np.vstack([np.zeros(900), parameters[:10].reshape(2, 5) @ X.T]), axis=0)
        scores = [X.T * residual for residual in (arms - chances)[1:]]
        return np.vstack([*scores, arms / chances * (y - parameters[10:, None])])

    solution, influence = oracle.solve(equations, np.zeros(13))
    names = ("difference", "horvitz_thompson", "regression", "standardization", "aipw")
    answer = here.run(BY_LEVEL, **LEVELS, analyses=[{"name": name, "estimator": name} for name in names])
    for code, level in ((1, "low"), (2, "high")):
        found = answer["results"]["difference"]["contrasts"][level]
        expected = solution[10 + code] - solution[10], np.linalg.norm(influence[10 + code] - influence[10])
        assert (found["estimate"], found["se"]) == pytest.approx(expected, rel=1e-5)
        for name in names:
            other = answer["results"][name]["contrasts"][level]
            assert abs(other["estimate"] - code) < 3 * other["se"] < 0.35
    age = BY_LEVEL.group_by("drug").agg(mean=pl.mean("age"), variance=pl.var("age"))
    assert answer["design"]["balance"]["age"]["smd_before"] == pytest.approx(
        np.ptp(age["mean"].to_numpy()) / age["variance"].mean() ** 0.5
    )
    assert "Under “drug = high”" in (here.folder / "trial.html").read_text()
    here.ask("export", "trial", "-o", "design.csv")
    assert pl.read_csv("design.csv")["treatment"].to_list() == BY_LEVEL["drug"].to_list()
    here.ask("verify", "trial", "--recompute")


def test_a_dose_is_weighted_by_a_ratio_of_densities(here):
    y, line = BY_DOSE["score"].to_numpy(), np.stack([np.ones(900), EXPOSURE])

    def equations(parameters):
        given, overall = EXPOSURE - X @ parameters[:5], EXPOSURE - parameters[5]
        variances = parameters[6:8, None]
        weight = norm.pdf(overall, 0, variances[1] ** 0.5) / norm.pdf(given, 0, variances[0] ** 0.5)
        spreads = np.stack([given**2 * 900 / 895, overall**2 * 900 / 899]) - variances
        return np.vstack([X.T * given, overall, spreads, line * weight * (y - parameters[8:] @ line)])

    solution, influence = oracle.solve(equations, np.array([5, 0, 0, 0, 0, 5, 1, 1, 0, 0.0]))
    answer = here.run(BY_DOSE, **DOSE)
    assert answer.estimate == pytest.approx(solution[-1])
    assert answer["results"]["primary"]["se"] == pytest.approx(np.linalg.norm(influence[-1]), rel=0.005)
    assert answer["design"]["balance"]["age"]["smd_before"] == pytest.approx(np.corrcoef(EXPOSURE, X[:, 1])[0, 1])
    assert answer["design"]["max_smd"] < 0.03
    assert "For each further unit of drug" in (here.folder / "trial.html").read_text()


@pytest.mark.parametrize(("data", "treatment"), [(BY_LEVEL, LEVELS), (BY_DOSE, DOSE)])
def test_they_are_blind_and_can_be_searched_and_rehearsed(here, data, treatment):
    other = data.with_columns(score=0.0).reverse()
    assert blind_view(here, data, "a.duckdb", **treatment) == blind_view(here, other, "b.duckdb", **treatment)
    here.ask("register", here.write(data, **treatment, design__search="auto"))
    rows = here.ask("rehearse", "trial", "--runs", 30)["rehearsal"]["rows"]
    assert all(row["coverage"] > 0.8 and not row["failed"] for row in rows)


@pytest.mark.parametrize(
    ("data", "treatment", "says"),
    [
        (
            BY_LEVEL.filter((pl.col("site") != "west") | (pl.col("drug") != "low")),
            LEVELS,
            "other than `low` have `site=west`",
        ),
        (
            BY_DOSE.with_columns(drug=pl.when(site="west").then(5).otherwise("drug")),
            DOSE,
            "`site=west` had the same dose",
        ),
        (BY_DOSE.with_columns(drug=pl.col("age") / 10), DOSE, "follows from `age`"),
    ],
)
def test_positivity_names_what_decides_the_treatment(here, data, treatment, says):
    assert says in here.run(data, **treatment, expect=3).message


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({**LEVELS, "trial__estimand": "ATT"}, "the ATE"),
        ({**LEVELS, "design__adjust": {"method": "exact"}}, "`method: weighting`"),
        ({**DOSE, "design__trim": {"rule": "crump"}}, "no trimming"),
        ({**DOSE, "analyses": [{"name": "a", "estimator": "aipw"}]}, "`difference`, `regression` or `msm`"),
    ],
)
def test_what_needs_two_arms_is_refused_by_check(here, changes, says):
    assert says in here.ask("check", here.edit(**changes), expect=2).message


def test_a_curved_dose_gives_the_slope_at_zero_and_says_so(here):
    curve = {"name": "primary", "estimator": "regression", "terms": "I(drug^2) + age", "weighted": False}
    assert "outside the data" in here.run(BY_DOSE, **DOSE, analyses=[curve], expect=3).message
    result = here.run(BY_DOSE.with_columns(pl.col("drug") - 5), **DOSE, analyses=[curve])["results"]["primary"]
    columns = np.column_stack([X[:, :2], EXPOSURE - 5, (EXPOSURE - 5) ** 2])
    assert result["estimate"] == pytest.approx(np.linalg.lstsq(columns, BY_DOSE["score"].to_numpy())[0][2])
    assert "slope where drug is 0" in result["reading"]
    assert "only powers" in here.run(BY_DOSE, **DOSE, analyses=[{**curve, "terms": "log(drug)"}], expect=2).message


def test_a_search_finds_the_square_that_confounds_a_dose(here):
    square = np.minimum(X[:, 1] ** 2, 5)
    data = BY_DOSE.with_columns(drug=0.3 * square + NOISE[0], score=square + NOISE[1])
    assert here.run(data, **DOSE).estimate > 0.25
    assert abs(here.run(data, **DOSE, design__search="auto").estimate) < 0.15
