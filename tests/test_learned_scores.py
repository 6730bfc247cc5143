"""Every propensity model meets one contract and is blind; the learners find what main effects miss."""

from typing import get_args

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from designer.cohort import Cohort
from designer.estimand import Estimand
from designer.propensity import AnyPropensity
from designer.propensity.base import Task
from designer.propensity.learned import Learned
from prespec_core.columns import Numeric
from prespec_core.cross_fitting import CrossFit, assign_folds
from prespec_core.errors import Refusal
from prespec_core.features import Features
from prespec_core.model_matrix import ModelMatrix
from prespec_core.terms import main_effects
from tests.support import cohort
from tests.test_blindness import blind_view

MODELS = {get_args(kind.model_fields["model"].annotation)[0]: kind for kind in get_args(AnyPropensity)}
LEARNERS = [name for name, kind in MODELS.items() if issubclass(kind, Learned)]
QUICK = {"folds": 2, "trees": 24, "column": "chance"}
every_learner = pytest.mark.parametrize("name", LEARNERS)


def settings(name, **changes):
    return {"model": name, **{key: QUICK[key] for key in QUICK if key in MODELS[name].model_fields}, **changes}


def fit(name, treated, x, estimand="ATE", seed=0, clusters=None, **changes):
    covariates = {f"x{index}": Numeric(values) for index, values in enumerate(x)}
    units = Cohort(Cohort.of_two_arms(treated, covariates).treatment, covariates, clusters)
    return MODELS[name](**settings(name, **changes)).fit(
        Task(units, main_effects(covariates), Estimand(estimand), seed)
    )


def curved(size, level=0.0):
    """Treatment follows |x0|, which no main effect can see."""
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (3, size))
    return random.random(size) < expit(level + 1.2 * (np.abs(x[0]) - 1) + 0.3 * x[1]), x


def gap(values, treated, scores, estimand="ATE"):
    weight = Estimand(estimand).weights(treated, scores.propensity)
    control, case = (np.average(values[arm], weights=weight[arm]) for arm in (~treated, treated))
    return abs(case - control) / values.std()


def with_known_chance(data):
    return data.with_columns(
        chance=expit(-0.9 + 0.03 * (data["age"] - 55) + 0.5 * data["smoker"] + 0.3 * (data["site"] == "west"))
    )


@pytest.mark.parametrize("name", MODELS)
def test_every_model_meets_the_contract(here, name):
    data = with_known_chance(cohort(2000))
    answer = here.run(data, design__propensity=settings(name))
    here.ask("export", "trial", "-o", "design.parquet")
    design, treated = pl.read_parquet(here.folder / "design.parquet"), data["drug"].to_numpy()
    score, result = design["propensity"].to_numpy(), answer["results"]["primary"]
    assert score.min() > 0 and score.max() < 1
    assert score.mean() == pytest.approx(treated.mean(), abs=0.02)
    assert design["weight"].to_numpy() == pytest.approx(1 / np.where(treated, score, 1 - score))
    assert abs(result["estimate"] - 2) < 3 * result["se"] < 0.3
    assert any("best balance" in note for note in answer["design"]["notes"]) == (name in LEARNERS)
    here.ask("verify", "trial", "--recompute")


@pytest.mark.parametrize("name", MODELS)
def test_every_model_is_blind_to_outcomes_row_order_and_threads(here, name, monkeypatch):
    data, views = with_known_chance(cohort(300).with_columns(pl.col("age") // 5 * 5)), []
    other = data.with_columns(score=pl.col("score").reverse() * 1e3, event=0).sort("score")
    for threads, each in ((1, data), (3, other)):
        monkeypatch.setenv("PRESPEC_THREADS", str(threads))
        views.append(blind_view(here, each, f"{threads}.duckdb", design__propensity=settings(name), data__id=None))
    assert views[0] == views[1]


@every_learner
def test_the_learner_itself_finds_a_curve(name):
    treated, x = curved(3000)
    assert gap(np.abs(x[0]), treated, fit("logistic", treated, x)) > 0.5
    assert gap(np.abs(x[0]), treated, fit(name, treated, x, rebalance=False)) < 0.15


@pytest.mark.parametrize("estimand", ["ATE", "ATT", "ATC", "ATO"])
def test_the_correction_balances_what_a_weak_learner_leaves(estimand):
    treated, x = curved(3000)
    left, corrected = (
        gap(
            np.abs(x[0]),
            treated,
            fit("gradient_boosting", treated, x, estimand, trees=1, depth=1, rebalance=on),
            estimand,
        )
        for on in (False, True)
    )
    assert corrected < 0.05 and corrected < left / 4


def test_the_tuning_that_balances_is_chosen_and_a_cap_is_stated():
    treated, x = curved(3000)
    note = fit("lasso", treated, x, penalty=[1000, 0.5], training_rows=1000).tuning
    assert "came from a penalty of 0.5" in note and "at most 1,000 units" in note
    assert "at most" not in fit("lasso", treated, x).tuning


def test_folds_follow_the_seed_keep_clusters_whole_and_share_out_a_rare_arm():
    treated, clusters = np.arange(1000) % 100 == 0, np.arange(1000) // 7 * 3
    assert np.bincount(assign_folds(treated, None, 5, 0)[treated]).tolist() == [2] * 5
    fold = assign_folds(treated, clusters, 5, 0)
    assert len(set(zip(clusters, fold, strict=True))) == len(set(clusters))
    assert not np.array_equal(fold, assign_folds(treated, clusters, 5, 1))


@every_learner
def test_a_folds_predictions_ignore_its_own_treatments(name):
    treated, x = curved(400)
    features = Features.of(ModelMatrix.of(main_effects("x"), {"x": Numeric(x[0])}, 400))
    fold, learner = assign_folds(treated, None, 2, 0), MODELS[name](**settings(name)).learner
    fits = [CrossFit.of(learner, features, each, fold, 1000, 0) for each in (treated, treated ^ (fold == 0))]
    first, second = (one.predict(one.tunings, np.arange(400)) for one in fits)
    assert np.array_equal(first[:, fold == 0], second[:, fold == 0])
    assert not np.allclose(first[:, fold == 1], second[:, fold == 1])


@every_learner
def test_a_covariate_that_determines_treatment_is_named(name):
    treated, x = curved(2000)
    with pytest.raises(Refusal, match=r"Positivity fails.* `x2`[.,]"):
        fit(name, x[2] > 0.5, x)
    with pytest.raises(Refusal, match=r"Positivity fails.* `x2`\."):
        fit(name, np.abs(x[2]) > 1, x)
    band = np.abs(x[2]) < 0.5
    scores = fit(name, treated | band, x)
    assert scores.separating[0] == "x2"
    assert scores.separated[band].mean() > 0.99 > 0.02 > scores.separated[~band].mean()
    assert scores.propensity.min() > 0 and scores.propensity.max() < 1


@every_learner
@pytest.mark.parametrize(("size", "level"), [(40, 0.0), (3000, -4.9)])
def test_small_samples_and_rare_treatments_get_usable_scores(name, size, level):
    treated, x = curved(size, level)
    scores = fit(name, treated, [x[0] + 1e9, x[1], np.where(np.arange(size) == 3, 1e12, x[2]), np.ones(size)])
    assert scores.propensity.mean() == pytest.approx(treated.mean(), rel=0.5)
    assert gap(x[1], treated, scores) < 0.25


def test_too_few_units_or_clusters_are_refused():
    treated, x = curved(200)
    with pytest.raises(Refusal, match="needs 10 units in each arm, and `treated` has 4 units"):
        fit("lasso", np.arange(200) < 4, x)
    with pytest.raises(Refusal, match="`treated` lies in too few clusters"):
        fit("lasso", treated, x, clusters=np.where(treated, 0, np.arange(200)))
