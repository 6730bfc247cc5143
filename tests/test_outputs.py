"""The report, the terminal, exports and the bundle."""

import json
import re
import subprocess
import sys
import zipfile
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest

from reports.numbers import significant
from studies.record.digests import digest_of
from tests.support import cohort

HOSTILE = "</svg><script>alert(1)</script> [bold]{{7*7}}\x1b[2J"


def tags_of(page):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    return tags


def test_the_demo_finds_what_hernan_and_robins_found(here):
    answer = here.ask("demo")
    assert (answer["design"]["eligible"], round(answer.estimate, 1)) == (1629, 3.5)
    primary = answer["results"]["primary"]
    assert sum(arm["missing"] for arm in primary["arms"]) == 63
    page = Path(answer["report"]).read_text()
    assert "mean weight gain was an estimated 3.50 kg higher" in page
    for part in (
        "The target trial",
        "The causal graph",
        "The flow of units",
        "Overlap",
        "Love plot",
        "The estimates",
        "The ledger",
    ):
        assert part in page
    assert "&lt;code" not in page
    tags = tags_of(page)
    assert not [tag for tag, attributes in tags if tag in ("script", "link") or "src" in attributes]
    places = {f"#{attributes['id']}" for _, attributes in tags if "id" in attributes}
    assert {attributes["href"] for _, attributes in tags if "href" in attributes} == places
    assert here.ask("demo")["report"] != answer["report"]


def test_until_the_unlock_it_is_a_design_report_and_each_step_names_the_next(here):
    here.write()
    for step, following in (("register", "design"), ("design", "freeze"), ("freeze", "analyze")):
        assert f"Next: prespec {following} trial.yaml" in here.ask(step, "trial.yaml", as_json=False).out
        page = Path(here.ask("report", "trial")["report"]).read_text()
        assert "Design report" in page and "The estimates</h2>" not in page
    assert here.ask("status")["studies"] == [
        {"study": "trial", "state": "frozen", "version": 1, "next": "prespec analyze trial"}
    ]


@pytest.mark.parametrize(
    ("analysis", "sign", "says"),
    [
        ({}, -1, r"mean score was an estimated 2\.\d\d lower .* interval 1\.\d\d to 2\.\d\d\)"),
        ({"outcome": "event"}, 1, r"the risk of event was an estimated \d+\.\d percentage points higher"),
        ({"outcome": "event", "measure": "odds_ratio"}, 1, r"the odds of event were an estimated \d\.\d\d times"),
    ],
)
def test_the_result_in_a_plain_sentence(here, analysis, sign, says):
    outcomes = [{"column": "score", "type": "continuous"}, {"column": "event", "type": "binary"}]
    data = cohort().with_columns(pl.col("score") * sign)
    here.run(data, trial__outcomes=outcomes, analyses=[{"name": "primary", "estimator": "difference", **analysis}])
    assert re.search(says, here.ask("status", "trial", as_json=False).out)


def test_numbers_keep_their_digits_at_any_size():
    assert [significant(value) for value in (0, -0.00012345, 12345.6, 1e-9)] == ["0", "-0.000123", "12,346", "1.00e-09"]


def test_users_text_stays_text(here):
    data = cohort().with_columns(pl.col("site").replace({"west": HOSTILE}), person="=1+" + pl.col("person").cast(str))
    here.run(
        data.rename({"age": HOSTILE}),
        title=HOSTILE,
        covariates={HOSTILE: "numeric", "site": "categorical"},
        trial__strategies={"treated": HOSTILE, "control": "`<b>`"},
        trial__outcomes=[{"column": "score", "type": "continuous", "label": HOSTILE, "unit": HOSTILE}],
        design__gates={"max_smd": 1e-9, "waive": {"max_smd": HOSTILE}},
        analyses=[{"name": "@" + HOSTILE, "estimator": "difference"}],
    )
    assert "script" not in [tag for tag, _ in tags_of((here.folder / "trial.html").read_text())]
    terminal = here.ask("status", "trial", as_json=False).out + here.ask("log", "trial", as_json=False).out
    assert "\x1b" not in terminal and "[bold]{{7*7}}" in terminal
    here.ask("export", "trial", "-o", "design.csv")
    assert pl.read_csv("design.csv")["id"][0] == "'=1+1"
    assert ",'@" in zipfile.ZipFile(here.ask("bundle", "trial")["bundle"]).read("results.csv").decode()


@pytest.mark.parametrize(
    ("command", "name"), [("export", "cohort.csv"), ("report", "prespec.duckdb"), ("freeze", "trial.yaml")]
)
def test_an_output_replaces_only_its_own_kind(here, command, name):
    here.run()
    assert "left as it is" in here.ask(command, "trial", "-o", name, expect=2).message
    assert "cannot be written" in here.ask(command, "trial", "-o", f"nowhere/{name}", expect=2).message
    for _ in range(2):
        here.ask(command, "trial", "-o", "mine.parquet")


def test_a_bundle_holds_the_record_and_no_rows_unless_asked(here):
    here.run(cohort().with_columns(person="P" + pl.col("person").cast(str).str.zfill(6)))
    here.ask("run", here.write(cohort(seed=1), "b.yaml", study="b", title="Private", data__source="b.csv"))
    here.ask("amend", here.edit(trial__estimand="ATT"), "--reason", "Curiosity")
    here.ask("run", "trial.yaml")
    with zipfile.ZipFile(here.ask("bundle", "trial")["bundle"]) as bundle:
        files = {name: bundle.read(name).decode() for name in bundle.namelist()}
    assert {"report.html", "study.json", "protocols/version-1.yaml", "receipts/version-2.json"} < set(files)
    assert not re.search("P0000|Private", "".join(files.values()))
    assert pl.read_csv(files["results.csv"].encode())["prespecified"].to_list() == [True, False]
    for row in json.loads(files["ledger.json"]):
        keys = ("position", "study", "event", "time", "user", "software", "body_digest", "previous")
        assert digest_of([row[key] for key in keys]) == row["hash"]
    with zipfile.ZipFile(here.ask("bundle", "trial", "--with-rows")["bundle"]) as bundle:
        assert pl.read_csv(bundle.read("units.csv"))["outcome.score"].equals(cohort()["score"])


def test_every_failure_still_prints_one_json_object(here):
    assert "no store" in here.ask("log", "trial", expect=2)["error"]
    assert here.ask("status")["studies"] == []
    here.run()
    assert "Did you mean `trial`?" in here.ask("log", "trail", expect=2)["error"]
    wrong = subprocess.run([sys.executable, "-m", "prespec", "run", "--json"], capture_output=True, check=False)
    assert (wrong.returncode, json.loads(wrong.stdout)["exit_status"]) == (2, 2)
