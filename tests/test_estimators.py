"""Every estimator against its stacked estimating equations, and what happens when one cannot run."""

from typing import get_args

import numpy as np
import polars as pl
import pytest

from analyzer.estimators import AnyEstimator
from tests import oracle
from tests.support import cohort

ESTIMATORS = {get_args(kind.model_fields["estimator"].annotation)[0]: kind for kind in get_args(AnyEstimator)}


def with_gaps(data):
    lost = np.random.default_rng(3).random(data.height) < 0.1 + 0.15 * data["smoker"].to_numpy()
    return data.with_columns(pl.when(~pl.Series(lost)).then(pl.col("score", "event")))


def every_analysis():
    for name in oracle.ESTIMATORS:
        kind = ESTIMATORS[name]
        yield {"estimator": name, "outcome": "score"}
        yield from ({"estimator": name, "outcome": "event", "measure": measure} for measure in kind.measures)
        if "weighted" in kind.model_fields:
            yield {"estimator": name, "outcome": "score", "weighted": False}


def assert_all_agree(here, data, estimand="ATE", missing=None, clusters=None, **changes):
    refused = "horvitz_thompson" if missing == "exclude" else None
    analyses = {f"a{index}": one for index, one in enumerate(every_analysis()) if one["estimator"] != refused}
    gaps = {"missing": missing} if missing else {}
    results = here.run(
        data,
        trial__estimand=estimand,
        trial__outcomes=[
            {"column": "score", "type": "continuous", **gaps},
            {"column": "event", "type": "binary", **gaps},
        ],
        analyses=[{"name": name, **analysis} for name, analysis in analyses.items()],
        **changes,
    )["results"]
    for name, analysis in analyses.items():
        expected = oracle.stacked(data, **analysis, estimand=estimand, missing=missing, clusters=clusters)
        assert (results[name]["estimate"], results[name]["se"]) == pytest.approx(expected, rel=2e-5), analysis


@pytest.mark.parametrize("missing", [None, "exclude", "weight"])
@pytest.mark.parametrize("estimand", ["ATE", "ATT", "ATC", "ATO"])
def test_estimates_and_errors_are_those_of_the_stacked_equations(here, estimand, missing):
    assert_all_agree(here, with_gaps(cohort()) if missing else cohort(), estimand, missing)


def test_clusters_sum_the_whole_stack(here):
    clusters = np.arange(600) % 40
    assert_all_agree(here, cohort().with_columns(clinic=clusters), clusters=clusters, data__cluster="clinic")


def test_one_model_with_every_interaction_is_a_model_for_each_arm(here):
    both = {"terms": "drug * (age + smoker + site)", "by_arm": False}
    analyses = [
        {"name": f"{name}{bool(extra)}", "estimator": name, **extra}
        for name in ("aipw", "standardization")
        for extra in ({}, both)
    ]
    results = here.run(analyses=analyses)["results"]
    for name in ("aipw", "standardization"):
        for key in ("estimate", "se"):
            assert results[f"{name}True"][key] == pytest.approx(results[f"{name}False"][key])


def test_a_randomized_difference_is_the_plain_one(here):
    data = cohort()
    result = here.run(data, design={"strategy": "randomized"}, trial__estimand="ITT")["results"]["primary"]
    control, treated = (data.filter(drug=arm)["score"].to_numpy() for arm in (0, 1))
    assert result["estimate"] == pytest.approx(treated.mean() - control.mean())
    assert result["se"] == pytest.approx(np.sqrt(treated.var() / treated.size + control.var() / control.size))


def test_an_analysis_that_fails_after_the_unlock_is_recorded_and_the_others_run(here):
    answer = here.run(
        cohort().with_columns(event=pl.col("event") * pl.col("drug")),
        trial__outcomes=[{"column": "event", "type": "binary"}],
        analyses=[{"name": measure, "estimator": "aipw", "measure": measure} for measure in ("ratio", "difference")],
    )
    assert "No unit of the arm `control` has the event" in answer["results"]["ratio"]["error"]
    assert answer["results"]["difference"]["arms"][0]["mean"] == pytest.approx(0, abs=1e-8)
    assert "could not be estimated" in (here.folder / "trial.html").read_text()
    here.ask("verify", "trial", "--recompute")


def test_the_dry_run_refuses_a_model_that_cannot_predict_and_opens_nothing(here):
    data = cohort().with_columns(site=pl.when(pl.col("person") < 12, drug=1).then(pl.lit("clinic")).otherwise("site"))
    waived = {"waive": {"positivity": "few", "max_smd": "few"}}
    answer = here.run(data, design__gates=waived, analyses=[{"name": "a", "estimator": "aipw"}], expect=3)
    assert "dry run" in answer.message
    assert "cannot predict under the arm `control`" in answer.message
    assert answer["state"] == "designed"


def test_few_clusters_get_students_t_and_one_in_an_arm_is_refused(here):
    result = here.run(cohort().with_columns(clinic=pl.col("person") % 5), data__cluster="clinic")["results"]["primary"]
    assert result["upper"] - result["estimate"] == pytest.approx(2.776445 * result["se"])
    one_treated_clinic = cohort().with_columns(clinic=pl.when(drug=1).then(9).otherwise(pl.col("person") % 5))
    assert "within one cluster" in here.run(one_treated_clinic, data__cluster="clinic", expect=3).message


def test_totals_are_refused_where_gaps_would_count_as_zero(here):
    outcomes = [{"column": "score", "type": "continuous", "missing": "exclude"}]
    analyses = [{"name": "a", "estimator": "horvitz_thompson"}]
    assert "`missing: weight`" in here.run(trial__outcomes=outcomes, analyses=analyses, expect=2).message
