"""The bandwidths that minimise the jump's mean squared error (Calonico, Cattaneo and Titiunik 2014, section 4).

A jump's bias needs the second derivative, whose own bias needs the third, and so on: three plug-in steps, from a
quartic over each whole side down to the line. Variances are taken at a pilot bandwidth, in their finite-sample
form (Calonico, Cattaneo, Farrell and Titiunik 2017).
"""

from collections.abc import Sequence

import numpy as np

from designer.cutoff.sides import FEWEST_VALUES, TIE, LocalFit, Side, Sides
from prespec_core.arrays import Floats
from prespec_core.sandwich import spread_of

NORMAL_REFERENCE = 2.576  # the triangular kernel's constant in Silverman's rule
QUARTILES_APART = 1.349  # in a normal distribution
REGULARISATION = 3  # variances of the estimated bias, added so that a flat curve gives no infinite bandwidth
FEWEST_VALUES_INSIDE, FEWEST_UNITS_INSIDE = 3, 10


def _widest(sides: Sides) -> float:
    return float(max(side.distance[-1] for side in sides))


def _holding_enough_for_a_pilot(sides: Sides) -> float:
    return float(max(side.distinct[FEWEST_VALUES - 1] for side in sides)) * (1 + TIE)


def narrowest(sides: Sides) -> float:
    """The least bandwidth at which each side has enough for a quadratic and its variance."""
    return float(
        max(max(side.distinct[FEWEST_VALUES_INSIDE], side.distance[FEWEST_UNITS_INSIDE - 1]) for side in sides)
    )


def pilot_bandwidth(sides: Sides) -> float:
    """From the running variable alone. Units that share a value count once."""
    offset = np.concatenate([-sides[0].distance[::-1], sides[1].distance])
    places = np.array([0.25, 0.75]) * offset.size
    lower, upper = (offset[np.ceil(places).astype(int) - 1] + offset[places.astype(int)]) / 2
    spread = min(float(offset.std(ddof=1)), float(upper - lower) / QUARTILES_APART)
    rule = NORMAL_REFERENCE * spread * float(sum(side.distinct.size for side in sides)) ** -0.2
    return float(max(min(rule, _widest(sides)), _holding_enough_for_a_pilot(sides)))


def _variance(side: Side, values: Floats, fit: LocalFit, weights: Floats) -> float:
    size = fit.size
    if side.clusters is None:
        return float(spread_of((weights * side.neighbour_errors(values, size))[None], None)[0, 0])
    influence, clusters = weights * fit.residuals(values, side.distance[:size]), side.clusters[:size]
    # A step on the way may hold one cluster alone; the final window may not.
    variance = spread_of(influence[None], clusters if np.ptp(clusters) else None)[0, 0]
    return float(variance) * (size - 1) / max(size - fit.order - 1, 1)


def _best(sides: Sides, values: Sequence[Floats], order: int, power: int, pilot: float, wider: float | None) -> float:
    """For the jump in one power's coefficient. The next power is fitted at `wider`, or else over the whole side."""
    variance = bias = doubt = 0.0
    for side, own in zip(sides, values, strict=True):
        fit = LocalFit(side.distance, order, pilot)
        weights = fit.weights(power)
        variance += _variance(side, own, fit, weights) * pilot ** (2 * power + 1)
        leak = float(weights @ side.distance[: fit.size] ** (order + 1)) / pilot ** (order + 1 - power)
        higher = LocalFit(side.distance, order + 1, wider or side.distance[-1] * (1 + TIE))
        weights = higher.weights(order + 1)
        bias += side.sign ** (power + 1) * leak * float(weights @ own[: higher.size])
        if wider:
            doubt += REGULARISATION * leak**2 * _variance(side, own, higher, weights)
    if not variance:  # nothing varies near the cutoff, so there is no trade to make
        return pilot
    penalty = 2 * (order + 1 - power) * (bias**2 + doubt)
    best = ((2 * power + 1) * variance / penalty) ** (1 / (2 * order + 3)) if penalty else np.inf
    return float(min(best, _widest(sides)))


def optimal_bandwidths(sides: Sides, values: Floats) -> tuple[float, float]:
    """For the lines, and for the quadratics that correct them. `values` are in the cohort's order."""
    pilot, least = pilot_bandwidth(sides), narrowest(sides)
    own = [values[side.rows] - values[side.rows[0]] for side in sides]
    for_cubic = max(_best(sides, own, 3, 3, pilot, None), _holding_enough_for_a_pilot(sides))
    for_bias = max(_best(sides, own, 2, 2, pilot, for_cubic), least)
    return max(_best(sides, own, 1, 0, pilot, for_bias), least), for_bias
