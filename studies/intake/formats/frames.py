"""A polars or pandas frame, in place of a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from prespec_core.errors import InputError
from studies.intake.formats.base import Cells, series_of


@dataclass(frozen=True, eq=False)
class Frame:
    """Stands where the source's path would."""

    table: Any
    name: str

    def exists(self) -> bool:
        return True

    def __str__(self) -> str:
        return "The data frame"


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow, and its message for a mixed column quotes a cell."""
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    kind = getattr(column.dtype, "numpy_dtype", column.dtype)
    if isinstance(column.dtype, np.dtype) and kind.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    if isinstance(column.dtype, np.dtype) and kind.kind in "biuf":
        return pl.Series(column.to_numpy(copy=True))
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    converted = series_of(None if is_gap else cell for cell, is_gap in cells)
    return converted.cast(pl.Float32) if kind == np.float32 else converted


class FrameCells(Cells):
    noun = "a data frame"

    def __init__(self, frame: Frame) -> None:
        table = frame.table
        if not isinstance(table, pl.DataFrame):
            if not (hasattr(table, "iloc") and hasattr(table, "columns")):
                raise InputError(
                    f"`data` must be a polars or pandas DataFrame, and is a {type(table).__name__}. "
                    "A file's path goes in the protocol, as `data.source`."
                )
            levels = [name for name in table.index.names if name is not None and name not in table.columns]
            table = table.reset_index(levels) if levels else table
        self.table, self.header = table, list(map(str, table.columns))

    def read(self, places: Sequence[int], most: int | None = None) -> list[pl.Series]:
        if isinstance(self.table, pl.DataFrame):
            return [self.table.to_series(place)[:most] for place in places]
        return [_from_pandas(self.table.iloc[:most, place]) for place in places]
