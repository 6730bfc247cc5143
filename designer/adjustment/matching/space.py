"""Where units lie for matching, and which pairs the constraints allow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prespec_core.arrays import Flags, Floats, Integers, Numbers

Pairs = tuple[Integers, Integers]
ROWS_AT_ONCE = 65_536


@dataclass(frozen=True)
class Cells:
    """Units in line order, in runs that no distance or constraint can tell apart."""

    units: Integers
    starts: Integers
    sizes: Integers

    @cached_property
    def first(self) -> Integers:
        return self.units[self.starts]

    @cached_property
    def of_unit(self) -> Integers:
        return np.repeat(np.arange(self.sizes.size), self.sizes)


@dataclass(frozen=True)
class Space:
    score: Floats
    group: Integers  # units match only within their group
    width: float  # and within this much of their score
    keys: Numbers  # random, to break ties
    points: Floats | None = None  # distances are Euclidean between these, or else between the scores
    signature: Floats | None = None  # equal for units whose covariates are

    def _sorted(self, *columns: Numbers) -> Integers:
        # A shuffle before the stable sorts settles ties by the seed, and never by row or id.
        order: Integers = np.argsort(self.keys)
        for column in columns:
            order = order[np.argsort(column[order], kind="stable")]
        return order

    @cached_property
    def line(self) -> Integers:
        """Everyone, by group and then score."""
        return self._sorted(self.score, self.group)

    @cached_property
    def _line_of_cells(self) -> Integers:
        return self.line if self.signature is None else self._sorted(self.signature, self.score, self.group)

    def lined_up(self, chosen: Flags) -> Integers:
        return self.line[chosen[self.line]]

    def places(self, seekers: Integers, in_pool: Flags) -> Integers:
        """How many of the pool come before each seeker in the line."""
        place = np.empty(in_pool.size, np.int64)
        place[self.line] = np.cumsum(in_pool[self.line])
        return place[seekers]

    def cells(self, chosen: Flags) -> Cells:
        units = self._line_of_cells[chosen[self._line_of_cells]]
        opens = np.arange(units.size) == 0
        for column in (self.group, self.score, self.signature):
            if column is not None:
                opens[1:] |= np.diff(column[units]) != 0
        starts = np.flatnonzero(opens)
        return Cells(units, starts, np.diff(starts, append=units.size))

    def windows(self, seekers: Integers, pool: Integers) -> Pairs:
        """Where each seeker's allowed partners start and stop. Both are in line order."""
        from designer.adjustment.matching.kernels.line import windows

        return windows(self.score[seekers], self.group[seekers], self.score[pool], self.group[pool], self.width)

    def distances(self, first: Integers, second: Integers) -> Floats:
        result: Floats = np.abs(self.score[first] - self.score[second])
        if self.points is not None:
            for start in range(0, first.size, ROWS_AT_ONCE):
                rows = slice(start, start + ROWS_AT_ONCE)
                result[rows] = np.linalg.norm(self.points[first[rows]] - self.points[second[rows]], axis=1)
        return result
