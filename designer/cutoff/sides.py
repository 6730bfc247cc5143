"""The units on each side of a cutoff, and the jump there (Calonico, Cattaneo and Titiunik 2014).

Each figure is a weighted sum of the values, so its variance is that of the weights times each unit's error.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.errors import Refusal
from prespec_core.linear_algebra import inverse
from prespec_core.sandwich import freedom_among, spread_of
from prespec_core.wording import count

NEIGHBOURS = 3
FEWEST_VALUES = 10  # distinct ones, on each side
TIE = 1e-8  # distances that differ by less than this share differ by rounding alone


class LocalFit:
    """A polynomial in the distance from the cutoff, under the triangular kernel. Distances are in rising order."""

    def __init__(self, distance: Floats, order: int, bandwidth: float) -> None:
        self.order, self.bandwidth, self.size = order, bandwidth, int(np.searchsorted(distance, bandwidth))
        self._powers = self._powers_of(distance[: self.size])
        self._weighted = self._powers * (1 - self._powers[1])
        self._bread = inverse(self._weighted @ self._powers.T)

    def _powers_of(self, distance: Floats) -> Floats:
        powers = np.empty((self.order + 1, distance.size))
        powers[0], powers[1] = 1, distance / self.bandwidth
        for power in range(2, self.order + 1):
            np.multiply(powers[power - 1], powers[1], out=powers[power])
        return powers

    def weights(self, power: int) -> Floats:
        """Their sum with the nearest units' values is that power's coefficient."""
        weights: Floats = (self._bread[power] / self.bandwidth**power) @ self._weighted
        return weights

    def residuals(self, values: Floats, distance: Floats) -> Floats:
        """Of the nearest units, which may reach beyond the bandwidth."""
        fitted = self._bread @ (self._weighted @ values[: self.size]) @ self._powers_of(distance)
        residuals: Floats = values[: distance.size] - fitted
        return residuals

    def without_own_cluster(self, residuals: Floats, clusters: Integers) -> Floats:
        """What the residuals would be if each cluster in turn were left out of the fit."""
        place = np.unique(clusters[: self.size], return_inverse=True)[1]
        grams = np.array([[np.bincount(place, one * other) for other in self._powers] for one in self._weighted]).T
        scores = np.array([np.bincount(place, one * residuals[: self.size]) for one in self._weighted]).T
        shifts = np.linalg.solve(grams.sum(axis=0) * (1 + 1e-9) - grams, scores[..., None])[..., 0]
        return np.concatenate(
            [residuals[: self.size] + (shifts[place].T * self._powers).sum(axis=0), residuals[self.size :]]
        )


@dataclass(frozen=True)
class Side:
    sign: int  # 1 above the cutoff, -1 below
    rows: Integers  # the nearest first
    distance: Floats
    clusters: Integers | None  # of these rows

    @cached_property
    def _starts(self) -> Integers:
        """Where each distinct distance begins, and where the last one ends."""
        return np.flatnonzero(np.concatenate([[True], self.distance[1:] != self.distance[:-1], [True]]))

    @cached_property
    def distinct(self) -> Floats:
        return self.distance[self._starts[:-1]]

    def reach(self, size: int) -> int:
        """How many units hold the nearest `size` and all their neighbours."""
        return int(self._starts[: int(np.searchsorted(self._starts, size)) + NEIGHBOURS + 1][-1])

    def _neighbourhoods(self, size: int) -> tuple[Integers, Integers]:
        """For the nearest units, the run of rows that holds each and its neighbours, with all that tie."""
        starts = self._starts[: np.searchsorted(self._starts, self.reach(size)) + 1]
        own = self.distinct[: starts.size - 1]
        fenced, low = np.concatenate([[-np.inf], own, [np.inf]]), np.arange(own.size)
        high = low + 1
        for _ in range(NEIGHBOURS):
            short = starts[high] - starts[low] <= NEIGHBOURS
            nearer, further = own - fenced[low], fenced[high + 1] - own
            low -= short & (nearer <= further * (1 + TIE))
            high += short & (further <= nearer * (1 + TIE))
        repeats = np.diff(starts)
        return np.repeat(starts[low], repeats)[:size], np.repeat(starts[high], repeats)[:size]

    @cached_property
    def _known_neighbourhoods(self) -> list[Integers]:
        """The widest that has been asked for."""
        return [np.zeros(0, np.intp), np.zeros(0, np.intp)]

    def neighbour_errors(self, values: Floats, size: int) -> Floats:
        """Of the nearest `size` units, each against the mean of its neighbours."""
        known = self._known_neighbourhoods
        if known[0].size < size:
            known[:] = self._neighbourhoods(size)
        low, high = known[0][:size], known[1][:size]
        centred = values[: high.max()] - values[0]
        sums, others = np.concatenate([[0], np.cumsum(centred)]), high - low - 1
        own = centred[:size]
        errors: Floats = (own - (sums[high] - sums[low] - own) / others) * np.sqrt(others / (others + 1))
        return errors


Sides = tuple[Side, Side]


def split(offset: Floats, above: Flags, units: Flags, clusters: Integers | None) -> Sides:
    """The lower side and the upper. `offset` is the running variable less the cutoff."""

    def side(sign: int, members: Flags) -> Side:
        rows = np.flatnonzero(members)
        distance = np.abs(offset[rows])
        order = np.argsort(distance)
        rows = rows[order]
        found = Side(sign, rows, distance[order], None if clusters is None else clusters[rows])
        if (values := found.distinct.size if rows.size else 0) < FEWEST_VALUES:
            raise Refusal(
                f"The running variable takes {count(values, 'value')} {'above' if sign > 0 else 'below'} the cutoff, "
                f"and a curve to the cutoff needs {FEWEST_VALUES}. Check `design.cutoff`, or measure it more finely."
            )
        return found

    return side(-1, units & ~above), side(1, units & above)


class Jump(NamedTuple):
    plain: float
    corrected: float  # less its estimated bias
    influence: Floats  # of the window's rows, on the corrected jump
    plain_influence: Floats


class Window:
    """The weights of the jump from below to above: linear fits, corrected by quadratic ones at their own bandwidth."""

    def __init__(self, sides: Sides, bandwidth: float, bias_bandwidth: float) -> None:
        self.sides, self.bandwidth, self.bias_bandwidth = sides, bandwidth, bias_bandwidth
        self.lines = [LocalFit(side.distance, 1, bandwidth) for side in sides]
        self._curves = [LocalFit(side.distance, 2, bias_bandwidth) for side in sides]
        self._weights = []
        for side, line, curve in zip(sides, self.lines, self._curves, strict=True):
            weights = np.zeros((2, max(line.size, curve.size)))
            weights[:, : line.size] = intercept = line.weights(0)
            weights[1, : curve.size] -= (intercept @ side.distance[: line.size] ** 2) * curve.weights(2)
            self._weights.append(side.sign * weights)
        self.rows = np.concatenate([side.rows[: one.shape[1]] for side, one in zip(sides, self._weights, strict=True)])
        self.inner = [side.rows[: line.size] for side, line in zip(sides, self.lines, strict=True)]

    def freedom(self, clusters: Integers | None) -> float:
        """Only the clusters within the bandwidth inform the jump."""
        alone = "Near the cutoff one side lies within one cluster, so the jump cannot be told from that cluster's."
        return freedom_among(clusters, self.inner, alone)

    def variance(self, influence: Floats, clusters: Integers | None) -> float:
        return float(spread_of(influence[None], None if clusters is None else clusters[self.rows])[0, 0])

    def gap(self, values: Floats) -> float:
        """Between the lines alone."""
        level = values[self.rows[0]]
        below, above = (
            line.weights(0) @ (values[rows] - level) for line, rows in zip(self.lines, self.inner, strict=True)
        )
        return float(above - below)

    def jump(self, values: Floats) -> Jump:
        """`values` are in the cohort's order."""
        jumps, influence, level = np.zeros(2), [], values[self.rows[0]]
        for side, curve, weights in zip(self.sides, self._curves, self._weights, strict=True):
            size = weights.shape[1]
            near = values[side.rows[: side.reach(size)]] - level
            jumps += weights @ near[:size]
            if side.clusters is None:
                errors = side.neighbour_errors(near, size)
            else:  # neighbours may share a cluster, and the few clusters nearest the cutoff pull the fit their way
                errors = curve.without_own_cluster(curve.residuals(near, side.distance[:size]), side.clusters)
            influence.append(weights * errors)
        plain, corrected = np.concatenate(influence, axis=1)
        return Jump(float(jumps[0]), float(jumps[1]), corrected, plain)
