import polars as pl
import pytest

from tests.support import cohort

UNADJUSTED = {"design__adjust": {"method": "none"}}


def with_level_only_in(arm, most=60):
    return cohort().with_columns(
        site=pl.when(pl.col("person") < most, drug=arm).then(pl.lit("clinic")).otherwise("site")
    )


def test_a_failed_gate_stops_the_freeze_and_prints_the_design(here):
    answer = here.run(**UNADJUSTED, expect=3)
    assert "`max_smd` fails" in answer.message and "`age`" in answer.message
    assert (answer["state"], answer["design"]["gates"]["max_smd"]["passed"]) == ("designed", False)
    assert "results" not in answer.json
    assert "max_smd failed" in here.ask("log", "trial", as_json=False).out


def test_a_waiver_lets_it_through_on_record(here):
    gate = here.run(**UNADJUSTED, design__gates={"waive": {"max_smd": "We accept it"}})["design"]["gates"]["max_smd"]
    assert (gate["passed"], gate["waived"]) == (False, "We accept it")
    assert "We accept it" in (here.folder / "trial.html").read_text().split("</header>")[0]


def test_matching_that_keeps_everyone_balances_nothing(here):
    data = cohort().group_by("drug").head(180)
    answer = here.run(data, trial__estimand="ATT", design__adjust={"method": "nearest"}, expect=3)
    age = answer["design"]["balance"]["age"]
    assert age["smd_after"] == pytest.approx(age["smd_before"])


@pytest.mark.parametrize("terms", [None, "age + smoker"])
def test_a_level_in_one_arm_fails_positivity_whatever_the_terms(here, terms):
    data = with_level_only_in(1)
    answer = here.run(data, design__propensity={"terms": terms}, expect=3)
    assert "only the treated have `site=clinic`" in answer.message
    assert answer["design"]["gates"]["positivity"]["value"] == data.filter(site="clinic").height


@pytest.mark.parametrize("estimand", ["ATT", "ATO"])
def test_a_level_outside_the_population_is_as_if_it_were_absent(here, estimand):
    data = with_level_only_in(0)
    plan = {"trial__estimand": estimand, "analyses": [{"name": "primary", "estimator": "aipw"}]}
    assert here.run(data, **plan).estimate == pytest.approx(
        here.run(data.filter(pl.col("site") != "clinic"), **plan).estimate, abs=0.01
    )


def test_a_combination_that_decides_the_arm_fails_positivity(here):
    data = cohort().with_columns(drug=pl.when(site="west", smoker=1).then(1).otherwise("drug"))
    answer = here.run(data, design__propensity={"terms": "age + smoker * site"}, expect=3)
    assert "follows from `smoker:site=west`" in answer.message


@pytest.mark.parametrize("column", [pl.col("drug"), pl.col("drug") * 100 + pl.col("income")])
@pytest.mark.parametrize("terms", [None, "age"])
def test_a_covariate_that_decides_treatment_is_named(here, column, terms):
    data = cohort().with_columns(prescribed=column)
    assert (
        "`prescribed"
        in here.run(data, covariates__prescribed="numeric", design__propensity={"terms": terms}, expect=3).message
    )


def test_randomization_excuses_a_rare_level_but_not_a_common_one(here):
    randomized = {"design": {"strategy": "randomized"}}
    assert list(here.run(with_level_only_in(1, most=8), **randomized)["design"]["gates"]) == ["positivity"]
    assert "site=clinic" in here.run(with_level_only_in(1, most=200), **randomized, expect=3).message


@pytest.mark.parametrize(
    "changes",
    [{"design__adjust": {"method": "exact"}}, {"design__trim": {"rule": "fixed", "lower": 0.98, "upper": 0.99}}],
)
def test_a_design_that_keeps_nobody_is_refused_and_recorded(here, changes):
    answer = here.run(cohort().with_columns(pl.col("age") + pl.col("drug") / 100), **changes, expect=3)
    assert answer["state"] == "registered"
    assert here.ask("log", "trial")["entries"][-1]["details"] == {"step": "design", "message": answer["error"]}


@pytest.mark.parametrize(
    ("drug", "says"),
    [
        (pl.when(site="west", smoker=1).then(1), "only the treated have `site=west` with `smoker=1`"),
        (pl.when(pl.col("age") > 65).then(0), "only the controls have `age` above 6"),
    ],
)
def test_a_gap_that_the_model_smooths_over_fails_positivity(here, drug, says):
    assert says in here.run(cohort(3000).with_columns(drug=drug.otherwise("drug")), expect=3).message


def test_randomization_by_known_chances_or_by_cluster_excuses_a_one_armed_level(here):
    data = with_level_only_in(0, most=80).with_columns(chance=pl.when(site="clinic").then(0.02).otherwise(0.3))
    known = {"strategy": "randomized", "propensity": {"model": "known", "column": "chance"}}
    dag = "dag { {age smoker site} -> {drug score}; drug -> score }"
    assert here.run(data, design=known, dag=dag)["design"]["gates"]["positivity"]["passed"]
    by_site = cohort().with_columns(ward=pl.col("person") // 50, drug=pl.col("person") // 50 % 2)
    by_site = by_site.with_columns(site=pl.when(ward=1).then(pl.lit("clinic")).otherwise("site"))
    assert here.run(by_site, design={"strategy": "randomized"}, data__cluster="ward")["state"] == "analyzed"


def test_a_side_effect_of_treatment_is_left_out(here):
    data = cohort().with_columns(rash=pl.col("drug") * (pl.col("income") > 50))
    dag = "dag { {age smoker site} -> {drug score}; drug -> {score rash} }"
    answer = here.run(data, dag=dag, covariates__rash="numeric")
    assert "a consequence of drug" in answer["identification"]["left_out"]["rash"]
    assert answer.estimate == here.run().estimate
