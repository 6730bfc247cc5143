"""Hides small counts. The others are rounded, so that no subtraction or percentage gives a hidden one back."""

import math
import re
from dataclasses import dataclass, replace

from designer.diagnostics.overlap import FEWEST_DESCRIBED
from prespec_core.errors import InputError
from reports.blocks import Block, Cell, Figure, Note, Paragraph, Section, Table, split
from reports.captions import split_caption

WITHHELD = "*"
LOWEST_LIMIT = 3  # "fewer than 2" would say 1
_SLACK = 1e-6  # a count that comes from a share is not quite whole

_NUMBER = r"(?<![\w.,=-])\d+(?:,\d{3})*(?![.,]?\d)"
_COUNTED = (
    r"(?:(?:eligible|treated|kept|matched|propensity) )*"
    r"(?:units?|controls?|treated|scores?|weights?|events?|clusters?|pairs?|sets?|rows?)\b(?! (?:higher|lower))"
)
_COUNT_IN_PROSE = re.compile(
    rf"`[^`]*`|“[^”]*”|({_NUMBER}(?=(?: of (?:the )?[\d,]+)? {_COUNTED})|(?<=lowered ){_NUMBER})"
)


@dataclass(frozen=True)
class Mask:
    below: int | None = None

    def __post_init__(self) -> None:
        if self.below is not None and self.below < LOWEST_LIMIT:
            raise InputError(f"Masking counts below {self.below} would hide nothing. Give {LOWEST_LIMIT} or more.")

    def __bool__(self) -> bool:
        return self.below is not None

    @property
    def step(self) -> int:
        """Wide enough that a difference of two rounded counts spans all the hidden ones."""
        return 5 * math.ceil((self.below - 1) / 5) if self.below else 1

    @property
    def fewest(self) -> int:
        """The fewest units that a mean or a bar may describe, with or without a mask."""
        return max(self.below or 0, FEWEST_DESCRIBED)

    @property
    def notice(self) -> str:
        if not self.below:
            return ""
        floor = f" (never below {self.below})" if self.step < self.below else ""
        return (
            f"Counts from 1 to {self.below - 1} are shown as <{self.below}. Larger ones are rounded to a multiple of "
            f"{self.step}{floor}, so they may not add up. A count's percentage comes from the rounded counts, and "
            f"{WITHHELD} marks a value that could give a small count away."
        )

    def hides(self, units: float) -> bool:
        return self.below is not None and _SLACK < units < self.below - _SLACK

    def hides_share(self, share: float, of: int) -> bool:
        return any(map(self.hides, split(share, of)))

    def rounded(self, units: float) -> int:
        if not self.below or units < _SLACK:
            return round(units)
        return max(self.below, self.step * math.floor(round(units) / self.step + 0.5))

    def count(self, units: float) -> str:
        return f"<{self.below}" if self.hides(units) else f"{self.rounded(units):,}"

    def in_words(self, units: float) -> str:
        return f"fewer than {self.below}" if self.hides(units) else self.count(units)

    def percent(self, share: float, of: int, decimals: int = 1) -> str:
        """Of a count. Under a mask it is worked out from the rounded counts."""
        if self.hides_share(share, of):
            return WITHHELD
        return f"{self.rounded(share * of) / self.rounded(of):.0%}" if self and of else f"{share:z.{decimals}%}"

    @property
    def decimals(self) -> int:
        """Of a standardised difference. With three, a few of them give the counts that they came from."""
        return 2 if self else 3

    def prose(self, text: str) -> str:
        """For a recorded sentence, in which a count stands before what it counts: '3 treated units'."""

        def masked(found: re.Match[str]) -> str:
            if not found[1]:
                return found[0]
            words = self.in_words(int(found[1].replace(",", "")))
            return words.capitalize() if text[: found.start()][-2:] in ("", ". ") else words

        return _COUNT_IN_PROSE.sub(masked, text) if self else text

    def cells(self, table: Table) -> list[list[str]]:
        """Beside a hidden count, the row's other numbers are withheld, since they may be worked out from it."""

        def row_of(cells: list[Cell]) -> list[str]:
            shown = [cell if isinstance(cell, str) else self.count(cell) for cell in cells]
            if self and any(self.hides(cell) for cell in cells if not isinstance(cell, str)):
                for place in range(table.labels, len(cells)):
                    if isinstance(cells[place], str) and cells[place]:
                        shown[place] = WITHHELD
            return shown

        return [row_of(list(row)) for row in table.rows]

    def section(self, section: Section) -> Section:
        """For a section that was written without a thought of the mask."""

        def masked(block: Block) -> Block:
            if isinstance(block, Paragraph):
                return replace(block, text=self.prose(block.text))
            if any(map(self.hides, block.rests_on)) or (isinstance(block, Figure) and not block.shows_no_counts):
                kind, title = type(block).__name__.lower(), self.prose(split_caption(block.caption)[0])
                return Note(f"A {kind} is left out, since small counts might be read from it: {title}")
            if isinstance(block, Table):
                rows = [[self.prose(cell) if type(cell) is str else cell for cell in row] for row in block.rows]
                block = replace(block, rows=rows, note=self.prose(block.note))
            return replace(block, caption=self.prose(block.caption))

        return replace(section, blocks=[masked(block) for block in section.blocks]) if self else section
