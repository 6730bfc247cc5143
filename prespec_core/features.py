"""A model matrix's columns as learners take them: on a common scale, in single precision, some rows at a time."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prespec_core.arrays import Floats, Integers, Numbers, spread_sample
from prespec_core.model_matrix import ModelMatrix

SCALING_ROWS = 10_000
ROWS_AT_ONCE = 5000  # a power of two would crowd a unit's values into one set of the cache
FAR_OUT = 5.0  # in the features' units, which are standard deviations for a normal column
MOST_COLUMNS_PAIRED, MOST_COLUMNS_BENT = 16, 150


@dataclass(frozen=True)
class Features:
    matrix: ModelMatrix
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, matrix: ModelMatrix) -> "Features":
        """Scales by quantiles, so that an outlier does not squeeze the other values into one."""
        sample = matrix.take(spread_sample(matrix.size, SCALING_ROWS))
        values = sample.block(slice(0, sample.size))[1:]
        low, centre, high = np.quantile(values, [0.16, 0.5, 0.84], axis=1, method="nearest")
        scale = np.where(high > low, high - low, np.ptp(values, axis=1)) / 2
        return cls(matrix, centre, np.where(scale > 0, scale, 1))

    @property
    def labels(self) -> list[str]:
        return self.matrix.labels[1:]

    def of_units(self, units: Integers) -> Numbers:
        """A row for each unit."""
        table = np.empty((units.size, self.centre.size), np.float32)
        for start in range(0, units.size, ROWS_AT_ONCE):
            rows = units[start : start + ROWS_AT_ONCE]
            values = self.matrix.block(rows)[1:]
            values -= self.centre[:, None]
            values /= self.scale[:, None]
            table[start : start + rows.size] = np.clip(values, -1e15, 1e15, out=values).T
        return table


@dataclass(frozen=True)
class Expansion:
    """Adds a column's square, a bend and a step at each of its quartiles, and products where the columns are few."""

    sample: Numbers

    @cached_property
    def _knots(self) -> list[tuple[int, float]]:
        return [
            (index, knot)
            for index in self._many_valued
            for knot in np.unique(np.quantile(self.sample[:, index], [0.25, 0.5, 0.75], method="lower"))
            if knot < self.sample[:, index].max()
        ]

    @cached_property
    def _many_valued(self) -> list[int]:
        return [index for index, column in enumerate(self.sample.T) if np.unique(column).size > 2][:MOST_COLUMNS_BENT]

    def __call__(self, table: Numbers) -> Numbers:
        bounded = np.clip(table, -FAR_OUT, FAR_OUT)  # so that a product or a slope does not run away with an outlier
        columns = np.array([index for index, _ in self._knots], np.intp)
        beyond = table[:, columns] - np.array([knot for _, knot in self._knots], np.float32)
        paired = range(table.shape[1] if table.shape[1] <= MOST_COLUMNS_PAIRED else 0)
        pairs = [*itertools.combinations(paired, 2), *((index, index) for index in self._many_valued)]
        first, second = np.array(pairs, np.intp).reshape(-1, 2).T
        parts = [bounded, np.clip(beyond, 0, FAR_OUT), beyond > 0, bounded[:, first] * bounded[:, second] / 2]
        return np.concatenate(parts, axis=1, dtype=np.float32)
