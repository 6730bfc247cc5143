"""Stata, SAS and SPSS files. The codes that they declare missing come as gaps."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

import polars as pl

from prespec_core.errors import InputError
from studies.intake.formats.base import Cells, series_of
from studies.protocol.data import Source

_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_TRANSPORT_RECORD = 80


def catalog_of(path: Path, settings: Source) -> Path | None:
    return path.parent / settings.catalog if settings.catalog else None


def _format_name(spelling: str) -> str:
    """Without the width that may follow it."""
    return spelling.rstrip("0123456789.").upper()


class Labelled(Cells):
    noun = "a Stata, SAS or SPSS file"
    endings = tuple(_READERS)
    takes = ("encoding", "catalog")

    def __init__(self, path: Path, settings: Source) -> None:
        import pyreadstat

        if path.suffix.lower() == ".xpt" and path.stat().st_size % _TRANSPORT_RECORD:  # it states no number of rows
            raise InputError(f"{path} has been cut short, or is no SAS transport file. Copy it again.")
        options: dict[str, Any] = {"encoding": settings.encoding, "output_format": "dict"}
        self._load = partial(getattr(pyreadstat, _READERS[path.suffix.lower()]), path.absolute(), **options)
        self.about = self._load(metadataonly=True)[1]
        self.header = list(self.about.column_names)
        self._labels = {
            title: self.about.value_labels.get(name, {}) for title, name in self.about.variable_to_label.items()
        }
        if catalog := catalog_of(path, settings):
            if not catalog.is_file():
                raise InputError(f"There is no catalog {catalog}. {settings.setting('catalog')} is relative to {path}.")
            formats = pyreadstat.read_sas7bcat(catalog.absolute(), **options)[1].value_labels
            formats = {_format_name(name): labels for name, labels in formats.items()}
            used = self.about.original_variable_types
            self._labels = {title: formats.get(_format_name(name or ""), {}) for title, name in used.items()}

    @classmethod
    @contextmanager
    def open(cls, path: Path, settings: Source, wanted: Sequence[str]) -> Iterator[Self]:
        import pyreadstat

        try:
            yield cls(path, settings)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError):
            raise InputError(
                f"{path} is not a readable {path.suffix} file. Save it again or, if its text is not in the encoding "
                f"that it states, name the right one, as in {settings.setting('encoding', 'windows-1252')}."
            ) from None

    def read(self, places: Sequence[int], most: int | None = None) -> list[pl.Series]:
        titles = [self.header[place] for place in places]
        values = self._load(usecols=titles, row_limit=most or 0)[0]
        columns = {title: series_of(values.pop(title)) for title in titles}
        # Stata's usual type is single precision, in which 5.7 is not the double 5.7.
        return [
            column.cast(pl.Float32)
            if self.about.readstat_variable_types[title] == "float" and column.dtype.is_float()
            else column
            for title, column in columns.items()
        ]

    def labels(self, place: int) -> Mapping[Any, str]:
        labels: Mapping[Any, str] = self._labels.get(self.header[place], {})
        return labels
