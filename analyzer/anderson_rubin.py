"""The effects that Anderson and Rubin's (1949) test does not reject. Its level holds however weak the instruments."""

import itertools
import math
from typing import Literal

import numpy as np
from pydantic import BaseModel

from analyzer.inference import Z_95
from prespec_core.arrays import Floats
from prespec_core.sandwich import wald_p_value

Shape = Literal["two_rays", "whole_line", "empty", "pieces"]
# With this many clusters in each arm for each instrument, chi-squared keeps the level within about a point.
ENOUGH_CLUSTERS = 20
FARTHEST = 1e6  # standard errors; an end beyond this is taken to be infinite
CURVE_POINTS = 81


class Piece(BaseModel):
    """A missing end is infinite."""

    lower: float | None = None
    upper: float | None = None


class AndersonRubin(BaseModel):
    """One bounded interval has `lower` and `upper`. Any other set has a `shape` instead."""

    lower: float | None = None
    upper: float | None = None
    shape: Shape | None = None
    pieces: list[Piece]
    p_value: float  # of no effect
    critical: float
    curve: list[tuple[float, float]]  # effects, each with its statistic

    def holds(self, effect: float) -> bool:
        return any(
            (one.lower is None or one.lower <= effect) and (one.upper is None or effect <= one.upper)
            for one in self.pieces
        )


def _critical_value(tested: int, freedom: float) -> float:
    if tested == 1 and math.isinf(freedom):
        return Z_95**2
    from scipy.special import chdtri, fdtri

    if math.isinf(freedom):
        return float(chdtri(tested, 0.05))
    left = freedom - tested + 1
    return float(fdtri(tested, left, 0.95)) * freedom * tested / left


def _shape(pieces: list[Piece]) -> Shape | None:
    shapes: dict[tuple[bool, ...], Shape | None] = {
        (): "empty",
        (False, False): None,
        (True, True): "whole_line",
        (True, False, False, True): "two_rays",
    }
    return shapes.get(tuple(end is None for one in pieces for end in (one.lower, one.upper)), "pieces")


class _Test:
    """Effects are counted in standard errors from the estimate, which keeps the algebra well scaled."""

    def __init__(self, slopes: Floats, spread: Floats, estimate: float, se: float) -> None:
        size = slopes.size // 2
        change = np.kron([[1, -estimate], [0, -se]], np.eye(size))
        self.gap, self.gap_slope = np.split(change @ slopes, 2)
        spread = change @ spread @ change.T
        cross = spread[:size, size:]
        own = spread[:size, :size] * (1 + 1e-10 * np.eye(size))  # never singular, though a level has no events
        self.spreads = own, cross + cross.T, spread[size:, size:]

    def statistic(self, step: float) -> float:
        gap, spread = self.gap + step * self.gap_slope, sum(step**power * one for power, one in enumerate(self.spreads))
        return float(gap @ np.linalg.solve(spread, gap))

    def crossings(self, critical: float) -> list[float]:
        """Among these are all steps where the statistic is critical: there c V - g g' is singular."""
        mixed = np.outer(self.gap, self.gap_slope)
        products = np.outer(self.gap, self.gap), mixed + mixed.T, np.outer(self.gap_slope, self.gap_slope)
        constant, linear, square = (critical * one - other for one, other in zip(self.spreads, products, strict=True))
        # The eigenvalues are 1 over the steps, so that an end at infinity is a harmless 0.
        top = -np.linalg.solve(constant, np.hstack([linear, square]))
        inverses = np.linalg.eigvals(np.vstack([top, np.eye(*top.shape)])).real
        return sorted({1 / one for one in inverses.tolist() if abs(one) > 1 / FARTHEST})

    def accepted(self, critical: float) -> list[list[float]]:
        found: list[list[float]] = []
        for low, high in itertools.pairwise([-math.inf, *self.crossings(critical), math.inf]):
            if math.isinf(low):
                inside = 0.0 if math.isinf(high) else high - 1 - abs(high)
            else:
                inside = low + 1 + abs(low) if math.isinf(high) else (low + high) / 2
            if self.statistic(inside) <= critical:
                found.append([found.pop()[0] if found and found[-1][1] == low else low, high])
        return found


def anderson_rubin(slopes: Floats, spread: Floats, estimate: float, se: float, freedom: float) -> AndersonRubin:
    """`slopes` are the instruments' on the outcome and then on the treatment, and `spread` their covariance."""
    tested, test = slopes.size // 2, _Test(slopes, spread, estimate, se)
    freedom = math.inf if freedom + 1 >= ENOUGH_CLUSTERS * tested else freedom
    critical = _critical_value(tested, freedom)
    steps = test.accepted(critical)

    def end(step: float) -> float | None:
        return None if math.isinf(step) else estimate + se * step

    pieces = [Piece(lower=end(low), upper=end(high)) for low, high in steps]
    shape, shown = _shape(pieces), [step for ends in steps for step in ends if abs(step) < 30]
    grid = np.linspace(min([-3, *shown]) * 1.5, max([3, *shown]) * 1.5, CURVE_POINTS).tolist()
    return AndersonRubin(
        **({} if shape else dict(pieces[0])),
        shape=shape,
        pieces=pieces,
        p_value=wald_p_value(test.statistic(-estimate / se), tested, freedom),
        critical=critical,
        curve=[(estimate + se * step, test.statistic(step)) for step in grid],
    )
