"""A sheet of an Excel or OpenDocument workbook. Cells become text, as in a CSV file, since a column may mix kinds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import polars as pl

from prespec_core.errors import InputError
from studies.intake.formats.base import (
    ROWS_SEARCHED,
    Cells,
    choose_table,
    header_in,
    header_place,
    require_only_titles_above,
)
from studies.intake.values import as_text
from studies.protocol.data import Source

if TYPE_CHECKING:
    import fastexcel

_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:"
_MIDNIGHT = " 00:00:00"


def _load(workbook: "fastexcel.ExcelReader", name: str, kind: Literal["string", "float"]) -> pl.DataFrame:
    """From the sheet's first row. A type is imposed, since a guessed one turns stray words into gaps."""
    return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()


def _in_full(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """The reader's text has only nine decimals of a number, and a time of day for every date."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    text = as_text(numbers).zip_with(rounded, text)
    moments = text.filter(text.str.contains(_MOMENT))
    return text.str.strip_suffix(_MIDNIGHT) if moments.len() and moments.str.ends_with(_MIDNIGHT).all() else text


class Sheet(Cells):
    noun = "an Excel workbook"
    endings = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    takes = ("sheet", "header_row")
    typed_by_hand = True

    def __init__(self, workbook: "fastexcel.ExcelReader", path: Path, settings: Source, wanted: Sequence[str]) -> None:
        candidates = workbook.sheet_names
        if settings.sheet:
            candidates = [choose_table(dict.fromkeys(candidates, ()), wanted, "sheet", settings, path)]
        sheets = {name: _load(workbook, name, "string") for name in candidates}
        searched = ROWS_SEARCHED + (settings.header_row or 0)
        heads = {name: sheet.head(searched).fill_null("").rows() for name, sheet in sheets.items()}
        headers = {name: header_in(rows, wanted, settings) for name, rows in heads.items()}
        self.name = choose_table(headers, wanted, "sheet", settings, path)
        self.workbook, self.text, self.header = workbook, sheets[self.name], headers[self.name]
        self.above = header_place(heads[self.name], wanted, settings)
        require_only_titles_above(heads[self.name], self.above, settings, path)

    @classmethod
    @contextmanager
    def open(cls, path: Path, settings: Source, wanted: Sequence[str]) -> Iterator[Self]:
        import fastexcel

        try:
            yield cls(fastexcel.read_excel(path.read_bytes()), path, settings, wanted)
        except fastexcel.FastExcelError:
            raise InputError(
                f"{path} is not a readable workbook. Save it again from the spreadsheet, without a password. "
                "If it is really text, give it the ending .csv."
            ) from None

    @property
    def chosen(self) -> dict[str, object]:
        return {"sheet": self.name} if len(self.workbook.sheet_names) > 1 else {}

    def read(self, places: Sequence[int], most: int | None = None) -> list[pl.Series]:
        below = self.above + 1
        filled = self.text[below:].select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
        text, numbers = (
            sheet[below:].filter(filled)[:most] for sheet in (self.text, _load(self.workbook, self.name, "float"))
        )
        return [_in_full(text.to_series(place), numbers.to_series(place)) for place in places]
