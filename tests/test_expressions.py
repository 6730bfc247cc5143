"""An expression sees one row of permitted columns, and nothing else under any spelling."""

import polars as pl
import pytest

from tests.support import cohort


@pytest.mark.parametrize(
    "expression",
    [
        "(SELECT max(score) FROM read_csv('cohort.csv'))",
        "age IN (SELECT 1)",
        "age FROM 'cohort.csv'",
        "age FROM unit UNION SELECT 1 --",
        "age; SELECT 1",
        "age) OR (1",
        "age, smoker",
        "COLUMNS('sco.*')",
        "*",
        "#7",
        "unit",
        "unit.score",
        "rowid",
        "$1",
        "lag(age) OVER ()",
        "avg(age)",
        "random()",
        "current_date",
        "getenv('HOME')",
        "current_setting('threads')",
        "main.abs(age)",
        "list_transform([1], lambda x: x)[1]",
        "score",
        '"score"',
        "SCORE + 0",
        '"ScOrE" /* a comment */',
        "CASE WHEN score IS NULL THEN 0 ELSE 1 END",
    ],
)
def test_an_expression_cannot_reach_further(here, expression):
    message = here.run(data__derive={"peek": expression}, covariates__peek="numeric", expect=2).message
    assert "peek" in message or f"no column `{expression}`" in message
    assert not here.store.exists()


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"covariates__score": "numeric"}, "`score` cannot be a covariate"),
        ({"data__keep": ["score"]}, "`score` cannot be kept"),
        ({"data__cluster": "score"}, "`score` cannot be the cluster"),
        ({"trial__eligibility": [{"where": "Score IS NOT NULL"}]}, "`missing: exclude`"),
        ({"data__derive": {"high": "twice > 3", "twice": "score * 2"}, "covariates__high": "numeric"}, "`high` cannot"),
        (
            {"data__derive": {"arm": "score > 3"}, "trial__treatment": {"column": "arm"}},
            "`arm` cannot be the treatment",
        ),
        ({"dag": "dag { drug -> score -> income }", "trial__eligibility": [{"where": "income > 3"}]}, "a consequence"),
    ],
)
def test_nothing_sealed_has_a_baseline_role(here, changes, says):
    assert says in here.ask("check", here.edit(**changes), expect=2).message


GAIN = {"data__derive": {"gain": "score - age / 10"}, "trial__outcomes": [{"column": "gain", "type": "continuous"}]}


def test_a_derived_outcome_seals_its_inputs_that_are_not_covariates(here):
    registration = here.run(**GAIN)["registration"]
    assert registration["sealed_columns"] == ["gain", "score"]
    assert "score" not in registration["baseline_columns"]
    assert "an input of `gain`" in here.run(**GAIN, data__keep=["score"], expect=2).message
    assert "baseline columns alone" in here.run(**GAIN, covariates__score="numeric", expect=2).message


def test_mediators_and_consequences_of_the_outcome_are_not_stored(here):
    dag = "dag { {age smoker site} -> {drug score}; drug -> income -> score -> event }"
    answer = here.run(dag=dag, covariates__income="numeric", covariates__event="numeric")
    assert not {"income", "event"} & set(answer["registration"]["baseline_columns"])
    assert set(answer["identification"]["left_out"]) == {"income", "event"}


@pytest.mark.parametrize("expression", ["score - age / 10", "CAST(score AS DOUBLE)", "score"])
def test_a_failure_does_not_quote_an_outcome(here, expression):
    data = cohort().with_columns(score=pl.when(person=9).then(pl.lit("SECRET")).otherwise(pl.col("score").cast(str)))
    answer = here.run(data, **{**GAIN, "data__derive": {"gain": expression}}, expect=2)
    assert "gain" in answer.message
    assert "SECRET" not in answer.message + answer.out


def test_division_by_zero_is_an_error_and_not_a_quiet_truth(here):
    assert "Division by zero" in here.run(trial__eligibility=[{"where": "age / smoker > 1"}], expect=2).message
