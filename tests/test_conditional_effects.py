"""The learners of conditional effects, and the check of their heterogeneity."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy import stats

from analyzer import rehearsal
from analyzer.estimators import tarnet
from analyzer.heterogeneity import heterogeneity
from analyzer.learned_models import CrossFitted, folds_of
from analyzer.refined_scores import refined_weights
from analyzer.results import run_analysis
from benchmarks.intervals.learners import analysis
from prespec_core.errors import InputError, Refusal
from reports.findings import result_sections
from studies.record.store import open_store
from studies.steps.effects import effects_frame
from studies.study import Study
from tests.support import cohort
from tests.test_learned_outcomes import disturbed, simulated


@pytest.mark.parametrize("estimator", ["s_learner", "t_learner", "x_learner", "dr_learner", "tarnet"])
def test_effects_follow_the_truth_and_never_the_folds_own_outcomes(estimator, monkeypatch):
    monkeypatch.setattr(tarnet, "NETWORK", replace(tarnet.NETWORK, rows_in_all=1))
    model = None if estimator in ("s_learner", "tarnet") else "linear"
    sample, learner, _ = simulated(analysis(estimator, model, terms="abs(x0) + x1 + x2 + x3"), varies=1.5)
    effects, own = learner.unit_effects(sample), folds_of(sample.frozen) == 1
    truth = 0.5 + 1.5 * sample.frozen.cohort.covariates["x3"].values
    assert np.sqrt(np.mean((effects - truth) ** 2)) < 0.5 * truth.std()
    assert np.array_equal(effects[own], learner.unit_effects(disturbed(sample, own))[own])


def test_only_the_dr_learner_has_an_interval_and_it_is_that_of_dml():
    found = {}
    for estimator in ("t_learner", "dr_learner", "dml"):
        sample, one, _ = simulated(analysis(estimator, "linear"), estimand="ATT")
        found[estimator] = run_analysis(one, sample, in_full=False)
        if estimator == "t_learner":
            assert found[estimator].estimate == pytest.approx(one.unit_effects(sample)[sample.arms[1]].mean())
    assert found["t_learner"].se is None
    assert found["dr_learner"].estimates == found["dml"].estimates != {}


def test_the_check_regresses_scores_on_effects_learned_from_earlier_folds():
    sample, learner, _ = simulated(analysis("t_learner"), varies=1.0)
    frozen, trained_on = sample.frozen, []
    x, fold, a = frozen.cohort.covariates["x3"].values, folds_of(frozen), frozen.cohort.treated

    def learn(units, seed):
        trained_on.append(set(fold[units]))
        return lambda others: x[others]

    found = heterogeneity(learner.learning(sample), learn, CrossFitted(np.zeros((2, a.size))), x)
    assert sorted(trained_on, key=len) == [{0, 1}, {0, 1, 2}, {0, 1, 2, 3}]
    scores = refined_weights(sample)[0].values * np.where(a, 1, -1) * sample.values
    matrix = np.column_stack([x, fold == 2, fold == 3, fold == 4])[fold >= 2]
    solver = np.linalg.pinv(matrix)
    coefficients = solver @ scores[fold >= 2]
    assert found.slope.estimate == pytest.approx(coefficients[0])
    assert found.slope.se == pytest.approx(
        np.linalg.norm(solver[0] * (scores[fold >= 2] - matrix @ coefficients)), rel=0.05
    )
    average = np.average([one.effect.estimate for one in found.groups], weights=[one.units for one in found.groups])
    assert average == pytest.approx(scores[fold >= 2].mean())


def test_a_study_exports_its_effects_and_reports_the_check(here):
    data = cohort().with_columns(score=pl.col("score") + pl.col("drug") * (pl.col("age") - 55) / 5)
    analyses = [
        {"name": "primary", "estimator": "x_learner", "model": "linear"},
        {"name": "flat", "estimator": "s_learner", "model": "linear"},
        {"name": "plain", "estimator": "difference"},
    ]
    here.ask("register", here.write(data, analyses=analyses, design__trim={"rule": "common_support"}))
    with open_store(here.store, "read") as store, pytest.raises(Refusal, match="prespec analyze"):
        effects_frame(Study(store, "trial"), "primary")
    answer = here.ask("run", "trial.yaml")
    assert here.ask("verify", "trial", "--recompute")["verified"]
    with open_store(here.store, "read") as store:
        study = Study(store, "trial")
        frame, (varying, flat) = effects_frame(study, "primary"), result_sections(study.current)
        with pytest.raises(InputError, match="Choose `primary` or `flat`"):
            effects_frame(study, "plain")
    assert frame["effect"].count() == answer["design"]["treated"] + answer["design"]["control"] < frame.height == 600
    assert frame["effect"].mean() == pytest.approx(answer.estimate)
    joined = frame.join(data.select("age", id=pl.col("person").cast(pl.String)), on="id").drop_nulls()
    assert np.corrcoef(joined["effect"], joined["age"])[0, 1] > 0.9
    assert "confirms that the effects vary" in varying.blocks[1].text
    assert "Highest quarter" in "".join(ElementTree.fromstring(varying.blocks[2].draw()).itertext())
    assert "the same effect" in flat.blocks[1].text


def test_a_learner_is_rehearsed_less_often_than_the_rest(monkeypatch):
    monkeypatch.setattr(rehearsal, "MOST_RUNS_BY_DEFAULT", 20)
    monkeypatch.setattr(rehearsal, "MOST_LEARNED_RUNS", 2)
    sample, learner, _ = simulated(analysis("t_learner", "linear"))
    plain = simulated(analysis("difference"))[1]
    done = rehearsal.rehearse(sample.frozen, [sample.outcome], [learner, plain], 0, None)
    assert (done.runs, done.fewer_runs) == (20, {learner.name: 2})
    assert all(row.failed == 0 and row.bias is not None for row in done.rows)
    assert [row.coverage is None for row in done.rows] == [True] * 3 + [False] * 3


def test_without_jax_check_says_how_to_install_it(here, monkeypatch):
    monkeypatch.setattr(tarnet, "find_spec", lambda _: None)
    answer = here.ask("check", here.write(analyses=[{"name": "primary", "estimator": "tarnet"}]), expect=2)
    assert "prespec[jax]" in " ".join(answer.message.split())


def test_few_clusters_leave_the_check_undone():
    sample, learner, _ = simulated(analysis("t_learner", "linear"), rows=200, clustered=True)
    found = heterogeneity(learner.learning(sample), None, None, np.zeros(200))
    assert found.slope is None and "fewer than 10 clusters" in found.reason


def test_the_command_exports_effects_beside_the_design(here):
    result = here.run(analyses=[{"name": "who", "estimator": "t_learner", "model": "linear"}])["results"]["who"]
    for _ in range(2):  # the second replaces the first
        here.ask("export", "trial", "--effects", "who", "-o", "effects.csv")
    assert pl.read_csv(here.folder / "effects.csv")["effect"].mean() == pytest.approx(result["estimate"])


def test_tmle_takes_a_learned_model(here):
    result = here.run(analyses=[{"name": "primary", "estimator": "tmle", "model": "gradient_boosting"}])
    assert result["results"]["primary"]["lower"] < 2 < result["results"]["primary"]["upper"]


def test_the_checks_interval_counts_only_the_clusters_that_were_judged():
    sample, learner, _ = simulated(analysis("t_learner", "linear"), clustered=True)
    x, predictions = sample.frozen.cohort.covariates["x3"].values, CrossFitted(np.zeros((2, 600)))
    slope = heterogeneity(learner.learning(sample), lambda *_: lambda others: x[others], predictions, x).slope
    assert (slope.upper - slope.estimate) / slope.se == pytest.approx(stats.t.ppf(0.975, 30 * 3 / 5 - 1))
