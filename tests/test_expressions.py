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


CODES = ["250.00", "250.1", "250.10", "401.9"]
AWKWARD = cohort().with_columns(
    icd=pl.Series(CODES * 150),
    month=pl.Series(["03", "09", "11"] * 200),
    other=pl.Series(["04", "10", "2"] * 200),
    flag=pl.col("person") % 3 == 0,
    hb=pl.Series([5.6, 5.7, 5.8] * 200, dtype=pl.Float32),
    moment=pl.Series(["2020-12-30 08:00:00", "2020-12-31T00:00:00", "2021-01-01 10:00:00"] * 200),
    us_date=pl.Series(["12/01/2019", "01/15/2020"] * 300),
    gappy=pl.when(pl.col("person") % 4 > 0).then("income"),
)


@pytest.mark.parametrize("source", ["cohort.csv", "cohort.parquet"])
@pytest.mark.parametrize(
    ("where", "eligible"),
    [
        ("'250.10' = icd", 150),
        ("coalesce(icd, '999') = '250.10'", 150),
        ("'D' || icd = 'D250.1'", 150),
        ("CAST(icd AS VARCHAR) LIKE '250.0_'", 150),
        ("icd > 251 OR icd = '250.10'", 300),
        ("CASE icd WHEN '250.1' THEN true ELSE false END", 150),
        ("month > other", 200),
        ("month = 9", 200),
        ("flag", 200),
        ("flag = FALSE", 400),
        ("hb >= 5.7", 400),
        ("moment <= '2020-12-31'", 400),
        ("strptime(us_date, '%m/%d/%Y') >= DATE '2020-01-01'", 300),
        ("site BETWEEN 'a' AND 'zz' AND age <> '' AND age > 0", 600),
    ],
)
def test_each_mention_of_a_column_is_read_as_its_place_calls_for(here, source, where, eligible):
    answer = here.ask("register", here.write(AWKWARD, data__source=source, trial__eligibility=[{"where": where}]))
    assert 600 - answer["registration"]["exclusions"][0]["excluded"] == eligible


@pytest.mark.parametrize(
    ("expression", "says"),
    [
        ("site <> 'North'", "spell it in another way"),
        ("flag <> 'true'", "without quotes"),
        ("us_date >= '01/01/2020'", "alphabetically"),
        ("CASE WHEN gappy > 50 THEN 1 ELSE 0 END", "whose `gappy` is missing"),
        ("greatest(gappy, 50)", "whose `gappy` is missing"),
    ],
)
def test_an_expression_that_would_quietly_mean_something_else_is_refused(here, expression, says):
    assert says in here.run(AWKWARD, data__source="cohort.parquet", data__derive={"x": expression}, expect=2).message


def test_a_derived_code_stays_a_code(here):
    derive = {"code": "CASE WHEN gappy IS NULL THEN NULL WHEN gappy > 0 THEN icd END"}
    answer = here.run(AWKWARD, data__derive=derive, covariates__code="categorical", design__missing="indicator")
    assert {"code=250.00", "code=250.1", "code=250.10"} < set(answer["design"]["balance"])


def test_missing_codes_match_by_value_and_by_column(here):
    data = cohort().with_columns(score=pl.when(pl.col("person") % 20 == 0).then(-99.0).otherwise("score"))
    outcomes = [{"column": "score", "type": "continuous", "missing": "exclude"}]
    for codes in (["-99", "99"], {"score": ["-99"]}):
        result = here.run(data, data__missing_values=codes, trial__outcomes=outcomes)["results"]["primary"]
        assert sum(arm["missing"] for arm in result["arms"]) == 30
