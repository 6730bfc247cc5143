"""Data as people have them give the clean file's result, or a message that names the cause."""

import datetime

import numpy as np
import polars as pl
import pytest

from tests import oracle
from tests.support import cohort

CLEAN = oracle.stacked(cohort(), "score", "difference")[0]
DRUG, AGE, SCORE = pl.col("drug"), pl.col("age"), pl.col("score")


def arms(treated, control):
    return DRUG.replace_strict({1: treated, 0: control})


def at_row(row, value, column):
    return pl.when(person=row).then(pl.lit(value)).otherwise(pl.col(column).cast(str)).alias(column)


def treatment(treated, control):
    return {"trial__treatment": {"column": "drug", "treated": treated, "control": control}}


@pytest.mark.parametrize("source", ["cohort.csv", "cohort.parquet"])
@pytest.mark.parametrize(
    ("columns", "changes"),
    [
        ([], {}),
        ([], {"data__id": None}),
        ([arms("apixaban", "warfarin")], treatment("apixaban", "warfarin")),
        ([arms(" Yes", "No ")], treatment("Yes", "No")),
        ([arms("01", "1")], treatment("01", "1")),
        ([arms(1, 2)], treatment(1, 2)),
        ([DRUG == 1, pl.col("smoker") == 1], {}),
        ([arms("TRUE", "FALSE")], {}),
        ([DRUG.cast(float), pl.col("person").cast(float)], {}),
        ([AGE * 10 + 1.6e9], {}),
        ([AGE * 1e-12], {}),
        ([pl.lit(2020).alias("year")], {"covariates__year": "numeric"}),
        ([pl.lit("all").alias("kind")], {"covariates__kind": "categorical"}),
        (
            [(pl.col("site") == "west").alias("west"), (2 * AGE).alias("twice")],
            {"covariates__west": "numeric", "covariates__twice": "numeric"},
        ),
        ([pl.col("site").replace({"north": "01", "south": "1", "west": "1.0"})], {}),
        ([pl.col("site").replace({"north": "AA", "south": "Aa", "west": "aa"})], {}),
        ([pl.col("site") + pl.when(AGE > 55).then(pl.lit(" end")).otherwise(pl.lit("\xa0end"))], {}),
        ([pl.col("site").replace({"north": "NA"})], {"data__missing_values": []}),
        ([pl.col("site").cast(pl.Categorical), AGE.cast(pl.Decimal(10, 1)), pl.col("smoker").cast(pl.UInt8)], {}),
        ([pl.lit(None).alias("weight"), pl.lit("x").alias("kept")], {}),
    ],
)
def test_harmless_differences_change_nothing(here, source, columns, changes):
    assert here.run(cohort().with_columns(columns), data__source=source, **changes).estimate == pytest.approx(CLEAN)


@pytest.mark.parametrize(
    "names", [("Age (years)", "select", "weight"), ("^a.*", "é%", 'a"b'), ("a", "A", "rowid"), ("2020", "No", "set")]
)
def test_odd_names_are_ordinary(here, names):
    data = cohort()
    data.columns = [dict(zip(("age", "smoker", "site"), names, strict=True)).get(name, name) for name in data.columns]
    covariates = dict(zip(names, ("numeric", "numeric", "categorical"), strict=True))
    terms = " + ".join(f"`{name}`" for name in names)
    assert here.run(data, covariates=covariates, design__propensity={"terms": terms}).estimate == pytest.approx(CLEAN)
    here.ask("verify", "trial", "--recompute")


def test_redundant_columns_are_named(here):
    data = cohort().with_columns(west=pl.col("site") == "west")
    assert here.run(data, covariates__west="numeric")["design"]["redundant_columns"] == ["west"]


@pytest.mark.parametrize(
    ("columns", "changes", "says"),
    [
        ([arms(1, 2)], {}, "`drug` holds `1` and `2`"),
        ([at_row(5, "2", "drug")], {}, "exclude any other arm"),
        ([at_row(5, None, "drug")], {}, "`drug` is missing"),
        ([DRUG * 0], {}, "needs every arm"),
        ([at_row(5, "4", "person")], {}, "`person` repeats"),
        ([at_row(5, None, "person")], {}, "`person` is missing"),
        ([at_row(5, None, "age")], {}, "missing in `age` (1 unit)"),
        ([at_row(5, "NA", "age")], {}, "missing in `age` (1 unit)"),
        ([at_row(5, "-99", "age")], {"data__missing_values": ["-99"]}, "missing in `age` (1 unit)"),
        ([at_row(5, "NA", "site")], {}, "data.missing_values"),
        ([at_row(5, "North.", "site")], {}, "`North.` and `north`"),
        ([at_row(599, "old", "age")], {}, "`old` in data row 599"),
        ([at_row(5, "inf", "age")], {}, "no finite number"),
        ([at_row(5, None, "score")], {}, "`missing: exclude`"),
        (
            [at_row(5, "99", "event")],
            {"trial__outcomes": [{"column": "event", "type": "binary"}]},
            "other than 0 and 1",
        ),
        ([], {"covariates__agee": "numeric"}, "no column `agee`. Did you mean `age`?"),
        ([], {"covariates__AGE": "numeric"}, "the same column"),
        ([pl.col("person").alias("code")], {"covariates__code": "categorical"}, "If it is an id"),
        ([], {"data__derive": {"income": "age * 2"}}, "already has a column `income`"),
        ([], {"trial__eligibility": [{"where": "site = 'east'"}]}, "leaves nobody"),
        ([], {"trial__eligibility": [{"where": "age + 1"}]}, "not true or false"),
    ],
)
def test_bad_data_are_named_and_nothing_is_stored(here, columns, changes, says):
    assert says in here.run(cohort().with_columns(columns), **changes, expect=2).message
    assert sorted(path.name for path in here.folder.iterdir()) == ["cohort.csv", "trial.yaml"]


@pytest.mark.parametrize(
    "copy",
    [
        SCORE,
        3 - 2.2 * SCORE,
        SCORE.round(1),
        SCORE.exp(),
        SCORE.cast(str),
        (2.2046 * SCORE + pl.col("person") % 3 / 1000).round(2),
    ],
)
@pytest.mark.parametrize("use", [{"covariates__result": "numeric"}, {"data__keep": ["result"]}])
def test_a_copy_of_an_outcome_is_no_baseline_column(here, copy, use):
    assert "`result` is a copy of `score`" in here.run(cohort().with_columns(result=copy), **use, expect=2).message


def test_a_relabelled_binary_outcome_is_a_copy_and_its_labels_can_be_the_outcome(here):
    data = cohort().with_columns(status=pl.col("event").replace_strict({1: "died", 0: "alive"}))
    as_numbers = {"trial__outcomes": [{"column": "event", "type": "binary"}]}
    assert "copy" in here.run(data, **as_numbers, covariates__status="categorical", expect=2).message
    as_labels = here.run(data, trial__outcomes=[{"column": "status", "type": "binary", "event_value": "died"}])
    assert as_labels.estimate == here.run(data, **as_numbers).estimate


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda text: text.replace(b"\n3,", b"\n3,1,"), "Row 4 of"),
        (lambda text: text.replace(b"\n3,", b"\n"), "another number of cells"),
        (lambda text: text.replace(b"\n3,", b'\n"3,'), "quote"),
        (lambda text: text.replace(b"west", b"w\xe9st"), "UTF-8"),
        (lambda text: text.replace(b"income", b"age"), "2 columns named `age`"),
        (lambda text: text.replace(b",", b":"), "`data.delimiter`"),
        (lambda text: text.replace(b"\n4,", b",\n4,"), "Row 4 of"),
        (lambda text: text.decode().encode("utf-16"), "`data.encoding: windows-1252`"),
        (lambda text: text.split(b"\n")[0], "no rows"),
        (lambda text: b"", "none of the protocol's columns"),
    ],
)
def test_a_damaged_file_is_refused_without_showing_a_row(here, damage, says):
    here.write()
    source = here.folder / "cohort.csv"
    source.write_bytes(damage(source.read_bytes()))
    message = here.ask("run", "trial.yaml", expect=2).message
    assert says in message
    assert str(cohort()["score"][2]) not in message


def test_a_file_saved_on_windows(here):
    here.write(data__source="data [1].csv")
    source = here.folder / "data [1].csv"
    source.write_bytes(
        b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n").replace(b"age,", b"Age ,") + b"\r\n"
    )
    assert here.ask("run", "trial.yaml").estimate == pytest.approx(CLEAN)


def test_ids_and_codes_keep_their_leading_zeros(here):
    data = cohort().with_columns(pl.col("person").cast(str).str.zfill(5), pl.col("site").replace({"north": "007"}))
    assert "site=007" in here.run(data)["design"]["balance"]
    here.ask("export", "trial", "-o", "design.csv")
    assert pl.read_csv(here.folder / "design.csv", infer_schema=False)["id"].to_list() == data["person"].to_list()


def test_only_the_named_columns_are_stored(here):
    here.ask("register", here.write(data__keep=["income"]))
    stored = here.sql("SELECT column_name FROM duckdb_columns() WHERE table_name SIMILAR TO 'baseline_[0-9a-f]+'")
    assert {name for (name,) in stored} == {"person", "drug", "age", "smoker", "site", "income"}


@pytest.mark.parametrize("source", ["cohort.csv", "cohort.parquet"])
def test_derive_and_eligibility_see_numbers_codes_and_dates(here, source):
    data = cohort().with_columns(
        seen=pl.lit(datetime.date(2020, 1, 1)) + pl.duration(days="person"),
        icd=pl.when(pl.col("person") % 5 == 0).then(pl.lit("250.1")).otherwise(pl.lit("250.10")),
        income=pl.when(pl.col("person") % 50 != 1).then("income"),
    )
    criteria = ["day < 500", "icd = '250.10'", "INCOME * 1000 > 20000", "ln(income - 20) >= 0"]
    answer = here.run(
        data,
        data__source=source,
        data__derive={"day": "seen - DATE '2020-01-01'"},
        trial__eligibility=[{"where": where} for where in criteria],
    )
    eligible = data.filter(pl.col("person") < 500, pl.col("income") > 20, icd="250.10")
    assert answer.estimate == pytest.approx(oracle.stacked(eligible, "score", "difference")[0])
    steps = answer["registration"]["exclusions"]
    assert [step["excluded"] for step in steps] == [101, 99, 400 - eligible.height, 0]
    assert [step["unknown"] for step in steps] == [0, 0, 10, 0]


def test_ties_are_not_broken_by_rows_or_ids_in_the_outcomes_order(here):
    random = np.random.default_rng(5)
    data = cohort(3000).with_columns(score=np.sort(random.normal(size=3000)), drug=random.binomial(1, 0.2, 3000))
    matched = {"trial__estimand": "ATT", "design__adjust": {"method": "nearest"}, "covariates": {"smoker": "numeric"}}
    estimates = [here.run(data, **matched, **changes).estimate for changes in ({}, {"seed": 1}, {"data__id": None})]
    assert np.abs(estimates).max() < 0.2
    assert estimates[0] != estimates[1]
