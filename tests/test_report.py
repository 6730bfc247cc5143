"""What the report says, what it exports, and how a browser sets it."""

import csv
import gzip
import html
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import get_args
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from designer.adjustment import AnyAdjustment
from designer.diagnostics.histograms import pooled
from designer.propensity import AnyPropensity
from designer.trimming import AnyTrimming
from prespec.workflow import histories_in
from reports import findings
from reports.blocks import Figure, Paragraph, Section, Table
from reports.exhibits import exhibit_files
from reports.figures.canvas import Canvas
from reports.page import render_report
from tests.support import cohort
from tests.test_outputs import HOSTILE, tags_of

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OUTCOMES = [{"column": "score", "type": "continuous"}, {"column": "event", "type": "binary"}]
ANALYSES = [
    {"name": "primary", "estimator": "difference"},
    {"name": "risk", "estimator": "difference", "outcome": "event"},
]


def history_of(here):
    return histories_in(here.store)["trial"]


def words_of(page):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", "", page.replace("</t", " </t"), flags=re.DOTALL))


def exported(files, part):
    (content,) = [content for name, content in files.items() if part in name and name.endswith(".csv")]
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def with_results(history, change):
    analyzed = history.current.analyzed
    results = {name: change(result) for name, result in analyzed.event.results.items()}
    history.current.analyzed = replace(analyzed, event=analyzed.event.model_copy(update={"results": results}))
    return history


def test_the_exported_tables_agree_with_the_data(here):
    data = cohort()
    answer = here.run(data, trial__outcomes=OUTCOMES, analyses=ANALYSES)
    files, treated = exhibit_files(history_of(here)), data.filter(drug=1)
    rows = {row["Characteristic"]: row["Before adjustment: Treated"] for row in exported(files, "table-1-baseline")}
    assert list(rows) == ["Units", "age", "smoker", "site=north", "site=south", "site=west"]
    assert rows["age"] == f"{treated['age'].mean():.1f} ({treated['age'].std():.1f})"
    assert rows["smoker"] == f"{treated['smoker'].sum()} ({treated['smoker'].mean():.1%})"
    risk = exported(files, "effect-estimates")[1]
    assert risk["Measure"] == "Risk difference, percentage points"
    assert float(risk["Estimate"]) == pytest.approx(100 * answer["results"]["risk"]["estimate"], abs=0.05)
    assert exported(files, "outcomes-by-arm")[2]["Events"] == str(treated["event"].sum())
    figures = [name.removesuffix(".svg") for name in files if name.endswith(".svg")]
    assert len(figures) == 7 and all(files[f"{name}.pdf"].startswith(b"%PDF") for name in figures)
    assert all(ElementTree.fromstring(files[f"{name}.svg"])[0].text for name in figures)  # the text alternative


def test_the_methods_cite_what_was_run_in_order(here):
    candidates = [{"adjust": {"method": "none"}}, {"adjust": {"method": "cbps"}, "trim": {"rule": "crump"}}]
    here.run(design__search=candidates)
    text, references = exhibit_files(history_of(here))["methods.txt"].decode().split("References")
    sources = dict(re.findall(r"(?m)^(\d+)\. (\w+)", references))
    cited = [number for group in re.findall(r"\[([\d,]+)\]", text) for number in group.split(",")]
    assert list(dict.fromkeys(cited)) == list(sources)
    assert {"Rosenbaum", "Crump", "Imai"} < set(sources.values()) and "Hainmueller" not in references
    assert "Of 2 candidate designs" in text and "`" not in text


def test_every_design_method_has_a_source():
    kinds = [kind for union in (AnyAdjustment, AnyPropensity, AnyTrimming) for kind in get_args(union)]
    assert {kind.__name__ for kind in kinds if not kind.references} == {
        "Unadjusted",
        "Known",
        "NoTrimming",
        "FixedBounds",
    }


def test_the_checklist_follows_what_the_authors_write_even_after_the_unlock(here):
    here.run()
    assert "yet to write 14 of the 14" in render_report(history_of(here))
    manuscript = {"funding": "None.", "limitations": "One.\n\nTwo.", "target_trial": {"assignment": "By a coin."}}
    here.ask("amend", here.edit(manuscript=manuscript), "--reason", "Writing up")
    page = render_report(history_of(here))
    assert "yet to write 12 of the 14" in page and ">Two.</p>" in page and "By a coin." in page
    assert "Love plot" in page and "text alone" in page and 'class="alert"' not in page


def test_a_post_hoc_design_stands_beside_the_first_and_is_marked_in_every_export(here):
    here.run()
    here.ask("amend", here.edit(design__adjust={"method": "stratification"}), "--reason", "Curiosity")
    here.ask("run", "trial.yaml")
    files, (top, body) = exhibit_files(history_of(here)), render_report(history_of(here)).split("</header>")
    assert top.index("1 post hoc result") < top.index("<h1>")
    assert "The design of version 1" in body and "The post hoc design of version 2" in body
    for part in ("baseline", "effect-estimates", "forest-plot.*pdf", "love-plot.*pdf"):
        assert ["post-hoc" in name for name in files if re.search(rf"-\d+-{part}", name)] == [False, True]
    assert "subclassification" in files["methods.txt"].decode()


def test_other_methods_results_and_sections_are_set_and_exported(here, monkeypatch):
    here.run(trial__outcomes=OUTCOMES, analyses=ANALYSES)

    def unusual(result):
        arms = [arm.model_copy(update={"mean": None}) for arm in result.arms]
        if result.outcome == "score":
            return result.model_copy(update={"arms": arms, "measure": "hazard_ratio"})
        return result.model_copy(update={"arms": [], **dict.fromkeys(["se", "lower", "upper", "p_value"])})

    for hook in ("design", "result", "sensitivity"):
        blocks = [Table(f"Own {hook}.", ["A", "n"], [["a", 1234]]), Figure(f"Drawn {hook}.", Canvas(9, "x").svg)]
        section = Section(f"Part {hook}", [Paragraph("Mind `this`.", alarm=True), *blocks])
        monkeypatch.setattr(findings, f"{hook}_sections", lambda _, section=section: iter([section]))
    history = with_results(history_of(here), unusual)
    page, files = render_report(history), exhibit_files(history)
    order = ["The design<", "Part design", "The estimates<", "Part result", "Sensitivity<", "Part sensitivity"]
    assert re.findall("|".join(order), page.split("<main>")[1]) == order
    assert "(no interval)" in page and "<td>1,234</td>" in page
    hazard, bare = exported(files, "effect-estimates")
    assert (hazard["Measure"], bare["95% CI"], "Treated" in bare) == ("Hazard ratio", "", False) and bare["Estimate"]
    assert exported(files, "own-result") == [{"A": "a", "n": "1234"}]
    assert any(name.endswith("drawn-sensitivity.pdf") for name in files)


def test_users_text_stays_text_in_every_export(here):
    data = cohort().with_columns(pl.col("site").replace({"west": HOSTILE, "north": "север"}))
    here.run(
        data.rename({"age": "=1+`1`", "site": "../site"}),
        covariates={"=1+`1`": "numeric", "../site": "categorical"},
        design__subgroups=["../site"],
        trial__strategies={"treated": "@" + HOSTILE, "control": "\u202e年齢"},
        manuscript={"authors": HOSTILE, "background": HOSTILE},
    )
    files, page = exhibit_files(history_of(here)), render_report(history_of(here))
    assert all(re.fullmatch(r"[a-z0-9-]+\.(csv|svg|pdf|txt)", name) for name in files)
    assert "script" not in [tag for tag, _ in tags_of(page)] and not re.search("[\x1b\u202e]", page)
    assert exported(files, "table-1-")[1]["Characteristic"] == "'=1+`1`"
    for name, content in files.items():
        if name.endswith(".csv"):
            cells = [cell for row in csv.reader(io.StringIO(content.decode("utf-8-sig"))) for cell in row]
            assert not [cell for cell in cells if cell.startswith(("=", "@"))]
        elif name.endswith(".svg"):
            assert not [one for one in ElementTree.fromstring(content).iter() if one.tag.endswith("script")]
    if shutil.which("pdftotext"):
        (love,) = [content for name, content in files.items() if re.search("love.*pdf", name)]
        text = subprocess.run(["pdftotext", "-", "-"], input=love, capture_output=True, check=True).stdout.decode()
        assert "север" in text and "=1+`1`" in text


@pytest.mark.parametrize("seed", range(3))
def test_pooled_bars_keep_the_total_and_none_stands_for_a_few(seed):
    random = np.random.default_rng(seed)
    for _ in range(300):
        units = random.poisson(random.exponential(random.choice([0.5, 3, 20]), random.integers(1, 25))).tolist()
        bars = pooled(units, units, 5)
        assert sum(bars) == pytest.approx(sum(units) if sum(units) >= 5 else 0)
        assert all(bar * bars.count(bar) > 4.999 for bar in bars if bar)
    assert pooled([1, 0, 0, 0, 300, 40], [1, 0, 0, 0, 300, 40], 5) == [0, 0, 0, 0, 301, 40]


def test_no_units_extreme_value_is_drawn_or_stored(here):
    data = cohort().with_columns(income=pl.when(pl.col("person") == 1).then(987654).otherwise("income"))
    here.run(data, covariates={"age": "numeric", "income": "numeric"}, design__gates={"max_smd": 1})
    summary = history_of(here).current.designed.event.summary
    income = summary.distributions["income"]
    assert income.low + income.width * len(income.before[0]) <= 100
    for bars in (income.before, income.after, summary.weights.before):
        assert [sum(own) for own in bars] == pytest.approx([arm.kept for arm in summary.arms], abs=0.05)
    assert not re.search("987,?654", render_report(history_of(here)))


def test_hundreds_of_rows_stay_legible_and_are_all_exported(here):
    random = np.random.default_rng(0)
    columns = {f"x{index}": random.normal(size=600).round(2) for index in range(300)}
    data = cohort().with_columns(**columns)
    here.run(data, covariates=dict.fromkeys(columns, "numeric"), design__strategy="randomized")
    files = exhibit_files(history_of(here))
    assert (len(exported(files, "table-1-")), len(exported(files, "all-baseline"))) == (41, 301)
    assert (here.folder / "trial.html").stat().st_size < 500_000


def test_a_released_store_has_its_report_masked_or_not(here):
    here.store.write_bytes(
        gzip.decompress((Path(__file__).parent / "released_stores/format-1/store.duckdb.gz").read_bytes())
    )
    for history in histories_in(here.store).values():
        assert "Baseline characteristics" in render_report(history)
        assert "Small counts are masked" in render_report(history, 11)


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_in_a_browser_it_asks_for_nothing_and_fits_a_phone(here):
    long = "a_name_that_is_much_too_long_for_one_line_" * 2
    here.run(cohort().rename({"age": long}), title=long, covariates={long: "numeric", "site": "categorical"})
    # The report forbids scripts, so a page around it takes the measures, from a frame as wide as a phone.
    report = (here.folder / "trial.html").read_text(encoding="utf-8")
    opened = re.sub("<meta http-equiv[^>]*>", "", report).replace("<details", "<details open")
    probe = """const inner = this.contentWindow, root = inner.document.documentElement;
        document.title = JSON.stringify({
          width: root.clientWidth, content: root.scrollWidth,
          requests: inner.performance.getEntriesByType('resource').length,
          smallest: Math.min(...[...root.querySelectorAll('svg')].filter(one => one.clientWidth)
            .map(one => one.clientWidth / one.viewBox.baseVal.width))})"""
    frame = f'<iframe width="360" height="640" srcdoc="{html.escape(opened)}" onload="{html.escape(probe)}"></iframe>'
    (page := here.folder / "frame.html").write_text(f'<!doctype html><meta charset="utf-8">{frame}', encoding="utf-8")
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={here.folder}/p"]
    done = subprocess.run([CHROMIUM, *flags, "--dump-dom", page.as_uri()], capture_output=True, check=True, timeout=200)
    measured = json.loads(re.search(rb"<title>(\{.*?\})</title>", done.stdout)[1])
    assert (measured["width"], measured["content"], measured["requests"]) == (360, 360, 0)
    assert measured["smallest"] > 0.7
