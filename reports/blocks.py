"""What a part of the report is made of. The page, the terminal and the exported files all show these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

Cell = str | int
"""An int is a count of units, which a report may have to mask. Any other number is formatted first."""


@dataclass(frozen=True)
class Paragraph:
    """Plain text, in which backticks mark code."""

    text: str
    alarm: bool = False  # a finding that a reader must not miss


@dataclass(frozen=True)
class Table:
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1  # how many columns on the left hold words, and not numbers


@dataclass(frozen=True)
class Figure:
    caption: str
    draw: Callable[[], Markup]  # to SVG; the terminal never calls it


Block = Paragraph | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
