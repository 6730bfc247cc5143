"""Typed baseline columns, each in its narrowest form."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from prespec_core.arrays import Flags, Integers, Numbers, spread_sample

Rows = slice | Integers
ALL = slice(None)
Kind = Literal["numeric", "categorical"]


@dataclass(frozen=True)
class Numeric:
    """NaN marks a missing value."""

    values: Numbers

    def take(self, rows: Rows) -> "Numeric":
        return Numeric(self.values[rows])

    def missing(self) -> Flags:
        return np.isnan(self.values) if self.values.dtype.kind == "f" else np.zeros(self.values.size, bool)

    @cached_property
    def two_values(self) -> tuple[float, float] | None:
        """The lower and the higher value, if the column has exactly two."""
        if np.unique(self.values[spread_sample(self.values.size, 256)]).size > 2:
            return None
        low, high = self.values.min(), self.values.max()
        if low == high or not ((self.values == low) | (self.values == high)).all():
            return None
        return float(low), float(high)


@dataclass(frozen=True)
class Categorical:
    """`codes` index `levels`; -1 marks a missing value."""

    codes: Integers
    levels: tuple[str, ...]

    def take(self, rows: Rows) -> "Categorical":
        return Categorical(self.codes[rows], self.levels)

    def missing(self) -> Flags:
        return self.codes < 0


Column = Numeric | Categorical
Columns = Mapping[str, Column]


def rows_where(chosen: Flags) -> Rows:
    """A slice where it can be, because taking it copies nothing."""
    return ALL if chosen.all() else np.flatnonzero(chosen)


def take(columns: Columns, rows: Rows) -> dict[str, Column]:
    return {name: column.take(rows) for name, column in columns.items()}


def patterns(columns: Columns, size: int) -> Integers:
    """Numbers the distinct combinations of values from 0, in sorted order."""
    pattern, span = np.zeros(size, np.int64), 1
    for column in columns.values():
        if isinstance(column, Categorical):
            codes, levels = column.codes, len(column.levels)
        elif column.two_values:
            codes, levels = (column.values == column.two_values[1]).view(np.int8), 2
        else:
            distinct, codes = np.unique(column.values, return_inverse=True)
            levels = distinct.size
        if span * levels >= 2**62:
            distinct, pattern = np.unique(pattern, return_inverse=True)
            span = distinct.size
        pattern, span = pattern * levels + codes, span * levels
    return np.unique(pattern, return_inverse=True)[1]
