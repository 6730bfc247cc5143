"""Every kind of source gives the clean file's result, or a message that names the cause and shows no outcome."""

import datetime
import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from prespec_core.errors import InputError
from studies.arrow import ArrowStream
from studies.intake.readings import as_values
from studies.intake.source import read_source
from studies.intake.values import as_text, read_numbers
from studies.protocol.data import Source
from tests import oracle
from tests.support import cohort

COHORT = cohort()
CLEAN = oracle.stacked(COHORT, "score", "difference")[0]
SITES = {1: "north", 2: "south", 3: "west"}
CODED = COHORT.with_columns(pl.col("site").replace_strict({name: code for code, name in SITES.items()}))
LABELS = {"site": SITES, "drug": {0: "Placebo", 1: "Drug"}, "event": {0: "Alive", 1: "Dead"}, "age": {55: "Middle"}}


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)


def rows_of(frame):
    return [frame.columns, *frame.rows()]


def write_duckdb(frame, path, then=""):
    with duckdb.connect(path) as database:
        database.register("given", ArrowStream(frame))
        database.execute(f"CREATE TABLE notes AS SELECT 1 AS age; CREATE TABLE people AS FROM given; {then}")


def write_sqlite(frame, path, then=""):
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"CREATE TABLE people ({', '.join(frame.columns)})")
        database.executemany(f"INSERT INTO people VALUES ({', '.join('?' * frame.width)})", frame.rows())
        database.executescript(f"CREATE TABLE notes (age); {then}")


WRITERS = {
    "cohort.tsv": lambda frame, path: frame.write_csv(path, separator="\t"),
    "cohort.txt": lambda frame, path: frame.write_csv(path, separator=";", decimal_comma=True),
    "cohort.csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "year=2020": lambda frame, path: frame.write_parquet(path, partition_by="site"),
    "cohort.xlsx": lambda frame, path: write_workbook(path, notes=[["age"]], data=[["Title"], [], *rows_of(frame)]),
    "cohort.dta": pyreadstat.write_dta,
    "cohort.sav": pyreadstat.write_sav,
    "cohort.xpt": pyreadstat.write_xport,
    "duck.db": write_duckdb,
    "lite #1.db": write_sqlite,
}


def read(path, columns=("a", "b"), **settings):
    return read_source(path, columns, Source(source=path.name, **settings))


def from_text(tmp_path, text, **settings):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(tmp_path / "t.csv", **settings).rows()


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_result_and_is_locked_by_the_freeze(here, name):
    WRITERS[name](COHORT, here.folder / name)
    assert here.ask("run", here.edit(data__source=name)).estimate == pytest.approx(CLEAN, abs=1e-12)
    (here.folder / name).rename(here.folder / "moved")
    WRITERS[name](COHORT.with_columns(pl.col("score") + 1), here.folder / name)
    assert "source file" in here.ask("analyze", "trial.yaml", expect=3).message


@pytest.mark.parametrize("name", sorted({*WRITERS, "cohort.parquet"} - {"year=2020", "cohort.tsv", "cohort.txt"}))
def test_a_file_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS.get(name, pl.DataFrame.write_parquet)(COHORT, path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 3])
    with pytest.raises(InputError, match=name):
        read(path, ["score", "site"])


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("a,b\r\n007,1.5\n\n  \n8,é\r", {}),
        ("\ufeffExport of May\n\nDate:,2020\n\n A ,B,c\n007,1.5,\n,,\n8,é,\n,,\n", {}),
        ("sep=;\na;b;\n007;1.5\n8;é\n", {}),
        ("a|b\n007|1.5|\n8|é|\n", {}),
        ('a,  "b"\n007,  "1.5"\n8,  "é"\n', {}),
        ("a\tb\n007\t1,5\n8\té\n", {}),
        ("a:b\n007:1.5\n8:é\n", {"delimiter": ":"}),
        ("x,y\na,b\n007,1.5\n8,é\n", {"header_row": 2}),
        ("a,b\n007,1.5\n8,é\n".encode("cp1252"), {"encoding": "windows-1252"}),
        ("a\tb\r\n007\t1.5\r\n8\té\r\n".encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_text_as_it_is_really_saved(tmp_path, text, settings):
    assert from_text(tmp_path, text, **settings) == [("007", "1.5"), ("8", "é")]


@pytest.mark.parametrize("end", ["\n", "\n \n"])
def test_a_row_that_is_blank_only_in_the_named_columns_is_a_unit(tmp_path, end):
    assert from_text(tmp_path, "a,b,c\n1,2,3\n,,4\n,," + end) == [("1", "2"), (None, None)]


@pytest.mark.parametrize(
    ("text", "settings", "row"),
    [
        ("a;b\n1.234,5;1,234\n", {}, ("1234.5", "1.234")),
        ("a;b\n2.5;1.234\n", {}, ("2.5", "1.234")),
        ("a;b\n2,5;250.10\n", {}, ("2.5", "250.10")),
        ("a\tb\n2\t1.234\n", {}, ("2", "1.234")),
        ("a;b\n2,5;123 456\n", {}, ("2.5", "123 456")),
        ("a;b\n1,234;1.234\n", {"decimal": "comma"}, ("1.234", "1234")),
        ('a,b\n"1,234",1.234\n', {"decimal": "point"}, ("1234", "1.234")),
    ],
)
def test_decimal_marks(tmp_path, text, settings, row):
    assert from_text(tmp_path, text, **settings) == [row]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "2,000", "\N{MINUS SIGN}3"], [1234.5, 2000, -3]),
        (["1\N{NO-BREAK SPACE}234,5", "2,000", "old"], [1234.5, 2, None]),
        (["1,234", "2"], [None, 2]),
        (["1,5", "2.5"], [None, 2.5]),
        (["1,5", "2.500"], [None, 2.5]),
    ],
)
def test_a_number_is_read_only_where_its_column_leaves_no_doubt(cells, numbers):
    found, strange = read_numbers(pl.Series(cells))
    assert (found.to_list(), strange.to_list()) == (numbers, [number is None for number in numbers])


def test_a_date_is_read_only_where_its_form_leaves_no_doubt():
    for cell in ("2024-02-01", "2024/02/01", "1 Feb 2024", "01-Feb-2024", "01FEB2024"):
        assert as_values(pl.Series([cell, "NA"])).to_list() == [datetime.date(2024, 2, 1), None]
    for cell in ("01/02/2024", "01-02-24", "01.02.2024"):
        assert as_values(pl.Series([cell])).to_list() == [cell]


@pytest.mark.parametrize(
    ("text", "settings", "says"),
    [
        ("a;b\n2;1.777\n", {}, "`data.decimal: point` or `data.decimal: comma`"),
        ("a\tb\n2,5\t1.777\n", {}, "`data.decimal: point`"),
        ("1,777\na,b\n2,3\n", {}, "`data.header_row: 2`"),
        ("1,777\n2,3\n", {}, "none of the protocol's columns"),
        ("a,b\n1,2\n777\n", {}, "Row 3 of"),
        ("a,b,c\n1,2,\n1,777,2,\n", {}, "Row 3 of"),
        ("a,b\n1,777,2\n", {}, "Row 2 of"),
        ("a,b\nkg,years\n1,777\n2,3\n3,4\n", {}, "row of units"),
        ("a,b\n" + "1,111\n" * 7 + "7,777\n", {}, "totals"),
        ("a,b\n1,2\n", {"sheet": "one"}, "`data.sheet` is not for"),
        ("a,b\n1,2\n", {"header_row": 9}, "`data.header_row`"),
    ],
)
def test_doubtful_text_is_refused_without_showing_a_value(tmp_path, text, settings, says):
    with pytest.raises(InputError) as refusal:
        from_text(tmp_path, text, **settings)
    assert says in str(refusal.value)
    assert "777" not in str(refusal.value).replace(str(tmp_path), "")


def test_a_gzip_file_must_match_its_checksum(tmp_path):
    packed = gzip.compress(cohort(5000).write_csv().encode())
    (tmp_path / "t.csv.gz").write_bytes(packed[:-8] + bytes(4) + packed[-4:])
    with pytest.raises(InputError, match="whole gzip"):
        read(tmp_path / "t.csv.gz", ["age"])


def test_a_workbook_keeps_digits_codes_dates_and_late_words(tmp_path):
    tiny, day = 1.23456789012345e-7, datetime.date(2020, 1, 31)
    rows = [["a", "b", "c"], *[[tiny, "007", day]] * 1500, [], ["old", 7, "NA"]]
    write_workbook(tmp_path / "t.xlsx", data=rows)
    first, last = read_source(tmp_path / "t.xlsx", ["a", "b", "c"])[[0, 1500]].rows()
    assert (float(first[0]), *first[1:], *last) == (tiny, "007", "2020-01-31", "old", "7", "NA")


def test_of_two_sheets_with_the_columns_one_must_be_named(tmp_path):
    path = tmp_path / "t.xlsx"
    write_workbook(path, raw=[["a", "b"], [1, 2]], clean=[["a", "b"], [3, 4]])
    assert read(path, sheet="Clean").rows() == [("3", "4")]
    for settings, says in (({}, "`data.sheet: raw`"), ({"sheet": "claen"}, "Did you mean `clean`")):
        with pytest.raises(InputError, match=says):
            read(path, **settings)


def test_a_folder_keeps_its_partitions_zeros_and_must_hold_one_table(tmp_path):
    for name in ("b=007/part-0", "b=8/x.parquet", "_temporary/x.parquet"):
        (tmp_path / name).parent.mkdir()
        pl.DataFrame({"a": [1]}).write_parquet(tmp_path / name)
    (tmp_path / "README").write_text("Notes")
    assert read(tmp_path).rows() == [(1, "007"), (1, "8")]
    pl.DataFrame({"a": [1], "c": [2]}).write_parquet(tmp_path / "b=8/y.parquet")
    with pytest.raises(InputError, match="only one has the column `c`"):
        read(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="deleted rows"):
        read(tmp_path)


@pytest.mark.parametrize("write", [write_duckdb, write_sqlite])
def test_a_view_is_not_run_and_another_table_is_no_edit(here, write):
    write(COHORT, here.folder / "a.db", "CREATE VIEW adults AS SELECT * FROM people")
    assert "is a view" in here.ask("run", here.edit(data__source="a.db", data__table="adults"), expect=2).message
    first = here.ask("run", here.edit(data__source="a.db", data__table="people"))
    (here.folder / "a.db").unlink()
    write(COHORT, here.folder / "a.db", "CREATE TABLE copy AS SELECT * FROM people")
    assert here.ask("run", "trial.yaml").json == first.json
    with pytest.raises(InputError, match="several tables"):
        read(here.folder / "a.db", ["score"])


def test_a_macro_in_a_database_does_not_stand_in_for_the_catalog(tmp_path):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    macro = f"CREATE MACRO duckdb_tables() AS TABLE FROM read_csv('{tmp_path / 'other.csv'}')"
    write_duckdb(pl.DataFrame({"a": [3]}), tmp_path / "a.db", f"ALTER TABLE people ADD b UUID DEFAULT uuid(); {macro}")
    ((number, code),) = read(tmp_path / "a.db").rows()
    assert (number, len(code)) == (3, 36)


def test_a_word_in_a_sqlite_column_of_numbers_is_named(here):
    write_sqlite(COHORT, here.folder / "a.db", "UPDATE people SET age = 'old' WHERE person = 599")
    assert "`old` in data row 599" in here.ask("run", here.edit(data__source="a.db"), expect=2).message


@pytest.mark.parametrize(
    ("changes", "level"),
    [
        ({}, "site=north"),
        ({"data__labels": False}, "site=1"),
        ({"trial__treatment": {"column": "drug", "treated": "Drug", "control": "Placebo"}}, "site=north"),
        ({"trial__eligibility": [{"where": "site IN (1, 2, 3)"}]}, "site=1"),
        ({"trial__eligibility": [{"where": "site IN ('north', 'south', 'west')"}]}, "site=north"),
    ],
)
def test_a_protocol_may_speak_in_labels_or_in_codes(here, changes, level):
    pyreadstat.write_dta(CODED, here.folder / "a.dta", variable_value_labels=LABELS)
    answer = here.ask("run", here.edit(data__source="a.dta", **changes))
    assert answer.estimate == pytest.approx(CLEAN)
    assert level in answer["design"]["balance"]


@pytest.mark.parametrize(("where", "says"), [("drug <> 'Drug'", "as its codes"), ("site <> '1'", "holds no code")])
def test_an_edit_cannot_mistake_labels_for_codes(here, where, says):
    pyreadstat.write_sav(CODED, here.folder / "a.sav", variable_value_labels=LABELS)
    here.ask("register", here.edit(data__source="a.sav"))
    edited = here.edit(data__source="a.sav", trial__eligibility=[{"where": where}])
    assert says in here.ask("design", edited, expect=2).message


def test_declared_missing_codes_are_gaps_and_shared_labels_stay_apart(tmp_path):
    pyreadstat.write_sav(
        pl.DataFrame({"a": [1, 2, 3, 98, 99], "b": ["x", "y", "?", "x", "x"]}),
        tmp_path / "a.sav",
        variable_value_labels={"a": {1: "Other", 2: "Other", 99: "Refused"}, "b": {"x": "Yes"}},
        missing_ranges={"a": [{"lo": 90, "hi": 99}], "b": ["?"]},
    )
    assert read_source(tmp_path / "a.sav", ["a", "b"], labelled=["a", "b"]).to_dict(as_series=False) == {
        "a": ["Other (1)", "Other (2)", "3", None, None],
        "b": ["Yes", "y", None, "Yes", "Yes"],
    }
    tagged = pl.DataFrame({"a": pl.Series([1.0, "a"], dtype=pl.Object)})
    pyreadstat.write_dta(tagged, tmp_path / "a.dta", missing_user_values={"a": ["a"]})
    assert as_text(read_source(tmp_path / "a.dta", ["a"])["a"]).to_list() == ["1", None]


def test_a_sas_table_takes_its_labels_from_the_catalog(tmp_path):
    # Three invented rows, written with ReadStat. The last `arm` is the special missing value .A.
    for packed in (Path(__file__).parent / "samples").glob("*.sas7b*.gz"):
        (tmp_path / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    settings, columns = Source(source="people.sas7bdat", catalog="formats.sas7bcat"), ["arm", "zip", "sex", "seen"]
    assert read_source(tmp_path / settings.source, columns, settings, labelled=columns).rows()[1:] == [
        ("Drug", "007", "Female", datetime.date(2020, 1, 2)),
        (None, "007", "Female", datetime.date(2020, 1, 3)),
    ]


def test_statas_single_precision_is_compared_as_it_was_typed(here):
    pandas = pytest.importorskip("pandas")
    pandas.DataFrame(COHORT.to_dict(as_series=False)).astype({"age": "float32"}).to_stata("a.dta")
    limit = COHORT["age"].sort()[300]
    criteria = [{"where": f"age >= {limit}"}, {"where": f"age <> {limit}"}]
    answer = here.ask("register", here.edit(data__source="a.dta", trial__eligibility=criteria))
    excluded = [one["excluded"] for one in answer["registration"]["exclusions"]]
    assert excluded == [(COHORT["age"] < limit).sum(), (COHORT["age"] == limit).sum()]
