"""A long table becomes a row a unit, and its later periods stay sealed."""

import datetime
import io
import re
import zipfile

import numpy as np
import polars as pl
import pytest

from tests.panels.support import NEVER, YEARS, at, long, panel, replacing, score, where, wide, wide_table
from tests.panels.test_report import blocks_of

LATER = pl.col("year") >= 2003


def blind_view(here, data, store, changes):
    here.ask("register", here.write(data, **changes), "--store", store)
    design = here.ask("design", "trial", "--store", store)["design"]
    rehearsal = here.ask("rehearse", "trial", "--runs", 10, "--store", store)["rehearsal"]
    tables = dict(here.sql("SELECT split_part(table_name, '_', 1), table_name FROM duckdb_tables()", store))
    lengths = here.sql(f"SELECT octet_length(ciphertext) FROM {tables['vault']}", store)
    return design, rehearsal, blocks_of(here.folder / store), here.sql(f"FROM {tables['baseline']}", store), lengths


def test_nothing_blind_depends_on_later_outcomes_covariates_or_the_rows_order(here):
    data, random = panel(), np.random.default_rng(0)
    changes = long(trial__outcomes=score(missing="exclude"), trial__eligibility=where("age > -1.5"))
    noise = pl.Series(np.where(random.random(900) < 0.1, np.nan, 1e6 * random.standard_cauchy(900)), nan_to_null=True)
    original = blind_view(here, data, "original.duckdb", changes)
    for name, other in {
        "replaced": replacing(data, "score", LATER, noise),
        "covariates": replacing(data, "age", pl.col("year") > 2001, pl.col("score")),
        "lost": data.filter(~(LATER & (pl.col("year") != pl.col("first")) & noise.is_null())),
        "sorted": data.sort("score"),
    }.items():
        assert blind_view(here, other, f"{name}.duckdb", changes) == original, name
    earlier = replacing(data, "score", at(1, 2002), 0)
    assert blind_view(here, earlier, "earlier.duckdb", changes)[0] != original[0]


def test_nothing_blind_depends_on_a_wide_tables_outcome(here):
    data, changes = wide_table(), wide(design__baseline=["y2004", "y2005"])
    other = data.with_columns(pl.col("score").shuffle(0) * 100).sort("score")
    assert blind_view(here, data, "one.duckdb", changes) == blind_view(here, other, "other.duckdb", changes)


@pytest.mark.parametrize(
    "labels",
    [
        [8, 9, 10, 11, 20, 100],
        [datetime.date(2019 + month // 12, month % 12 + 1, 1) for month in range(9, 15)],
        ["2019-9", "2019-10", "2019-11", "2019-12", "2020-1", "2020-2"],
        ["2019Q3", "2019Q4", "2020Q1", "2020Q2", "2020Q3", "2020Q4"],
    ],
)
@pytest.mark.parametrize("source", ["cohort.csv", "cohort.parquet"])
def test_periods_are_put_in_order(here, labels, source):
    data = panel(30).with_columns(pl.col("year").replace_strict(YEARS, labels), pl.format("p{}", "person")).reverse()
    here.ask("register", here.write(data, **long(data__source=source, covariates={})))
    found = here.ask("design", "trial")["design"]["panel"]
    assert found["periods"] == list(map(str, labels))
    assert [one["period"] for one in found["cohorts"]] == [str(labels[index]) for index in (2, 3, 5)]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data.with_columns(pl.format("{}/2020", pl.col("year") - 2000).alias("year")), "cannot be known"),
        (lambda data: replacing(data, "year", at(3, 2002), None), "`year` is missing"),
        (lambda data: data.filter(year=2004), "has 1 period"),
        (lambda data: pl.concat([data, data.filter(at(7, 2002))]), "repeats within a period.*`7` in 2002"),
        (lambda data: replacing(data, "drug", at(6, 2005), 0), "switches off for 1 unit, such as `6`"),
        (lambda data: replacing(data, "drug", at(6, 2005), None), "in every row"),
        (lambda data: data.with_columns(drug=1 * (pl.col("first") < NEVER)), "if it marks the group"),
        (lambda data: data.filter(first=2004), "Every eligible unit starts `drug` in 2004"),
        (lambda data: replacing(data, "site", at(9, 2006), 99), "cluster `site` changes.*`9`"),
        (lambda data: data.filter(~at(9, 2001)), "unbalanced.*design.missing: exclude"),
        (lambda data: data.filter(~at(9, 2002)), r"`score \[2002\]`.*design.missing: exclude"),
        (lambda data: data.filter((pl.col("first") < NEVER) | (pl.col("year") < 2006)), "all the controls lack"),
        (lambda data: data.with_columns(age=pl.col("score").last().over("person") * 2), "`age` is a copy of `score`"),
        (lambda data: data.with_columns(score="drug"), "copy of the outcome"),
    ],
)
def test_what_is_no_panel_is_refused_by_name(here, spoil, words):
    assert re.search(words, here.run(spoil(panel(30)), **long(data__cluster="site"), expect=2).message)


def test_exclusions_count_units_and_never_read_the_excluded(here):
    data = panel(starts=(2002, 2004, 2005, NEVER, NEVER))
    spoilt = replacing(data, "drug", at(150, 2004), 7).filter(~at(2, 2002) & ~at(3, 2003))
    changes = long(design__missing="exclude", trial__eligibility=where("person < 150", "year > 2001"))
    answer = here.run(spoilt, **changes)
    assert answer["registration"]["screened"] == 150
    assert [one["excluded"] for one in answer["registration"]["exclusions"]] == [0, 1, 1, 30]
    assert (answer["design"]["eligible"], answer["design"]["treated"], answer["design"]["control"]) == (118, 58, 59)
    clean = data.filter(pl.col("year") > 2001, pl.col("first") > 2002, ~pl.col("person").is_in([2, 3, 150]))
    assert answer.estimate == pytest.approx(here.run(clean, **long()).estimate)


def test_the_treatment_and_the_outcome_may_be_derived(here):
    derive = {"drug": "year >= first", "score": "ln(amount)"}
    data = panel().with_columns(amount=pl.col("score").exp()).drop("drug", "score")
    found = here.run(data, **long(data__derive=derive))
    assert "amount" not in found["registration"]["baseline_columns"]
    assert found.estimate == pytest.approx(here.run(panel(), **long()).estimate)


def test_a_column_derived_from_the_period_is_judged_in_the_first(here):
    changes = long(data__derive={"older": "age + year - 2001"}, trial__eligibility=where("older > 0"))
    here.ask("register", here.write(panel(), **changes))
    assert here.ask("design", "trial")["design"]["eligible"] == panel().filter(pl.col("age") > 0, year=2001).height


def test_edits_without_the_source(here):
    narrower = long(data__keep=["first"], trial__eligibility=where("first > 2003"))
    expected = here.run(panel(), **narrower)["results"]["primary"]
    here.ask("register", here.write(**long(data__keep=["first"])), "--store", "edits.duckdb")
    (here.folder / "cohort.csv").unlink()
    for changes in ({"trial__eligibility": where("year < 2006")}, {"trial__treatment": {"column": "first"}}):
        edited = here.edit(**long(data__keep=["first"], **changes))
        assert "needs the source" in here.ask("design", edited, "--store", "edits.duckdb", expect=3).message
    found = here.ask("run", here.edit(**narrower), "--store", "edits.duckdb")["results"]["primary"]
    assert found["event_time"] == expected["event_time"]


def test_a_sealed_period_never_becomes_baseline_data(here):
    here.ask("register", here.write(panel(), **long()))
    later = here.edit(**long(trial__eligibility=where("first > 2003")))
    assert "stays sealed" in here.ask("design", later, expect=3).message


def test_a_steady_outcome_is_no_copy_of_its_baseline(here):
    steady = panel().with_columns(score=1000 * pl.col("person") + pl.col("score"))
    here.ask("register", here.write(steady, **long()))
    assert here.ask("run", here.edit(**long(data__keep=["site"])))["blinding"]["blind"]
    data = wide_table().with_columns(pl.col("score", "y2005") + 1000 * pl.col("person"))
    assert here.run(data, **wide()).estimate == pytest.approx(here.run(wide_table(), **wide()).estimate)
    for copy in (pl.col("score"), 2.2 * pl.col("score") + 1):
        assert "is a copy" in here.run(data.with_columns(y2005=copy), **wide(), expect=2).message


def test_the_record_has_a_row_a_unit_and_recomputes(here):
    data = panel().with_columns(high=1 * (pl.col("score") > 4))
    here.run(data, **long(trial__outcomes=[*score(), {"column": "high", "type": "binary"}]))
    assert here.ask("verify", "trial", "--recompute")["verified"]
    here.ask("export", "trial", "-o", "design.csv")
    assert pl.read_csv("design.csv")["treatment"].to_list() == [1, 1, 1, 0, 0] * 30
    here.ask("bundle", "trial", "--with-rows", "-o", "all.zip")
    with zipfile.ZipFile("all.zip") as archive:
        units = pl.read_csv(io.BytesIO(archive.read(next(one for one in archive.namelist() if "units" in one))))
    for column, name, year in (("baseline", "score", 2002), ("outcome", "score", 2003), ("outcome", "high", 2006)):
        assert units[f"{column}.{name} [{year}]"].to_list() == data.filter(year=year)[name].to_list()
