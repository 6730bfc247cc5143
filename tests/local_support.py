"""What the tests of instruments and of cutoffs share."""

import json
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import polars as pl

from reports.blocks import Figure, Paragraph, Table
from reports.findings import design_sections, result_sections
from studies.record.history import read_histories
from studies.record.store import Store


def sections(here, study="trial"):
    """Each section's text and figures, by its title. Every figure must be sound XML."""
    with closing(Store(here.store)) as store:
        store.open(read_only=True)
        version = read_histories(store.chain)[study].current
    shown = {}
    for section in (*design_sections(version), *result_sections(version)):
        parts = []
        for block in section.blocks:
            match block:
                case Paragraph():
                    parts.append("ALARM " * block.alarm + block.text)
                case Table():
                    assert {len(row) for row in block.rows} == {len(block.headings)}
                    parts.append(str(block))
                case Figure():
                    parts.append(str(block.draw()))
                    assert ElementTree.fromstring(parts[-1]).tag.endswith("svg") and "nan" not in parts[-1].split('"')
        shown[section.title] = "\n".join(parts)
    return shown


def said(here):
    return " ".join(here.ask("status", "trial", as_json=False).out.split())


def strict_json(text):
    def refuse(constant):
        raise AssertionError(constant)

    return json.loads(text, parse_constant=refuse)


def assert_blind(here, data, seed, **changes):
    """Other outcomes, and another order of the rows, leave the design and its sections the same."""
    random, views = np.random.default_rng(seed), []
    changes["trial__outcomes"] = [{"column": "score", "type": "continuous", "missing": "exclude"}]
    wild = np.where(random.random(data.height) < 0.3, np.nan, 1e6 * random.standard_cauchy(data.height))
    for other in (data, data.with_columns(score=pl.Series(wild, nan_to_null=True)), data.sort("score")):
        for old in here.folder.glob("prespec.duckdb*"):
            old.unlink()
        here.ask("register", here.write(other, **changes))
        views.append((here.ask("design", "trial")["design"], sections(here)))
    assert views[0] == views[1] == views[2]
    assert len(views[0][1]) > 1


def assert_rehearses(here, analyses):
    """The truth is met, and the intervals cover it."""
    rows = here.ask("rehearse", "trial", "--runs", 40)["rehearsal"]["rows"]
    assert len(rows) == 3 * analyses and not any(row["failed"] for row in rows)
    assert np.mean([row["coverage"] for row in rows]) > 0.88
    return rows
