"""Variances and joint tests from influence values, which blind diagnostics need as well as estimates."""

import math

import numpy as np

from prespec_core.arrays import Floats, Integers
from prespec_core.errors import Refusal
from prespec_core.linear_algebra import independent_columns, inverse


def clustered(influence: Floats, clusters: Integers | None) -> Floats:
    """The covariance of estimates with these influence values, a row each."""
    if clusters is None:
        return influence @ influence.T
    present = np.bincount(clusters) > 0
    totals, number = np.array([np.bincount(clusters, row)[present] for row in influence]), int(present.sum())
    if number < 2:
        raise Refusal("The units form a single cluster or matched set, so no variance can be estimated.")
    spread: Floats = totals @ totals.T * (number / (number - 1))
    return spread


def wald_p_value(effects: Floats, spread: Floats, freedom: float) -> float | None:
    """Wald's test that the effects are all 0: None where the degrees of freedom are too few for so many."""
    from scipy.special import chdtrc, fdtrc

    used = independent_columns(spread)
    statistic, tested = float(effects @ inverse(spread, used) @ effects), int(used.sum())
    if not 0 < tested <= freedom:
        return None
    if math.isinf(freedom):
        return float(chdtrc(tested, statistic))
    left = freedom - tested + 1  # Hotelling's
    return float(fdtrc(tested, left, statistic * left / (freedom * tested)))
