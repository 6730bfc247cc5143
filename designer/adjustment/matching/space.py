"""Where units lie for matching, and which pairs the constraints allow."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prespec_core.arrays import Flags, Floats, Integers, Numbers

Pairs = tuple[Integers, Integers]
ROWS_AT_ONCE = 65_536
TIED_WITHIN = 1e-10


def first_where(holds: Callable[[Integers], Flags], low: Integers, high: Integers) -> Integers:
    """By bisection, the first place in each run at which a test holds, as it does from there on; else the run's end."""
    while (is_open := low < high).any():
        middle = np.where(is_open, (low + high) // 2, 0)
        found = holds(middle)
        low, high = np.where(is_open & ~found, middle + 1, low), np.where(is_open & found, middle, high)
    return low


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
        """By the last column first. Ties are settled by the seed, and never by row or id."""
        first, *later = columns
        order: Integers = np.argsort(first)
        ordered = first[order]
        if (repeats := ordered[1:] == ordered[:-1]).any():
            tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
            shuffled = order[tied][np.argsort(self.keys[order[tied]])]
            order[tied] = shuffled[np.argsort(first[shuffled], kind="stable")]
        for column in later:
            if column.min() != column.max():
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
        low, high = (np.searchsorted(self.group[pool], self.group[seekers], side) for side in ("left", "right"))
        if self.width == np.inf:
            return low, high
        # Judged by the very differences that a pair is measured by, since a bound plus the caliper is rounded.
        own, others = self.score[seekers], self.score[pool]
        first = first_where(lambda place: own - others[place] <= self.width, low, high)
        return first, first_where(lambda place: others[place] - own > self.width, first, high)

    def distances(self, first: Integers, second: Integers) -> Floats:
        result: Floats = np.abs(self.score[first] - self.score[second])
        if self.points is not None:
            for start in range(0, first.size, ROWS_AT_ONCE):
                rows = slice(start, start + ROWS_AT_ONCE)
                result[rows] = np.linalg.norm(self.points[first[rows]] - self.points[second[rows]], axis=1)
        return result
