"""Small counts are hidden, and cannot be worked out from the rest."""

import re

import polars as pl
import pytest

from prespec_core.errors import InputError
from reports.blocks import Figure, Paragraph, Section, Table
from reports.exhibits import exhibit_files
from reports.masking import Mask
from reports.page import render_report
from tests.support import cohort
from tests.test_report import ANALYSES, OUTCOMES, exported, history_of, words_of


@pytest.mark.parametrize("below", [3, 5, 6, 8, 11, 12, 20])
def test_a_total_less_a_part_does_not_give_the_hidden_count(below):
    mask, possible = Mask(below), {}
    for part in range(100, 200):
        for small in range(1, below):
            possible.setdefault((mask.count(part + small), mask.count(part)), set()).add(small)
    away_from_the_edges = [found for (_, part), found in possible.items() if 120 <= int(part) <= 180]
    assert min(map(len, away_from_the_edges)) >= below - 2
    assert [mask.count(units) for units in (0, 1, below - 1)] == ["0", f"<{below}", f"<{below}"]
    assert int(mask.count(below)) >= below


def test_a_limit_that_hides_nothing_is_refused():
    with pytest.raises(InputError, match="3 or more"):
        Mask(2)


@pytest.mark.parametrize(
    ("said", "masked"),
    [
        ("the 1,626 of 1,629 eligible treated units", "the 1,630 of 1,630 eligible treated units"),
        (
            "1 control scored below. 23 treated units did not.",
            "Fewer than 11 control scored below. 20 treated units did not.",
        ),
        (
            "It raised 17 weights to 1.08, and lowered 3 to 9.",
            "It raised 20 weights to 1.08, and lowered fewer than 11 to 9.",
        ),
        ("only the treated have `3 units` (4 units)", "only the treated have `3 units` (fewer than 11 units)"),
        (
            "“7 units daily” made it 12 units higher, or 2.5 units",
            "“7 units daily” made it 12 units higher, or 2.5 units",
        ),
    ],
)
def test_counts_in_recorded_sentences(said, masked):
    assert Mask(11).prose(said) == masked and Mask().prose(said) == said


def test_another_methods_section_is_masked_without_its_help():
    table = Table("Events.", ["Arm", "Events", "Risk"], [["a", 3, "1.2%"], ["b", 47, "9.9%"]])
    blocks = [
        Paragraph("It has 3 events."),
        table,
        Figure("A curve.", str),
        Figure("Effects.", str, shows_no_counts=True),
    ]
    paragraph, table, curve, effects = Mask(11).section(Section("", blocks)).blocks
    assert paragraph.text == "It has fewer than 11 events."
    assert Mask(11).cells(table) == [["a", "<11", "*"], ["b", "50", "9.9%"]]
    assert "left out" in curve.text and isinstance(effects, Figure)


def test_a_masked_report_holds_no_exact_count(here):
    person = pl.col("person")
    data = cohort(1237).with_columns(
        site=pl.when(person % 150 == 7).then(pl.lit("island")).otherwise("site"),
        coded=1 + (person % 140 == 3),
        age=pl.when(person.is_between(20, 22)).then(None).otherwise("age"),
        event=(person % 100 == 9).cast(int),
    )
    changes = {
        "trial__eligibility": [{"where": "person > 4"}],
        "covariates": {"age": "numeric", "coded": "numeric", "site": "categorical"},
        "design": {"missing": "exclude", "trim": {"rule": "common_support"}, "subgroups": ["site"]},
        "trial__outcomes": OUTCOMES,
        "analyses": ANALYSES,
    }
    here.run(data, **changes, design__gates={"max_dropped": 0}, expect=3)
    design = here.ask("run", here.edit(**changes, design__gates={"max_dropped": 0, "waive": {"max_dropped": "Few"}}))[
        "design"
    ]
    history = history_of(here)
    files, plain = exhibit_files(history, 11), words_of(render_report(history))
    masked = words_of(render_report(history, 11)) + "".join(
        one.decode() for name, one in files.items() if name[-3:] in ("csv", "txt")
    )
    arms = [arm[key] for arm in design["arms"] for key in ("eligible", "kept")]
    exact = [number for number in (1237, 1233, design["treated"] + design["control"], *arms) if number % 10]

    def shown(text):
        return [number for number in exact if re.search(rf"(?<![\w.:-])({number}|{number:,})(?![\w:])", text)]

    assert shown(plain) == exact and shown(masked) == []
    assert f"{design['population_dropped']:.3g}" in plain and f"{design['population_dropped']:.3g}" not in masked
    assert "<11 did not meet" in masked and '"excluded"' not in masked

    rows = {row.pop("Characteristic"): row for row in exported(files, "table-1-")}
    assert rows["site=island"]["Before adjustment: Control"] == "<11"
    withheld = [name for name, row in rows.items() if row["Before adjustment: SMD"] == "*"]
    assert withheld[:2] == ["coded", "site=island"] and len(withheld) == 3  # and one more level, since shares sum to 1
    assert not [name for name in withheld for file in files if "love" in file and name.encode() in files[file]]
    events = exported(files, "outcomes-by-arm")[2]
    assert (events["Events"], events["Mean or risk"]) == ("<11", "*")
    assert exported(files, "effect-estimates")[1]["Control"] == "*"
