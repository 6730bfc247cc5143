"""Recognises an outcome under another name."""

import math
from functools import cache

import numpy as np
import polars as pl

from prespec_core.arrays import Floats, spread_sample
from studies.intake.values import as_categorical, as_floats, read_numbers

# The log of how many orderings of a column there must be before its agreement is taken as no accident.
BEYOND_CHANCE = math.log(1e9)
FEWEST_TELLING_VALUES = 10


def comparable(column: pl.Series) -> Floats | None:
    """The column as numbers, if it is numbers or two labels."""
    numbers, strange = read_numbers(column)
    if not strange.any():
        return as_floats(numbers)
    if column.n_unique() > 3:
        return None
    codes = as_categorical(column).codes
    return np.where(codes < 0, np.nan, codes)


def _both_known(one: Floats, other: Floats) -> tuple[Floats, Floats]:
    known = ~(np.isnan(one) | np.isnan(other))
    return one[known], other[known]


def _follows(fine: Floats, coarse: Floats) -> bool:
    """Whether `coarse` is a monotone function of `fine`."""
    order = np.argsort(fine)
    steps = np.diff(coarse[order])
    return not steps[np.diff(fine[order]) == 0].any() and bool((steps >= 0).all() or (steps <= 0).all())


def _monotone(one: Floats, other: Floats) -> bool:
    return _follows(one, other) or _follows(other, one)


def _nearly_the_same(one: Floats, other: Floats) -> bool:
    """Many-valued columns that differ only by rounding in two units, or in a few corrected cells."""
    if any(np.count_nonzero(np.diff(np.sort(each))) + 1 < FEWEST_TELLING_VALUES for each in (one, other)):
        return False
    ranks = [np.unique(each, return_inverse=True, return_counts=True)[1:] for each in (one, other)]
    usual = np.median(one)  # agreeing on a value that nearly everyone has says little
    middles = [(np.cumsum(counts) - counts / 2)[rank] for rank, counts in ranks]
    return bool(np.mean((one == other)[one != usual]) > 0.98 or abs(np.corrcoef(middles[0], middles[1])[0, 1]) > 0.9999)


def _beyond_chance(counts: np.ndarray) -> bool:
    return counts.size > 20 or math.lgamma(counts.sum() + 1) - sum(math.lgamma(n + 1) for n in counts) > BEYOND_CHANCE


class Suspect:
    """A column that is held against outcomes. Its samples are read once, however many of those there are."""

    def __init__(self, column: pl.Series) -> None:
        self.column = column
        self.every = cache(lambda step: comparable(column.gather_every(step)))

    def is_copy_of(self, outcome: Floats, *, recoded: bool = True) -> bool:
        """Whether it equals the outcome or, with `recoded`, is it rescaled, rounded or relabelled."""
        if not recoded and _start_apart(self.column, outcome):
            return False
        for most in (200, 20_000, outcome.size):  # a sample settles nearly every column
            rows = spread_sample(outcome.size, most)
            if (values := self.every(rows.step)) is None:
                return False
            one, other = _both_known(values, outcome[rows])
            if not (
                np.array_equal(one, other) or (recoded and (_monotone(one, other) or _nearly_the_same(one, other)))
            ):
                return False
        return _is_no_accident(one, other, outcome)


def is_copy(column: pl.Series, outcome: Floats, *, recoded: bool = True) -> bool:
    return Suspect(column).is_copy_of(outcome, recoded=recoded)


def _start_apart(column: pl.Series, outcome: Floats) -> bool:
    """A quick way out, since a panel sets each of its periods against every other."""
    if column.dtype not in (pl.Float64, pl.Int8):
        return False
    one, other = column.head(32).to_numpy(), outcome[:32]
    return bool(((one < other) | (one > other)).any())


def _is_no_accident(one: Floats, other: Floats, outcome: Floats) -> bool:
    fewer, more = sorted((np.unique(each, return_counts=True)[1] for each in (one, other)), key=len)
    if fewer.size < 2:
        return False
    if np.array_equal(one, other) and one.size == np.count_nonzero(~np.isnan(outcome)):
        return True
    return (fewer.size == more.size or fewer.size >= FEWEST_TELLING_VALUES) and _beyond_chance(fewer)


def is_rescaled(column: pl.Series, outcome: Floats) -> bool:
    """Whether it is the outcome in other units. A steady outcome's earlier values come near that, and no nearer."""
    values = comparable(column)
    if values is None:
        return False
    one, other = (each[spread_sample(each.size, 20_000)] for each in _both_known(values, outcome))
    if min(np.unique(one).size, np.unique(other).size) < FEWEST_TELLING_VALUES:
        return False
    with np.errstate(all="ignore"):
        return bool(abs(np.corrcoef(one, other)[0, 1]) > 1 - 1e-10)


def tells_of(known: Floats, outcome: Floats) -> bool:
    """Whether someone who has seen `known` has as good as seen the outcome."""
    one, other = _both_known(known, outcome)
    fewer = min((np.unique(each, return_counts=True)[1] for each in (one, other)), key=len)
    if fewer.size < 2 or not (_beyond_chance(fewer) or (np.array_equal(one, other) and one.size == outcome.size)):
        return False
    return _monotone(one, other) or abs(np.corrcoef(one, other)[0, 1]) > 0.95
