"""Every shipped example's report, masked and not, and the faults that each method's sections could bring."""

import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import prespec
from analyzer.results import Result
from prespec.workflow import histories_in
from reports.blocks import Figure, Table
from reports.document import document
from reports.masking import Mask
from reports.numbers import with_rough_edges
from reports.page import render_report
from reports.sentences import result_sentence
from reports.subject import Subject
from studies.protocol.model import Protocol
from tests.support import PROTOCOL, cohort


def blocks_of(history, below=None):
    chapters = document(Subject.of(history, Mask(below)))
    return [one.block for chapter in chapters for _, placed in chapter.sections for one in placed]


def titles(blocks, kind):
    return " ".join(block.caption for block in blocks if isinstance(block, kind))


@pytest.mark.parametrize("name", prespec.examples())
def test_each_example_renders_masked_and_not(here, name):
    here.ask("demo", name)
    (history,) = histories_in(next(here.folder.glob("*/prespec.duckdb"))).values()
    for below in (None, 11):
        page, blocks = render_report(history, below), blocks_of(history, below)
        for svg in re.findall("<svg.*?</svg>", page, re.S):
            assert ElementTree.fromstring(svg)[0].text and not re.search(r"\bnan\b", svg)
        figures = [block for block in blocks if isinstance(block, Figure)]
        assert all(one.draw_narrow or "graph" in one.caption.lower() for one in figures)
        assert all(block.caption.endswith(".") for block in blocks if isinstance(block, Table | Figure))
        assert titles(blocks, Figure).count("causal graph") == 1
        assert ("Love plot" in titles(blocks, Figure)) == (history.current.protocol.design.strategy == "backdoor")


def test_an_instruments_rare_always_takers_are_masked_and_its_risks_are_in_points(here):
    data, random = cohort(800), np.random.default_rng(1)
    offer = random.binomial(1, 0.5, 800)
    drug = offer * random.binomial(1, 0.7, 800)
    drug[np.flatnonzero(offer == 0)[:3]] = 1
    here.run(
        data.with_columns(offer=offer, drug=drug, event=random.binomial(1, 0.2 + 0.4 * drug)),
        trial__estimand="LATE",
        trial__outcomes=[{"column": "event", "type": "binary"}],
        design={"strategy": "instrument", "instruments": ["offer"]},
        analyses=[{"name": "primary", "estimator": "two_stage"}],
    )
    history = histories_in(here.store)["trial"]
    shown, masked = blocks_of(history), blocks_of(history, 11)
    for kind, title in ((Table, "Who the compliers are"), (Figure, "The treatment by the instrument")):
        assert title in titles(shown, kind) and title not in titles(masked, kind)
    assert "The Anderson-Rubin test" in titles(masked, Figure)
    graph = next(block for block in shown if isinstance(block, Figure)).draw()
    assert "offer" in graph and "unmeasured" in graph
    (row,) = next(one for one in shown if isinstance(one, Table) and one.caption.startswith("Anderson")).rows
    lower, upper = map(float, row[3].split(" to "))
    assert 10 < lower < 40 < upper < 70


def test_a_small_subgroup_is_not_drawn_under_a_mask(here):
    data = cohort().with_columns(site=pl.when(pl.col("person") <= 24).then(pl.lit("isle")).otherwise("site"))
    here.run(data, analyses=[{"name": "primary", "estimator": "difference", "subgroups": ["site"]}])
    history = histories_in(here.store)["trial"]
    assert ["subgroups" in titles(blocks_of(history, below), Figure) for below in (None, 20)] == [True, False]


def test_a_risk_by_a_horizon_is_withheld_where_its_events_are_few(here):
    here.run(
        cohort().with_columns(time=1 + pl.col("person") % 9, event=(pl.col("person") % 50 == 0).cast(int)),
        trial__outcomes=[{"column": "time", "type": "time_to_event", "event": "event"}],
        analyses=[{"name": "primary", "estimator": "kaplan_meier", "horizon": 6}],
    )
    for below, ending in ((None, "%"), (11, "*")):
        blocks = blocks_of(histories_in(here.store)["trial"], below)
        (row,) = next(one for one in blocks if isinstance(one, Table) and one.caption == "Effect estimates.").rows
        assert row[3].endswith(ending) and row[4].endswith(ending)


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        ({"estimate": -2.061}, "mean score was an estimated 2.06 lower than under “drug = 0” (no confidence interval)"),
        (
            {"estimate": -0.01, "se": 1, "lower": -1.97, "upper": 1.95, "p_value": 0.99},
            "about the same as under “drug = 0” (95% confidence interval for the difference -2.0 to 1.9,",
        ),
    ],
)
def test_the_answer_without_an_interval_or_a_direction(numbers, words):
    result = Result(estimator="any", estimand="ATE", measure="difference", outcome="score", arms=[], **numbers)
    assert words in result_sentence(result, Protocol.model_validate(PROTOCOL))


def test_a_ranges_edge_is_not_one_units_value():
    found = with_rough_edges("`age` above 71.34 (20 units), `pay` below -1.23457e+06, `n` above 3, `year` below 2015.")
    assert found == "`age` above about 71 (20 units), `pay` below about -1,200,000, `n` above 3, `year` below 2015."
