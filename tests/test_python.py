"""The Python API takes the commands' steps, under the same locks."""

import datetime
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

import prespec
from studies.intake.formats.frames import Frame
from studies.intake.source import read_source
from tests import oracle
from tests.support import cohort

CLEAN = oracle.stacked(cohort(), "score", "difference")[0]


def test_each_step_gives_frames_and_leaves_the_store_free(here):
    study = prespec.Study(here.edit(data__source=None), cohort())
    assert study.check().adjustment_set == ["age", "site", "smoker"]
    registered = study.register()
    assert study.design().balance["column"].to_list() == ["age", "site=north", "site=south", "site=west", "smoker"]
    with duckdb.connect(here.store):  # refused if the study held it, whose configuration differs
        pass
    assert study.rehearse(runs=10).rehearsal["analysis"].unique().to_list() == ["primary"]
    frozen = study.freeze()
    assert frozen.gates["passed"].all() and frozen.results.is_empty()
    done = study.analyze()
    assert done.results["estimate"].to_list() == pytest.approx([CLEAN])
    assert (registered.state, done.state, done.blind) == ("registered", "analyzed", True)
    assert done.log["event"].to_list()[-3:] == ["frozen", "unlocked", "analyzed"]
    for table in ("results", "exclusions", "balance", "gates", "rehearsal", "log"):
        assert getattr(registered, table).schema == getattr(done, table).schema
    assert study.design_table().height == study.export("design.csv") == 600
    assert study.report().exists() and study.bundle().exists()
    assert study.verify(receipt=frozen.files["receipt_file"], recompute=True).state == "analyzed"
    assert {**done.to_dict(), "next": "prespec report trial"} == here.ask("status", "trial").json
    assert prespec.list_studies().rows() == [("trial", "analyzed", 1)]


def test_a_changed_frame_is_an_edit_and_after_the_freeze_needs_an_amendment(here):
    protocol = here.edit()
    prespec.Study(protocol, cohort(seed=1)).register()
    study = prespec.Study(protocol, frame := cohort())
    assert study.design().version == 2
    study.freeze()
    frame[0, "score"] = 0.0
    for step in (study.analyze, study.run, study.design):
        with pytest.raises(prespec.Refusal, match=r"the data frame.*amend"):
            step()
    assert study.amend("A value was corrected.").version == 3
    assert study.run().results["estimate"][0] == pytest.approx(oracle.stacked(frame, "score", "difference")[0])


def test_a_file_does_not_take_the_place_of_the_frame(here):
    prespec.Study(here.write(cohort(seed=1)), cohort()).register()
    assert "was a data frame" in here.ask("design", here.edit(covariates__income="numeric"), expect=3).message
    assert here.ask("run", here.edit()).estimate == pytest.approx(CLEAN)


def test_the_locks_hold(here):
    study = prespec.Study(here.edit(design__adjust={"method": "none"}), cohort())
    with pytest.raises(prespec.Refusal, match="max_smd"):
        study.run()
    assert not study.latest.gates["passed"].all()
    with pytest.raises(prespec.Refusal, match="not frozen"):
        study.analyze()
    here.sql("DELETE FROM ledger WHERE position = 3")
    with pytest.raises(prespec.VerificationError):
        study.verify()


def test_a_custodian_releases_from_python(here):
    prespec.Study(here.edit(), cohort()).register(key="secret.key")
    analyst = prespec.Study("trial")
    analyst.design()
    receipt = analyst.freeze().files["receipt_file"]
    with pytest.raises(prespec.Refusal, match="custodian"):
        analyst.analyze()
    assert prespec.release(receipt, key="secret.key").token is None
    token = prespec.release(receipt, key="secret.key", output="token.json").token
    assert analyst.analyze(release=token).results["estimate"][0] == pytest.approx(CLEAN)


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda: prespec.Study("trial.yaml").register(), "Add `data.source`"),
        (lambda: prespec.Study("trial.yaml", "cohort.csv").register(), "polars or pandas"),
        (lambda: prespec.Study("trial.yaml", cohort().lazy()).register(), "LazyFrame"),
        (lambda: prespec.Study("trial.yaml", cohort().drop("age")).register(), "no column `age`"),
        (lambda: prespec.Study("trial", cohort()), "path of a protocol"),
        (lambda: prespec.Study("trial").run(), "path of a protocol"),
        (lambda: prespec.Study("trial").rehearse(runs=1), "`runs`"),
    ],
)
def test_a_wrong_argument_is_named(here, call, says):
    here.edit(data__source=None)
    with pytest.raises(prespec.InputError, match=says):
        call()
    assert not here.store.exists()


def test_users_text_stays_text_in_a_notebook(here):
    data = cohort().with_columns(pl.col("site").replace({"north": "<script>x</script>"}))
    study = prespec.Study(here.edit(design__gates={"max_smd": 1e-6, "waive": {"max_smd": "<b>why"}}), data)
    assert study._repr_html_() is None
    study.register()
    status = study.design()
    html = study._repr_html_()
    assert "&lt;script&gt;" in html and "WAIVED (&lt;b&gt;why)" in html and "<table>" in html
    assert "<script" not in html and "<b>" not in html
    assert "site=<script>x</script>" in repr(status)


def test_a_pandas_frame_needs_no_pyarrow_and_a_change_in_place_shows(here):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(cohort().to_dict(as_series=False)).set_index("person")
    frame = frame.astype({"site": "category", "smoker": "boolean", "drug": "Int8"}).assign(notes=[[1]] * 600)
    study = prespec.Study(here.edit(), frame)
    assert study.run().results["estimate"][0] == pytest.approx(CLEAN)
    frame.loc[5, "score"] = 0
    with pytest.raises(prespec.Refusal):
        study.analyze()
    odd = {
        "mixed": [1.5, "old", None],
        "count": pandas.array([2**60 + 1, None, 3], "Int64"),
        "seen": pandas.to_datetime(["2020-01-01 00:30+01:00", None, None]),
    }
    assert read_source(Frame(pandas.DataFrame(odd), "odd"), list(odd)).rows()[:2] == [
        ("1.5", 2**60 + 1, datetime.datetime(2019, 12, 31, 23, 30)),
        ("old", None, None),
    ]


def test_importing_and_help_load_no_heavy_library():
    code = "import sys, prespec.cli; print({'numpy', 'polars', 'duckdb', 'pydantic', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_manuals_example_runs(here):
    root = Path(__file__).parent.parent
    shutil.copytree(root / "studies/examples/nhefs", here.folder, dirs_exist_ok=True)
    exec(re.search("(?s)```python\n(.*?)```", (root / "docs/python.md").read_text(encoding="utf-8"))[1], {})
    assert prespec.Study("nhefs", store="mine.duckdb").status().results["estimate"][0] == pytest.approx(3.5, abs=0.05)
    assert (here.folder / "mine.html").exists()
