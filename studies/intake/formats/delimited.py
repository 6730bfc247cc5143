"""CSV and its kin, plain or gzipped. Cells stay text."""

import codecs
import csv
import glob
import gzip
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Self, TextIO

import duckdb
import polars as pl

from prespec_core.errors import InputError
from studies.intake.decimals import with_decimal_points
from studies.intake.formats.base import (
    ROWS_SEARCHED,
    Cells,
    header_in,
    header_place,
    likeness,
    require_only_titles_above,
)
from studies.protocol.data import Source

_DELIMITERS = ",;\t|"
_ROWS_AT_ONCE = 20_000
_QUOTE_FAULT = "has a quote that is not closed, or text after one. Close it, and double any quote inside a cell"


def _split(lines: Iterable[str], delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _first_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(_split(lines, delimiter, strict=False))
    except csv.Error:  # reading the whole file will name the row
        return rows
    return rows


class Delimited(Cells):
    noun = "CSV or other delimited text"
    takes = ("header_row", "delimiter", "decimal", "encoding")
    typed_by_hand = True

    def __init__(self, path: Path, settings: Source, wanted: Sequence[str]) -> None:
        self.path, self.settings, self.gzipped = path, settings, path.suffix.lower() == ".gz"
        self.is_utf8 = codecs.lookup(settings.encoding or "utf-8").name in ("utf-8", "utf-8-sig")
        with self._text() as file:
            lines = list(islice(file, ROWS_SEARCHED + (settings.header_row or 0)))
        heads = {one: _first_rows(lines, one) for one in settings.delimiter or _DELIMITERS}
        # The delimiter is the one under which a row spells the protocol's names.
        self.delimiter = max(heads, key=lambda one: likeness(header_in(heads[one], wanted, settings), wanted))
        rows = heads[self.delimiter]
        self.header, self.above = header_in(rows, wanted, settings), header_place(rows, wanted, settings)
        require_only_titles_above(rows, self.above, settings, path)

    @classmethod
    @contextmanager
    def open(cls, path: Path, settings: Source, wanted: Sequence[str]) -> Iterator[Self]:
        try:
            yield cls(path, settings, wanted)
        except UnicodeError:
            raise InputError(
                f"{path} is not text in {settings.encoding or 'UTF-8'}. Save it as UTF-8, or name its encoding, as in "
                f"{settings.setting('encoding', 'windows-1252')} for Excel's CSV in western Europe and the "
                "Americas, or `utf-16` for its Unicode text."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{path} is not a whole gzip file. Copy or compress it again.") from None

    def _text(self) -> TextIO:
        encoding = "utf-8-sig" if self.is_utf8 else self.settings.encoding
        if self.gzipped:
            return gzip.open(self.path, "rt", encoding=encoding, newline="")
        return self.path.open(encoding=encoding, newline="")

    def read(self, places: Sequence[int], most: int | None = None) -> list[pl.Series]:
        columns = self._read_regular(places) if self.is_utf8 and most is None else None
        columns = columns or self._read_by_rows(places, most)
        named = [column.alias(self.header[place].strip()) for column, place in zip(columns, places, strict=True)]
        return with_decimal_points(named, self.delimiter, self.settings)

    def _read_regular(self, places: Sequence[int]) -> list[pl.Series] | None:
        """In parallel, or None unless every row is as long as the header. Polars would pad or cut in silence."""
        if self.gzipped:
            with gzip.open(self.path) as file:
                while file.read(1 << 22):  # DuckDB does not test the checksum
                    pass
        options: dict[str, Any] = {
            "auto_detect": False,
            "hive_partitioning": False,
            "compression": "gzip" if self.gzipped else "none",
            "header": False,
            "skiprows": self.above,
            "delimiter": self.delimiter,
            "quotechar": '"',
            "escapechar": '"',
            "na_values": "\x01",  # were an empty cell null, a row could have one too many
            "columns": {f"c{index}": "VARCHAR" for index in range(len(self.header))},
        }
        with duckdb.connect(config={"temp_directory": "", "autoload_known_extensions": False}) as database:
            database.execute("SET enable_progress_bar = false")
            try:
                table = database.read_csv(glob.escape(str(self.path.absolute())), **options)
                frame = pl.DataFrame(table.select(*(f"c{place}" for place in places)))
                if frame.to_series().is_in(["", " "]).any() and _has_blank_row(frame):
                    frame = frame.filter(pl.DataFrame(table.select("trim(concat(*COLUMNS(*))) <> ''")).to_series())
            except (duckdb.Error, pl.exceptions.PolarsError):
                return None
        titles = [self.header[place].strip() for place in places]
        return frame[1:].get_columns() if frame.height and [str(c).strip() for c in frame.row(0)] == titles else None

    def _read_by_rows(self, places: Sequence[int], most: int | None) -> list[pl.Series]:
        schema = {f"c{place}": pl.String for place in places}
        parts = [pl.DataFrame(schema=schema)]
        with self._text() as file:
            rows = islice(self._data_rows(file), most)
            while some := [[row[place] for place in places] for row in islice(rows, _ROWS_AT_ONCE)]:
                parts.append(pl.DataFrame(some, schema, orient="row"))
        return pl.concat(parts).get_columns()

    def _data_rows(self, file: TextIO) -> Iterator[list[str]]:
        """All as long as each other, and as the header but for a delimiter at the end of either."""
        named = max(place + 1 for place, title in enumerate(self.header) if title.strip())
        length, number = None, self.above + 1
        list(islice(_split(file, self.delimiter, strict=False), number))
        try:
            for row in _split(file, self.delimiter, strict=True):
                number += 1
                if not "".join(row).strip():
                    continue
                length = length or len(row)
                if len(row) != length or length < named or "".join(row[len(self.header) :]).strip():
                    which = "the header" if len(row) != len(self.header) else "the first row of data"
                    raise self._fault(
                        number,
                        f"has another number of cells than {which}. Quote cells that hold the delimiter, and "
                        "remove any notes below the table",
                    )
                yield row
        except csv.Error:
            raise self._fault(number + 1, _QUOTE_FAULT) from None

    def _fault(self, row: int, fault: str) -> InputError:
        return InputError(f"Row {row:,} of {self.path}, counting from the top, {fault}.")


def _has_blank_row(frame: pl.DataFrame) -> bool:
    return bool(frame.select(pl.all_horizontal(pl.all().is_in(["", " "])).any()).item())
