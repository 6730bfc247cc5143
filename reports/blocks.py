"""What a part of the report is made of. The page, the terminal and the exported files all show these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

Cell = str | int
"""An int is a count of units, which a report may have to mask. Any other number is formatted first."""


class Alarm(str):
    """A cell that a reader must not miss."""


class Name(str):
    """A cell that is shown letter for letter, backticks too."""


@dataclass(frozen=True)
class Paragraph:
    """Plain text, in which backticks mark code."""

    text: str
    alarm: bool = False  # a finding that a reader must not miss


class Note(Paragraph):
    """Set in small type."""


class Background(Paragraph):
    """Explains a method, and says nothing of what it found. The terminal leaves it out."""


class Reference(Paragraph):
    """An entry in a list of sources, with its number."""


@dataclass(frozen=True)
class Verbatim(Paragraph):
    """Its lines and spaces are kept."""

    folded_under: str = ""
    mathml: Markup | None = None  # shown above it
    on_paper: bool = True


@dataclass(frozen=True)
class Table:
    caption: str  # the first sentence is its title
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1  # how many columns on the left hold words, and not numbers
    note: str = ""
    groups: Sequence[tuple[str, int]] = ()  # headings above the headings, each with how many columns it spans
    supplementary: bool = False
    rests_on: Sequence[float] = ()  # counts that its shares and means give away; a mask that hides one leaves it out
    is_finding: bool = False  # no sentence sums it up, so the terminal shows it with the results

    @property
    def full_headings(self) -> list[str]:
        """Each with its group's, for where there is one line of headings."""
        groups = [group for group, span in self.groups for _ in range(span)] or [""] * len(self.headings)
        return [f"{group}: {one}" if group else one for group, one in zip(groups, self.headings, strict=True)]


@dataclass(frozen=True)
class Figure:
    caption: str
    draw: Callable[[], Markup]  # to SVG; the terminal never calls it
    draw_narrow: Callable[[], Markup] | None = None  # for a phone, where the full figure would have to scroll
    supplementary: bool = False
    shows_no_counts: bool = False  # no small count can be read from it; other figures are left out under a mask
    rests_on: Sequence[float] = ()  # as for a table


Block = Paragraph | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    analyses: Sequence[str] = ()  # those that it reports on, if not all


def split(share: float, of: float) -> tuple[float, float]:
    """The two counts that a share gives away."""
    return share * of, (1 - share) * of
