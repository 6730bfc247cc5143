"""A weighted estimator's sandwich, the long way: its numerical slope in each unit's frequency, all refitted."""

import numpy as np
from scipy.special import expit

from tests.oracle import main_effects


def influence(data, estimator):
    """`estimator` takes the units' frequencies and propensity scores. Returns its values, and a row of slopes each."""
    x, a = main_effects(data), data["drug"].to_numpy()

    def fitted(frequency, beta, steps):
        for _ in range(steps):
            e = expit(x @ beta)
            beta = beta + np.linalg.solve(x.T * (frequency * e * (1 - e)) @ x, x.T @ (frequency * (a - e)))
        return beta

    ones = np.ones(data.height)
    start = fitted(ones, np.zeros(x.shape[1]), 20)

    def at(frequency):
        return np.atleast_1d(estimator(frequency, expit(x @ fitted(frequency, start, 2))))

    values = at(ones)
    return values, np.column_stack([(at(ones + step) - values) / 1e-6 for step in 1e-6 * np.eye(data.height)])
