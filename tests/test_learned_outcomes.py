"""Cross-fitted outcome models, and double machine learning."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from analyzer import learned_models
from analyzer.learned_models import RECIPES, cross_fitted, folds_of
from analyzer.outcome import Outcome
from analyzer.refined_scores import refined_weights
from analyzer.results import run_analysis
from analyzer.sample import FrozenDesign, Sample
from benchmarks.intervals.learners import RIGHT, WRONG, analysis, protocol, world
from designer.cohort import Cohort
from designer.missing import complete
from prespec_core.columns import Numeric
from prespec_core.features import Features
from prespec_core.model_matrix import ModelMatrix
from prespec_core.training import Trainer
from prespec_core.trees import NO_CUT, add_trees, grow_tree, list_rare_codes
from studies.protocol.model import Protocol
from tests.support import cohort


def simulated(*analyses, rows=600, propensity=RIGHT, estimand="ATE", binary=False, **more):
    """A sample with curved confounding, the first analysis, and that one's truth."""
    content = protocol(propensity, list(analyses or [analysis("dml")]), estimand, "binary" if binary else "continuous")
    plan = Protocol.model_validate({"study": "test", "data": {"source": "none"}, **content})
    drawn = world(np.random.default_rng(1), rows, binary=binary, **more)
    completed = complete(drawn.cohort, None)
    frozen = FrozenDesign(plan.design.arrange(completed, plan.brief), completed, plan.brief, "a")
    first = plan.analyses[0]
    return Sample(frozen, plan.trial.outcomes[0], drawn.sealed["y"]), first, drawn.truth(first, frozen)


def disturbed(sample, units):
    return Sample(sample.frozen, sample.outcome, np.where(units, 1 - sample.values, sample.values))


def test_a_tree_makes_the_cuts_that_a_search_of_every_cut_makes():
    random = np.random.default_rng(0)
    codes, weights = random.integers(0, 9, (3, 200)).astype(np.uint8), random.uniform(0.5, 2, 200)
    response = (codes[1] > 4) * 2.0 + (codes[2] > 1) * codes[0] / 4 + random.normal(size=200)

    def expected(units, depth):
        def worth(side):
            return (weights @ (response * side)) ** 2 / (weights @ side + 5)

        if not depth:
            return units * (weights @ (response * units)) / (weights @ units + 5)
        sides = [row > cut for row in codes for cut in range(9)]
        right = max(sides, key=lambda side: worth(units & side) + worth(units & ~side))
        return expected(units & right, depth - 1) + expected(units & ~right, depth - 1)

    tree, fitted = (np.zeros(8, np.uint32), np.full(8, NO_CUT, np.uint8), np.zeros(8)), np.zeros(200)
    units, room = np.arange(200, dtype=np.uint32), np.empty((3, 8, 9, 2))
    grow_tree(codes, list_rare_codes(codes), np.full(3, 9), units, response, weights, fitted, False, 5.0, *tree, room)
    add_trees(codes, *(part[None] for part in tree), fitted)
    assert fitted == pytest.approx(expected(np.ones(200, bool), 3))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("model", RECIPES)
def test_every_model_predicts_better_than_the_mean(model, binary, monkeypatch):
    monkeypatch.setitem(RECIPES, model, replace(RECIPES[model], rows_in_all=1))
    sample = simulated(binary=binary, rows=1000)[0]
    values = cross_fitted(sample, sample.frozen.terms("a + abs(x0) + x1 + x2"), model, None, by_arm=False).values
    own = np.where(sample.arms[1], values[1], values[0])
    assert np.mean((own - sample.values) ** 2) < (0.92 if binary else 0.6) * sample.values.var()
    assert not binary or 0 < values.min() < values.max() < 1


def test_no_outcome_reaches_its_own_fold_and_clusters_stay_whole():
    sample = simulated(clustered=True)[0]
    fold, terms = folds_of(sample.frozen), sample.frozen.terms(None)
    assert all(np.ptp(fold[sample.frozen.clusters == cluster]) == 0 for cluster in range(30))
    one, other = (
        cross_fitted(each, terms, "gradient_boosting", None, by_arm=True).values
        for each in (sample, disturbed(sample, fold == 3))
    )
    assert np.array_equal(one[:, fold == 3], other[:, fold == 3])
    assert (one[:, fold != 3] != other[:, fold != 3]).all()


@pytest.mark.parametrize("estimand", ["ATE", "ATT", "ATC", "ATO"])
def test_dml_is_its_definition(estimand):
    """With a linear model and scores that are right, the plain influence function is nearly the whole of it."""
    exact = analysis("dml", "linear", terms=f"{RIGHT['terms']} + x3")
    sample, dml, truth = simulated(exact, estimand=estimand)
    result, frozen = run_analysis(dml, sample), sample.frozen
    control, treated = cross_fitted(sample, frozen.terms(dml.terms), "linear", None, by_arm=True).values
    a, e, y = frozen.cohort.treated, frozen.design.propensity, sample.values
    h = {"ATE": np.ones(a.size), "ATT": a * 1.0, "ATC": 1.0 - a, "ATO": e * (1 - e)}[estimand]
    w = refined_weights(sample)[0].values
    one, zero = w * a / (w @ a), w * ~a / (w @ ~a)
    effect = np.average(treated - control, weights=h) + one @ (y - treated) - zero @ (y - control)
    influence = h / h.sum() * (treated - control - effect) + one * (y - treated) - zero * (y - control)
    assert result.estimate == pytest.approx(effect)
    assert result.se == pytest.approx(np.linalg.norm(influence), rel=0.02)
    assert result.lower < truth < result.upper


def test_refining_mends_wrong_scores_and_leaves_known_ones():
    sample, dml, truth = simulated(propensity=WRONG, rows=4000)
    bend = np.abs(sample.frozen.cohort.covariates["x0"].values)

    def imbalance(weights):
        return abs(np.diff([np.average(bend, weights=weights.values * arm) for arm in sample.arms])[0])

    assert imbalance(refined_weights(sample)[0]) < imbalance(sample.propensity_weights) / 2
    assert run_analysis(dml, sample).estimate == pytest.approx(truth, abs=0.1)
    learned = simulated(propensity={"model": "lasso"})[0]
    assert np.array_equal(refined_weights(learned)[0].values, learned.propensity_weights.values)


def test_refining_keeps_to_the_designs_clip():
    sample = simulated(propensity={"clip": 0.3}, rows=1500)[0]
    weights, (note,) = refined_weights(sample)
    assert weights.values.max() <= 1 / 0.3 + 1e-9 and "kept from taking" in note


def test_a_dry_run_trains_no_real_learner(monkeypatch):
    monkeypatch.setattr(learned_models.Boosting, "fit", lambda *_: pytest.fail("It boosted."))
    sample, dml, _ = simulated()
    assert run_analysis(dml, Sample(sample.frozen, sample.outcome, sample.values, is_dry_run=True)).se > 0


def test_the_number_of_threads_changes_nothing(monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("PRESPEC_THREADS", threads)
        sample, dml, _ = simulated(rows=300)
        results.append(run_analysis(dml, sample))
    assert results[0] == results[1]


def test_a_rare_event_is_no_obstacle():
    sample, dml, _ = simulated(rows=300, binary=True)
    events = np.isin(np.arange(300), [np.flatnonzero(arm)[0] for arm in sample.arms]).astype(float)
    result = run_analysis(dml, Sample(sample.frozen, sample.outcome, events))
    assert result.lower < 0 < result.upper < 0.05


def test_aipw_learns_several_levels_with_missing_outcomes(here):
    data = cohort().with_columns(
        drug=pl.col("drug") * (1 + pl.col("person") % 2), score=pl.when(pl.col("person") % 7 > 0).then("score")
    )
    answer = here.run(
        data,
        trial__treatment={"column": "drug", "levels": [0, 1, 2]},
        trial__outcomes=[{"column": "score", "type": "continuous", "missing": "weight"}],
        design__gates={"max_smd": 0.3},
        analyses=[{"name": "primary", "estimator": "aipw", "model": "gradient_boosting"}],
    )
    assert [one["estimate"] for one in answer["results"]["primary"]["contrasts"].values()] == pytest.approx(
        [2, 2], abs=0.35
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"estimator": "standardization", "model": "lasso"}, "learner's bias"),
        ({"estimator": "regression", "model": "random_forest"}, "learner's bias"),
        ({"estimator": "aipw", "model": "lasso", "variance": "bootstrap"}, "undoes the cross-fitting"),
        ({"estimator": "dml", "variance": "bootstrap"}, "not valid for `dml`"),
        ({"estimator": "t_learner", "terms": "age + drug"}, "handles the treatment itself"),
        ({"estimator": "x_learner", "measure": "ratio"}, "gives only `difference`"),
    ],
)
def test_check_refuses_what_would_be_invalid(here, settings, words):
    answer = here.ask("check", here.write(analyses=[{"name": "primary", **settings}]), expect=2)
    assert words in " ".join(answer.message.split())


def test_too_few_clusters_are_refused_before_the_unlock(here):
    answer = here.run(data__cluster="site", analyses=[{"name": "primary", "estimator": "dml"}], expect=3)
    assert "5 clusters in each arm" in " ".join(answer.message.split())
    assert here.ask("status", "trial")["state"] == "designed"


def test_refining_does_not_learn_a_few_clusters_by_heart():
    plan = simulated(propensity={"terms": "x1 + x2"})[0].frozen.brief
    drawn, clinic = world(np.random.default_rng(0), 400), np.arange(400) // 40
    covariates = {**drawn.cohort.covariates, "x0": Numeric(np.random.default_rng(0).normal(size=10)[clinic])}
    completed = complete(replace(Cohort.of_two_arms(clinic % 2 == 0, covariates), clusters=clinic), None)
    frozen = FrozenDesign(plan.plan.arrange(completed, plan), completed, plan, "a")
    sample = Sample(frozen, Outcome(column="y", type="continuous"), drawn.sealed["y"])
    weights, (note,) = refined_weights(sample)
    assert np.array_equal(weights.values, sample.propensity_weights.values) and "stayed as frozen" in note
    wrong = simulated(propensity=WRONG, rows=4000, clustered=True)[0]
    assert "Refining moved" in refined_weights(wrong)[1][0]


def test_a_dry_run_refuses_an_adjustment_set_too_wide_to_refine_over(monkeypatch):
    sample, dml, _ = simulated(analysis("dml", terms="x0"))
    monkeypatch.setattr("prespec_core.model_matrix.MOST_COLUMNS", 5)
    dry = Sample(sample.frozen, sample.outcome, sample.values, is_dry_run=True)
    assert "whole adjustment set" in run_analysis(dml, dry).error


def test_a_risk_without_covariates_is_not_that_of_the_enriched_sample():
    features, units = Features.of(ModelMatrix.of((), {}, 2000)), np.arange(2000)
    trainer = Trainer(replace(RECIPES["linear"], most_rows=200), features, None)
    risk = trainer.means(units, units % 20 == 0, np.ones(2000), 0)(features.of_units(units[:1]))
    assert risk == pytest.approx([0.05], abs=0.001)
