"""Each diagnostic against its definition, and the gates that rest on them."""

import datetime

import numpy as np
import polars as pl
import pytest

from tests import oracle
from tests.support import cohort
from tests.test_designs import exported

DATA = cohort()
AGE, SMOKER, TREATED = DATA["age"].to_numpy(), DATA["smoker"].to_numpy(), DATA["drug"].to_numpy() == 1


def gap(values, weight, units=True):
    control, treated = (np.average(values[arm & units], weights=weight[arm & units]) for arm in (~TREATED, TREATED))
    return treated - control


def test_shapes_groups_and_overlap_meet_their_definitions(here):
    trim = {"rule": "fixed", "lower": 0.22, "upper": 0.5}
    answer, design = exported(
        here,
        DATA,
        design__trim=trim,
        design__subgroups=["smoker"],
        design__adjust={"method": "stratification", "strata": 3},
    )
    summary, weight = answer["design"], design["weight"].to_numpy()
    age = summary["balance"]["age"]
    variances = [np.cov(AGE[arm], aweights=weight[arm], ddof=0) for arm in (~TREATED, TREATED)]
    assert age["variance_ratio"] == pytest.approx(variances[1] / variances[0])
    assert age["ks"] == pytest.approx(max(abs(gap(cut >= AGE, weight)) for cut in AGE))
    assert age["shift"] == pytest.approx((AGE[weight > 0].mean() - AGE.mean()) / age["spread"])
    assert summary["population_dropped"] == pytest.approx(np.mean(weight == 0))

    product = (AGE - np.mean(age["means_before"])) * SMOKER
    spread = np.sqrt(np.mean([product[arm].var() for arm in (~TREATED, TREATED)]))
    found = next(one for one in summary["products"] if one["term"] == "age:smoker")
    assert found["smd_after"] == pytest.approx(gap(product, weight) / spread)

    columns = {
        "age": AGE,
        "smoker": SMOKER,
        **{f"site={one}": DATA["site"].to_numpy() == one for one in ("north", "south", "west")},
    }
    for group, units in (
        (summary["subgroups"]["smoker"]["1"], SMOKER == 1),
        (summary["strata"]["2"], design["set"].to_numpy() == 1),
    ):
        smds = {
            name: abs(gap(values, weight, units)) / summary["balance"][name]["spread"]
            for name, values in columns.items()
        }
        assert (group["worst"], group["max_smd"]) == (max(smds, key=smds.get), pytest.approx(max(smds.values())))

    odds = oracle.propensity(DATA) / (1 - oracle.propensity(DATA)) / (TREATED.mean() / (1 - TREATED.mean()))
    assert summary["equipoise"] == pytest.approx(np.mean(np.abs(odds / (1 + odds) - 0.5) <= 0.2))
    page = (here.folder / "trial.html").read_text()
    assert "Balance within the strata" in page and "Balance within the levels of smoker" in page


def test_those_without_a_counterpart_are_described(here):
    data = DATA.with_columns(drug=pl.when(pl.col("age") < 42).then(0).otherwise("drug"))
    sentence = exported(here, data, trial__estimand="ATT")[0]["design"]["without_counterpart"][-1]
    assert "controls scored below all of the treated" in sentence and "most in `age` (a mean of 3" in sentence


def test_a_large_arm_is_sampled_unless_a_gate_judges_it(here):
    sampled, judged = (here.run(cohort(60_000), design__gates=gates)["design"] for gates in ({}, {"max_ks": 0.1}))
    assert sampled["shapes_sampled"]
    assert 0 < abs(sampled["balance"]["age"]["ks"] - judged["balance"]["age"]["ks"]) < 0.01


@pytest.mark.parametrize(
    ("gate", "loose", "strict"),
    [
        ("min_ess", 100, 180),
        ("max_variance_ratio", 2, 1.001),
        ("max_ks", 0.2, 0.01),
        ("min_equipoise", 0.2, 1),
        ("max_dropped", 0.2, 0),
        ("max_mde", 1, 0.3),
    ],
)
def test_a_gate_is_on_when_given_a_limit(here, gate, loose, strict):
    outcomes = [{"column": "score", "type": "continuous", "assume": {"spread": 2}}]
    study = {"trial__outcomes": outcomes, "design__trim": {"rule": "common_support"}, "covariates__income": "numeric"}
    study["design__propensity"] = {"terms": "ns(age, 5) * smoker + site + income"}
    design = here.run(**study, design__gates={gate: loose})["design"]
    if gate == "max_mde":
        assert design["gates"][gate]["value"] == pytest.approx(
            2.8016 * 2 * (1 / design["ess_treated"] + 1 / design["ess_control"]) ** 0.5
        )
    assert f"`{gate}` fails" in here.run(**study, design__gates={gate: strict}, expect=3).message
    assert here.run(**study, design__gates={gate: strict, "waive": {gate: "Known"}})["design"]["gates"][gate]["waived"]


def test_a_gate_that_cannot_be_computed_has_failed(here):
    answer = here.run(design={"strategy": "randomized", "gates": {"min_equipoise": 0.2}}, expect=3)
    assert "cannot be computed" in answer.message
    assert "`assume: {spread" in here.ask("check", here.edit(design__gates={"max_mde": 1}), expect=2).message


def test_the_graph_is_tested_against_the_baseline_before_the_freeze(here):
    dag = "dag { {age smoker site} -> {drug score}; drug -> score; income -> score }"
    for data, contradicted in ((DATA, False), (DATA.with_columns(pl.col("income") + 40 * pl.col("drug")), True)):
        store = f"{contradicted}.duckdb"
        here.ask("register", here.write(data, dag=dag, data__keep=["income"]), "--store", store)
        evidence = here.ask("design", "trial", "--store", store)["identification"]["evidence"]
        assert bool(evidence["contradicted"]) == contradicted
        here.ask("verify", "trial", "--recompute", "--store", store)
    assert {evidence["tests"][0]["one"], evidence["tests"][0]["other"]} == {"drug", "income"}


def dated(**columns):
    zero = pl.lit(datetime.date(2020, 6, 1))
    usual = {"zero": zero, "weighed": zero - pl.duration(days="income"), "started": pl.when(drug=1).then(zero)}
    return DATA.with_columns(**{**usual, **columns})


DATES = {"trial__dates": {"time_zero": "zero", "treatment_start": "started", "covariates": {"age": "weighed"}}}
LATE = pl.lit(datetime.date(2020, 6, 1)) + pl.duration(days=(pl.col("person") <= 30).cast(int))


@pytest.mark.parametrize("source", ["cohort.csv", "cohort.parquet"])
def test_nothing_may_come_from_after_time_zero(here, source):
    assert here.run(dated(), **DATES, data__source=source).estimate == here.run().estimate
    message = here.run(dated(weighed=LATE, started=LATE), **DATES, data__source=source, expect=2).message
    assert "`age` was measured after time zero for 30 units" in message
    assert f"starts after time zero for {TREATED[:30].sum()} treated units" in message and "immortal time" in message
    assert (
        "like 2020-12-31" in here.run(dated(zero=pl.lit("06/01/2020")), **DATES, data__source=source, expect=2).message
    )


def test_an_active_comparator_is_held_to_time_zero_too(here):
    assert "controls had started the treatment" in here.run(dated(started=LATE), **DATES, expect=2).message
    dates = {"time_zero": "zero", "treatment_start": "started", "comparator_start": "started"}
    message = here.run(dated(started=LATE), trial__dates=dates, expect=2).message
    assert f"starts after time zero for {np.sum(~TREATED[:30])} controls" in message
