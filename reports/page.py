"""Sets the report's chapters as one HTML page."""

import re
from functools import cache
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup, escape

from reports.blocks import Alarm, Name, Table
from reports.captions import split_caption
from reports.chapters.first_screen import first_screen
from reports.document import document
from reports.figures.canvas import printable
from reports.masking import Mask
from reports.subject import Subject
from studies.record.history import History

MOST_CELLS = 30_000  # of one table, which keeps the page small
_CODE_OR_APOSTROPHE = re.compile(r"`([^`]+)`|(?<=\w)&#39;(?=s\b)|(?<=\ws)&#39;(?=[ ,.])")
_MINUS = re.compile(r"(?<![\w])-(?=\d)")


def _inline(text: str) -> Markup:
    """Escapes the text, then sets what stands in backticks as code, and curls a possessive's apostrophe."""
    safe = str(escape(text))
    if not isinstance(text, Name) and ("`" in safe or "&#39;" in safe):
        safe = _CODE_OR_APOSTROPHE.sub(lambda found: f"<code>{found[1]}</code>" if found[1] else "\u2019", safe)
    return Markup(f'<span class="bad">{safe}</span>' if isinstance(text, Alarm) else safe)


def _rows(table: Table, mask: Mask) -> Markup:
    """Written here because a template takes many times as long over thousands of cells."""
    # A panel has only words, and on a phone each of its cells stands under its own heading.
    stacked = table.labels >= len(table.headings)
    opening = [f'<td data-heading="{escape(one)}">' if stacked else "<td>" for one in table.headings]

    def cell(place: int, text: str) -> str:
        if place == 0:
            return f'<th scope="row">{_inline(text)}</th>'
        if place >= table.labels and type(text) is str:
            text = _MINUS.sub("\N{MINUS SIGN}", text)
        return f"{opening[min(place, len(opening) - 1)]}{_inline(text)}</td>"

    rows = mask.cells(table)[: MOST_CELLS // len(table.headings)]
    return Markup("".join(f"<tr>{''.join(map(cell, range(len(row)), row))}</tr>\n" for row in rows))


def _read(name: str) -> str:
    return (files("reports") / "templates" / name).read_text(encoding="utf-8")


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, optimized=False)
    environment.filters |= {"inline": _inline, "rows": _rows, "split_caption": split_caption}
    environment.filters["kind"] = lambda block: type(block).__name__.lower()
    return environment.from_string(
        _read("report.html"), {"style": Markup(_read("style.css")), "most_cells": MOST_CELLS}
    )


def render_report(history: History, mask_below: int | None = None) -> str:
    """A design report while the outcomes are sealed, and the full report after."""
    subject = Subject.of(history, Mask(mask_below))
    page = _template().render(
        protocol=subject.latest, mask=subject.mask, top=first_screen(subject), chapters=document(subject)
    )
    return printable(page)
