"""From influence values to a covariance and a test, for the blind diagnostics and the analyses alike."""

import math
from collections.abc import Iterable

import numpy as np

from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.errors import Refusal
from prespec_core.linear_algebra import independent_columns, inverse

MANY_CLUSTERS = 50
AS_GOOD_AS_INFINITE = 1000  # degrees of freedom for each effect tested


def spread_of(influence: Floats, clusters: Integers | None) -> Floats:
    """The covariance of estimates with these influence values, a row each."""
    if clusters is None:
        return influence @ influence.T
    present = np.bincount(clusters) > 0
    totals, number = np.array([np.bincount(clusters, row)[present] for row in influence]), int(present.sum())
    if number < 2:
        raise Refusal("The units form a single cluster or matched set, so no variance can be estimated.")
    spread: Floats = totals @ totals.T * (number / (number - 1))
    return spread


def freedom_of(draws: int) -> float:
    """Where the smallest of the groups that are compared has so many independent parts."""
    return math.inf if draws >= MANY_CLUSTERS else float(draws - 1)


def freedom_among(clusters: Integers | None, groups: Iterable[Flags | Integers], alone: str) -> float:
    """Infinite, unless one of the groups that are compared has few clusters. `alone` refuses one that has one."""
    if clusters is None:
        return math.inf
    fewest = min(np.count_nonzero(np.bincount(clusters[group])) for group in groups)
    if fewest < 2:
        raise Refusal(alone)
    return freedom_of(int(fewest))


def chi_squared_tail(statistic: float, tested: int) -> float:
    """A finite sum, since importing SciPy's takes a third of a small study's time."""
    half = max(statistic, 1e-300) / 2
    powers = (tested / 2 - step for step in range(1, tested // 2 + 1))
    tail = sum(math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(tail + math.erfc(math.sqrt(half)) * (tested % 2), 1.0)


def wald_p_value(statistic: float, tested: int, freedom: float) -> float:
    """By chi-squared or, with few clusters, by Hotelling's distribution."""
    if freedom > AS_GOOD_AS_INFINITE * tested:
        return chi_squared_tail(statistic, tested)
    from scipy.special import fdtrc

    left = freedom - tested + 1
    return float(fdtrc(tested, left, statistic * left / (freedom * tested)))


def joint_test(effects: Floats, spread: Floats, freedom: float) -> float | None:
    """Wald's test that the effects are all 0: None where the degrees of freedom are too few for so many."""
    used = independent_columns(spread)
    statistic, tested = float(effects @ inverse(spread, used) @ effects), int(used.sum())
    return wald_p_value(statistic, tested, freedom) if 0 < tested <= freedom else None
