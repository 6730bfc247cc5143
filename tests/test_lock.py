"""Promises 2 and 3: outcomes open only for a frozen design, and nothing changes quietly."""

import polars as pl
import pytest

from tests.support import cohort

TWO_ANALYSES = [{"name": "primary", "estimator": "difference"}, {"name": "robust", "estimator": "aipw"}]


def all_but_the_ledger(here):
    tables = {name: here.sql(f"FROM {name}") for (name,) in here.sql("SHOW TABLES") if name not in ("ledger", "store")}
    files = {path.name: path.read_bytes() for path in here.folder.iterdir() if path != here.store}
    return tables, files, here.ask("status", "trial")["state"]


def assert_only_logged(here, *command, says):
    before, entries = all_but_the_ledger(here), here.sql("FROM ledger")
    assert says in here.ask(*command, expect=3).message
    assert all_but_the_ledger(here) == before
    *earlier, added = here.sql("FROM ledger")
    assert (earlier, added[2]) == (entries, "refused")


def flags(results):
    return {name: result["prespecified"] for name, result in results.items()}


def test_steps_out_of_order_are_refused(here):
    here.ask("register", here.write())
    assert_only_logged(here, "freeze", "trial", says="no design yet")
    assert_only_logged(here, "analyze", "trial", says="not frozen")
    here.ask("design", "trial")
    assert_only_logged(here, "analyze", "trial.yaml", says="not frozen")


@pytest.mark.parametrize("last_step", ["freeze", "analyze"])
@pytest.mark.parametrize("command", ["run", "design", "register", "analyze"])
def test_a_frozen_study_refuses_an_edited_protocol_or_source(here, last_step, command):
    here.write()
    for step in dict.fromkeys(["register", "design", "freeze", last_step]):
        here.ask(step, "trial.yaml")
    assert_only_logged(here, command, here.edit(analyses=TWO_ANALYSES), says="prespec amend")
    here.write(cohort().with_columns(pl.col("score") + (pl.col("person") == 7)))
    assert_only_logged(here, command, "trial.yaml", says="source file")


def test_a_step_that_is_done_is_not_done_again(here):
    first, entries = here.run(), here.sql("FROM ledger")
    for step in ("register", "design", "freeze", "analyze", "run"):
        assert here.ask(step, "trial.yaml")["results"] == first["results"]
    assert here.sql("FROM ledger") == entries


def test_every_attempt_is_on_record_with_time_user_and_software(here):
    here.run(design__adjust={"method": "none"}, expect=3)
    assert "prespec design" in here.ask("freeze", here.edit(), expect=3).message
    here.ask("design", here.edit(trial__eligibility=[{"where": "age > 200"}]), expect=2)
    assert here.ask("run", here.edit())["version"] == 2
    entries = here.ask("log", "trial")["entries"]
    assert " ".join(entry["event"] for entry in entries) == (
        "protocol registered designed refused refused refused protocol designed frozen unlocked analyzed"
    )
    assert all(entry["user"] and entry["time"].endswith("Z") and "numpy" in entry["software"] for entry in entries)


def test_an_edit_before_the_freeze_gives_what_a_fresh_store_gives(here):
    changes = {"covariates__income": "numeric", "trial__eligibility": [{"where": "age > 40"}]}
    fresh = here.run(**changes)
    for first in ({}, {"data__keep": ["income"]}, {"trial__eligibility": [{"where": "age > 60"}]}):
        store = f"{len(str(first))}.duckdb"
        here.ask("register", here.edit(**first), "--store", store)
        edited = here.ask("run", here.edit(**changes), "--store", store)
        assert (edited["design"], edited["results"]) == (fresh["design"], fresh["results"])


def test_after_the_unlock_the_store_needs_no_key_and_no_source(here):
    first = here.run()
    for name in ("prespec.duckdb.key", "cohort.csv"):
        (here.folder / name).unlink()
    assert here.ask("run", "trial.yaml")["results"] == first["results"]
    here.ask("verify", "trial", "--recompute")


def test_an_amendment_before_the_unlock_is_recorded_and_stays_prespecified(here):
    for step in ("register", "design", "freeze"):
        here.ask(step, here.write())
    assert "says the same" in here.ask("amend", "trial.yaml", "--reason", "none", expect=2).message
    (amendment,) = here.ask("amend", here.edit(analyses=TWO_ANALYSES), "--reason", "A reviewer asked")["amendments"]
    assert (amendment["version"], amendment["sections"], amendment["outcomes_opened"]) == (2, ["analyses"], False)
    assert "+- name: robust" in amendment["diff"]
    assert "prespec amend" in here.ask("design", here.edit(seed=3), expect=3).message
    assert flags(here.ask("run", here.edit(analyses=TWO_ANALYSES))["results"]) == {"primary": True, "robust": True}
    here.ask("verify", "trial", "--receipt", "trial.receipt.json", "--recompute")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"analyses": TWO_ANALYSES}, {"primary": True, "robust": False}),
        ({"analyses": TWO_ANALYSES[::-1]}, {"robust": False, "primary": False}),
        ({"analyses": [{"name": "primary", "estimator": "aipw"}]}, {"primary": False}),
        ({"trial__estimand": "ATT"}, {"primary": False}),
        ({"trial__strategies": {"treated": "No drug", "control": "Drug"}}, {"primary": False}),
        ({"trial__outcomes": [{"column": "event", "type": "binary"}]}, {"primary": False}),
    ],
)
def test_what_changes_after_the_unlock_is_post_hoc_beside_the_original(here, changes, expected):
    original = here.run()
    assert here.ask("amend", here.edit(**changes), "--reason", "We saw the result")["amendments"][0]["outcomes_opened"]
    answer = here.ask("run", "trial.yaml")
    assert flags(answer["results"]) == expected
    assert answer["earlier_results"] == [{"version": 1, "results": original["results"]}]
    terminal, report = here.ask("status", "trial", as_json=False).out, (here.folder / "trial.html").read_text()
    assert "NO: post hoc" in terminal and "Version 1" in terminal
    assert "post hoc</span>" in report and "We saw the result" in report
    assert f"{original.estimate:.2f}" in report.split('class="answer"')[1].split("</p>")[0]
    here.ask("verify", "trial", "--recompute")
