"""A test of conditional independence: the generalised covariance measure of Shah and Peters (2020).

Each variable is regressed on a flexible basis of the conditions, and the residuals' products should average zero.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.columns import Categorical, Column, Columns, patterns
from prespec_core.linear_algebra import independent_columns, inverse
from prespec_core.splines import NaturalSpline

UNITS_A_COLUMN = 10
MOST_COLUMNS = 200  # of the conditions' main effects
ROOMY_COLUMNS = 80  # interactions are added only while the basis stays within this
MOST_LEVELS = 8
RARE_LEVEL = 10
SPLINE_COLUMNS = 5
EXPLAINED_BELOW = 1e-9


class Tested(NamedTuple):
    p_value: float
    correlation: float  # the partial correlation that is furthest from zero, over pairs of levels


def chi_square_tail(statistic: float, degrees: int) -> float:
    """The closed form for whole degrees of freedom."""
    half = statistic / 2
    if half <= 0:
        return 1.0
    powers = (degrees / 2 - step for step in range(1, degrees // 2 + 1))
    tail = sum(math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(1.0, tail + (math.erfc(math.sqrt(half)) if degrees % 2 else 0))


def _standardised(values: Floats) -> Floats:
    centred = values - values.mean(dtype=np.float64)
    scaled: Floats = centred / (np.abs(centred).max() or 1)
    return scaled


def _indicators(codes: Integers, levels: Integers) -> Floats:
    return np.asarray(codes == levels[:, None], dtype=np.float64)


def _as_codes(column: Column, size: int) -> Integers | None:
    """A numeric column with no more values than a spline has knots is as well described by levels."""
    if isinstance(column, Categorical) or np.unique(column.values).size <= SPLINE_COLUMNS + 1:
        return patterns({"": column}, size)
    return None


def _features(column: Column) -> Floats:
    """What stands for a tested variable, a row each. Its rare levels are pooled, which loses power and no validity."""
    if not isinstance(column, Categorical):
        return _standardised(column.values)[None]
    counts = np.bincount(column.codes)
    commonest = np.argsort(-counts, kind="stable")[: MOST_LEVELS - 1]
    levels = commonest[counts[commonest] >= RARE_LEVEL]
    rest = column.codes.size - counts[levels].sum()
    return _indicators(column.codes, levels if rest >= RARE_LEVEL else levels[:-1])


def _basis(conditions: Columns, size: int) -> Floats | None:
    """None where the units are too few for it. The conditions' levels are never pooled: that would open paths."""
    most = min(MOST_COLUMNS, size // UNITS_A_COLUMN)
    roomy = min(ROOMY_COLUMNS, most)
    codes = {name: _as_codes(column, size) for name, column in conditions.items()}
    if all(one is not None for one in codes.values()):
        cells = patterns(conditions, size)
        if cells.max() < most:
            return _indicators(cells, np.arange(cells.max() + 1))
    if 1 + sum(SPLINE_COLUMNS if one is None else int(one.max()) for one in codes.values()) > most:
        return None
    mains, plain = [np.ones((1, size))], []
    for name, column in conditions.items():
        if (own := codes[name]) is None:
            plain.append(_features(column))
            mains.append(NaturalSpline.through_quantiles(plain[-1][0], SPLINE_COLUMNS).basis(plain[-1][0]))
        else:
            plain.append(_indicators(own, np.arange(1, own.max() + 1)))
            mains.append(plain[-1])
    pairs = list(itertools.combinations(plain, 2))
    if sum(map(len, mains)) + sum(len(one) * len(other) for one, other in pairs) <= roomy:
        mains += (_products(one, other) for one, other in pairs)
    return np.concatenate(mains)


def _products(one: Floats, other: Floats) -> Floats:
    products: Floats = (one[:, None] * other).reshape(-1, one.shape[1])
    return products


def _varies(residuals: Floats, originals: Floats) -> Flags:
    varies: Flags = (residuals * residuals).sum(axis=1) > EXPLAINED_BELOW * (originals * originals).sum(axis=1)
    return varies


def _tail(totals: Floats, variance: Floats) -> float:
    used = independent_columns(variance)
    return chi_square_tail(float(totals @ inverse(variance, used) @ totals), int(used.sum())) if used.any() else 1.0


@dataclass(frozen=True)
class Conditions:
    """The regression on one set of conditions, which several tests may share."""

    basis: Floats
    bread: Floats
    rank: int
    several: bool  # whether the conditions can act together in ways that the basis misses

    @classmethod
    def of(cls, conditions: Columns, size: int) -> "Conditions | None":
        basis = _basis(conditions, size)
        if basis is None:
            return None
        gram = basis @ basis.T
        used = independent_columns(gram)
        return cls(basis, inverse(gram, used), int(used.sum()), len(conditions) > 1)

    def _unexplained(self, rows: Floats) -> Floats:
        left: Floats = rows - (rows @ self.basis.T) @ self.bread @ self.basis
        return left

    def _without_link(self, feature: Floats, left: Floats) -> Floats:
        """Removes any curve in the fitted values too, such as a logistic model's.

        Two variables that bend the same way would otherwise look dependent in a large sample.
        """
        fitted = _standardised(feature - left)
        curves = NaturalSpline.through_quantiles(fitted, SPLINE_COLUMNS).basis(fitted)
        new = self._unexplained(curves)
        new = new[_varies(new, curves)]
        rest: Floats = (
            left - (new @ left) @ inverse(new @ new.T, independent_columns(new @ new.T)) @ new if len(new) else left
        )
        return rest

    def _residuals(self, column: Column) -> Floats:
        features = _features(column)
        left = self._unexplained(features)
        if self.several and len(left):
            left = np.array([self._without_link(*pair) for pair in zip(features, left, strict=True)])
        varying: Floats = left[_varies(left, features)]
        return varying

    def test(self, one: Column, other: Column, clusters: Integers | None = None) -> Tested | None:
        """None where the conditions leave one of the two without variation."""
        first, second = self._residuals(one), self._residuals(other)
        if not len(first) or not len(second):
            return None
        products, size = _products(first, second), first.shape[1]
        totals = products.sum(axis=1)
        if clusters is not None:
            products = np.array([np.bincount(clusters, row) for row in products])
        robust = products @ products.T * size / (size - self.rank)
        pooled = np.kron(first @ first.T, second @ second.T) / (size - self.rank)
        # The robust variance fails with rare levels and heavy tails, the pooled one with unequal variances.
        # Believing the larger p-value keeps the size where either holds.
        correlations = totals / np.sqrt(np.diag(pooled) * (size - self.rank))
        strongest = float(correlations[np.abs(correlations).argmax()])
        return Tested(max(_tail(totals, robust), _tail(totals, pooled)), strongest)
