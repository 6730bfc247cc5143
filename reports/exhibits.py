"""The report's tables, figures and methods section, as files for a manuscript."""

import re

import polars as pl

from reports.blocks import Figure, Name, Paragraph, Table
from reports.captions import split_caption
from reports.document import METHODS, Chapter, document
from reports.figures.canvas import printable
from reports.masking import Mask
from reports.subject import Subject
from studies.record.history import History
from studies.spreadsheets import as_spreadsheet_text

MOST_WORDS_IN_A_NAME = 6
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")


def _plain(text: str) -> str:
    return printable(text if isinstance(text, Name) else re.sub(r"`([^`]+)`", r"\1", text))


def _file_stem(label: str, caption: str) -> str:
    """Of letters, digits and hyphens alone, since a caption can hold a user's text."""
    title = split_caption(caption)[0].lower().replace("\u2019", "").removeprefix("the ")
    words = re.findall("[a-z0-9]{1,20}", re.split("[,:(]", title)[0])[:MOST_WORDS_IN_A_NAME]
    return "-".join([*label.lower().split(), *words, *["post-hoc"] * ("post hoc" in title)])


def _csv(table: Table, mask: Mask) -> bytes:
    headings = table.full_headings
    rows = [
        [
            cell if place < table.labels or isinstance(cell, Name) else _THOUSANDS.sub("", cell)
            for place, cell in enumerate(row)
        ]
        for row in mask.cells(table)
    ]
    # The headings go in as a row, so that they too are kept from running as formulas.
    lines = [[_plain(cell) or None for cell in row] for row in (headings, *rows)]
    frame = pl.DataFrame(lines, {str(place): pl.String for place in range(len(headings))}, orient="row")
    return as_spreadsheet_text(frame).write_csv(include_header=False, include_bom=True).encode()


def _pdf(svg: str) -> bytes:
    from vl_convert import svg_to_pdf

    return svg_to_pdf(svg)


def _as_text(chapter: Chapter) -> str:
    parts = [
        part
        for title, blocks in chapter.sections
        for part in (title, *(one.block.text for one in blocks if isinstance(one.block, Paragraph)))
    ]
    return "\n\n".join(map(_plain, filter(None, parts))) + "\n"


def exhibit_files(history: History, mask_below: int | None = None) -> dict[str, bytes]:
    """By file name: each table as CSV, each figure as SVG and PDF, their captions, and the methods section."""
    subject = Subject.of(history, Mask(mask_below))
    chapters, files = document(subject), dict[str, bytes]()
    captions = [subject.mask.notice] if subject.mask else []
    for one in (one for chapter in chapters for _, blocks in chapter.sections for one in blocks):
        if isinstance(one.block, Table):
            files[f"{_file_stem(one.label, one.block.caption)}.csv"] = _csv(one.block, subject.mask)
            captions.append(f"{one.label}. {one.block.caption} {one.block.note}".strip())
        elif isinstance(one.block, Figure):
            stem, svg = _file_stem(one.label, one.block.caption), str(one.block.draw())
            files |= {f"{stem}.svg": f"{svg}\n".encode(), f"{stem}.pdf": _pdf(svg)}
            captions.append(f"{one.label}. {one.block.caption}")
    files["captions.txt"] = ("\n\n".join(map(_plain, captions)) + "\n").encode()
    files["methods.txt"] = _as_text(next(chapter for chapter in chapters if chapter.title == METHODS)).encode()
    return files
