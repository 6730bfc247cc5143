"""What every kind of source gives, and how a table and its header are found by the protocol's names."""

import datetime
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import polars as pl

from prespec_core.errors import InputError
from prespec_core.wording import did_you_mean, names
from studies.protocol.data import Source

ROWS_SEARCHED = 50
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,eE+-]*")

Rows = Sequence[Sequence[str]]
Choice = TypeVar("Choice")


class Cells(ABC):
    """One table of a source."""

    noun: ClassVar[str]
    endings: ClassVar[tuple[str, ...]] = ()
    signature: ClassVar[re.Pattern[bytes] | None] = None
    takes: ClassVar[tuple[str, ...]] = ()  # which of the settings for particular formats
    typed_by_hand: ClassVar[bool] = False

    header: list[str]

    @abstractmethod
    def read(self, places: Sequence[int], most: int | None = None) -> list[pl.Series]:
        """The columns at these places of the header, cut to `most` rows."""

    def labels(self, place: int) -> Mapping[Any, str]:
        return {}

    @property
    def chosen(self) -> dict[str, object]:
        """The settings that name this table in its file."""
        return {}


def spelling(name: str) -> str:
    return " ".join(name.split()).casefold()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def likeness(row: Sequence[str], wanted: Sequence[str]) -> int:
    """How many of the wanted names the row holds or, if none are given, how many names of any kind."""
    if not wanted:
        return len({cell for cell in row if cell.strip() and not is_number(cell)})
    return len(set(map(spelling, row)) & set(map(spelling, wanted)))


def header_place(rows: Rows, wanted: Sequence[str], settings: Source) -> int:
    if settings.header_row:
        return settings.header_row - 1
    scores = [likeness(row, wanted) for row in rows]
    enough = max(scores, default=0) * (1 if wanted else 0.7)  # some columns may have no name
    return next((place for place, score in enumerate(scores) if score >= enough), 0)


def header_in(rows: Rows, wanted: Sequence[str], settings: Source) -> list[str]:
    place = header_place(rows, wanted, settings)
    return list(rows[place]) if place < len(rows) else []


def require_only_titles_above(rows: Rows, place: int, settings: Source, where: object) -> None:
    """Sorting a table can move its header down, and the rows above it must not then be lost."""
    if not place or settings.header_row:
        return
    *above, width = (sum(bool(cell.strip()) for cell in row) for row in rows[: place + 1])
    if max(above) >= width or max(above) > max(2, width / 2):
        raise InputError(
            f"The names of the columns are on row {place + 1} of {where}, and a row above them may be data. If none "
            f"is, add {settings.setting('header_row', place + 1)}. Otherwise move the names to the top."
        )


def choose_table(
    headers: Mapping[str, Sequence[str]], wanted: Sequence[str], key: str, settings: Source, where: object
) -> str:
    """The sheet or table that the setting `key` names, or else the only one that has the columns."""
    if given := getattr(settings, key):
        if found := [name for name in headers if name == given] or [
            name for name in headers if spelling(name) == spelling(given)
        ]:
            return found[0]
        offer = did_you_mean(given, headers) or (f" It has {names(headers)}." if headers else "")
        raise InputError(f"{where} has no {key} `{given}`.{offer} Correct {settings.setting(key)}.")
    if not headers:
        raise InputError(f"{where} has no {key}.")
    scores = {name: likeness(row, wanted) if wanted else any(row) for name, row in headers.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]]:
        raise InputError(
            f"{where} has several {key}s that may be the one: {names(best)}. "
            f"Name it, as in {settings.setting(key, best[0])}."
        )
    return best[0]


def series_of(values: Iterable[object]) -> pl.Series:
    """Python objects as a column. Mixed kinds become text, so that a stray word is named and not lost."""
    cells = list(values)
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({str}, {float}, {bool}, {datetime.date}, set()):
        return pl.Series(cells)
    if bytes in kinds:
        return pl.Series([None] * len(cells), dtype=pl.Binary)  # refused by its type
    text = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    numbers = text.cast(pl.Int64 if kinds == {int} else pl.Float64, strict=False)
    return numbers if kinds <= {int, float} and numbers.null_count() == text.null_count() else text
