"""The earlier trends' gate, the report's sections, and the shipped example."""

import polars as pl

from reports.blocks import Figure, Paragraph, Table
from reports.findings import design_sections, result_sections
from studies.record.store import open_store
from studies.study import Study
from tests.panels.support import NEVER, long, panel, score, wide, wide_table


def blocks_of(path, study="trial"):
    """By section, with each figure drawn."""
    with open_store(path, "read") as store:
        version = Study(store, study).current
    sections = [*design_sections(version), *result_sections(version)]
    return {
        one.title: [block.draw() if isinstance(block, Figure) else block for block in one.blocks] for one in sections
    }


def test_trends_that_part_fail_the_gate_only_when_it_is_given(here):
    data = panel(starts=(2004, 2005, NEVER))
    gated = long(design__gates={"min_trend_p": 0.05})
    assert here.run(data, **gated)["design"]["gates"]["min_trend_p"]["passed"]
    parting = data.with_columns(pl.col("score") + pl.col("year") * (pl.col("first") < NEVER))
    assert "moved apart" in here.run(parting, **gated, expect=3).message
    assert "min_trend_p" not in here.run(parting, **long())["design"]["gates"]
    sections = blocks_of(here.store)
    assert sections["Earlier trends"][-1].alarm and sections["The event study of primary"][-1].alarm


def test_a_trend_that_cannot_be_tested_fails_the_gate(here):
    answer = here.run(panel(starts=(2002, NEVER)), **long(design__gates={"min_trend_p": 0.05}), expect=3)
    assert "cannot be computed" in answer.message


def test_the_further_assumption_of_the_ate_is_stated(here):
    answer = here.run(wide_table(), **wide(trial__estimand="ATE"))
    assert "under the other's treatment" in answer["results"]["primary"]["reading"]
    sections = blocks_of(here.store)
    assert "had they been treated, the controls'" in sections["What difference in differences assumes"][0].text
    assert "The event study of primary" not in sections


def test_a_small_arms_means_are_not_stored_and_labels_stay_text(here):
    data = panel(starts=(2004, 2004, 2004, *[NEVER] * 147))
    answer = here.run(data, **long(covariates={}, trial__outcomes=score(label="<script>")))
    assert list(answer["design"]["panel"]["trends"][0]["means"]) == ["control"]
    drawn = "".join(block for blocks in blocks_of(here.store).values() for block in blocks if isinstance(block, str))
    assert "&lt;script&gt;" in drawn and "<script>" not in drawn


def test_the_example_covers_its_true_effect(here):
    result = here.ask("demo", "staggered")["results"]["primary"]
    assert result["lower"] < -22.9 < result["upper"]
    sections = blocks_of(next(here.folder.rglob("*.duckdb")), "staggered")
    said = " ".join(block.text for blocks in sections.values() for block in blocks if isinstance(block, Paragraph))
    assert "`review <- habit -> prescriptions`" in said and "from 2018 on were sealed" in said
    cohorts = next(block for block in sections["The cohorts"] if isinstance(block, Table))
    assert sum(row[1] for row in cohorts.rows) == 400
