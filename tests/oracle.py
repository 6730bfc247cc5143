"""The estimators' definitions as stacked estimating equations, solved and differentiated numerically.

It shares no code with prespec, and takes the long way round.
"""

import numpy as np
from scipy.optimize import root
from scipy.special import expit, logit

ESTIMATORS = (
    "difference", "horvitz_thompson", "regression", "standardization", "propensity_standardization", "aipw", "tmle",
    "g_estimation",
)  # fmt: skip


def main_effects(data):
    site = data["site"].to_numpy()
    return np.array([np.ones(data.height), (data["age"] - 55) / 10, data["smoker"], site == "south", site == "west"]).T


def propensity(data):
    x, a = main_effects(data), data["drug"].to_numpy()
    return expit(x @ root(lambda beta: x.T @ (a - expit(x @ beta)), np.zeros(x.shape[1]), tol=1e-13).x)


def _equations(parameters, x, a, y, seen, estimator, estimand, binary, missing, weighted):
    width = x.shape[1]
    with_arm = np.column_stack([x, a])
    treatment, censoring, control, treated, steps, means = np.split(
        parameters, np.cumsum([width, width + 1, width, width, 2])
    )
    e = expit(x @ treatment)
    rows = [x.T * (a - e)]
    if missing == "weight":
        chance = expit(with_arm @ censoring)
        rows.append(with_arm.T * (seen - chance))
    else:
        chance = 1
        rows.append(np.tile(censoring[:, None], len(a)))
    tilt = {"ATE": 1, "ATT": e, "ATC": 1 - e, "ATO": e * (1 - e)}[estimand]
    weight = tilt / np.where(a, e, 1 - e) * seen / chance
    population = {"ATE": np.ones(len(a)), "ATT": a, "ATC": 1 - a, "ATO": e * (1 - e)}[estimand]
    population = population * (seen if missing == "exclude" else 1)
    fitting = seen if estimator in ("aipw", "tmle") else weight if weighted else seen / chance
    if estimator != "tmle":
        rows.append(np.tile(steps[:, None], len(a)))
    if estimator == "g_estimation":
        residual = y - x @ control - a * means[1]
        unused = np.tile(np.append(treated, means[0])[:, None], len(a))
        return np.vstack([*rows, x.T * seen * residual, (a - e) * seen / chance * residual, unused])
    if estimator == "propensity_standardization":
        rows.append(np.tile(np.append(control[2:], treated[2:])[:, None], len(a)))
        x, control, treated = np.column_stack([np.ones(len(a)), e]), control[:2], treated[:2]
        estimator, fitting = "standardization", seen / chance

    if estimator == "regression":
        residual = fitting * (y - x @ control - a * (means[1] - means[0]))
        rows += [x.T * residual, np.tile(treated[:, None], len(a)), a * residual, population * (x @ control - means[0])]
        return np.vstack(rows)
    for arm, coefficients, mean, step, own in zip(
        (1 - a, a), (control, treated), means, steps, (1 - e, e), strict=True
    ):
        predicted = expit(x @ coefficients) if binary else x @ coefficients
        rows.append(x.T * arm * fitting * (y - predicted))
        if estimator == "tmle":
            low, high = (0, 1) if binary else (y[seen].min(), y[seen].max())
            scaled = np.clip((predicted - low) / (high - low), 0.0005, 0.9995)
            predicted = low + (high - low) * expit(logit(scaled) + step * tilt / own)
            rows.append(arm * weight * (y - predicted))
        rows.append(
            {
                "tmle": population * (predicted - mean),
                "difference": arm * weight * (y - mean),
                "horvitz_thompson": arm * weight * y - population * mean,
                "standardization": population * (predicted - mean),
                "aipw": population * (predicted - mean) + arm * weight * (y - predicted),
            }[estimator]
        )
    return np.vstack(rows)


def solve(equations, start):
    """The root of the equations' sums over the units, and each unit's influence on it."""

    def sums(at):
        return equations(at).sum(axis=1)

    def slopes(at):
        return np.column_stack([sums(at + step) - sums(at - step) for step in 1e-6 * np.eye(len(at))]) / 2e-6

    # Powell's method comes close with few evaluations, and Newton's finishes with the slopes that are needed anyway.
    solution = root(sums, start, tol=1e-11, options={"eps": 1e-12}).x
    for _ in range(12):
        influence = np.linalg.solve(slopes(solution), equations(solution))
        solution = solution - influence.sum(axis=1)
        if np.abs(influence.sum(axis=1)).max() < 1e-8:
            return solution, influence
    raise AssertionError("The equations were not solved.")


_SOLVED = {}


def _solved(x, a, y, seen, estimator, *settings):
    """Remembered, since every measure is formed from the same means."""
    key = (x.tobytes(), a.tobytes(), y.tobytes(), seen.tobytes(), estimator, *settings)
    if key not in _SOLVED:
        start = np.zeros(4 * x.shape[1] + 5)
        if estimator != "aipw":  # some equations are flat at zero, and all share its first models
            start = _solved(x, a, y, seen, "aipw", *settings[:-1], True)[0].copy()
            start[2 * x.shape[1] + 1 : -2] *= estimator != "propensity_standardization"
        _SOLVED[key] = solve(lambda parameters: _equations(parameters, x, a, y, seen, estimator, *settings), start)
    return _SOLVED[key]


def stacked(data, outcome, estimator, estimand="ATE", measure="difference", missing=None, weighted=True, clusters=None):
    """The estimate and its standard error."""
    x, a, y = main_effects(data), data["drug"].to_numpy(), data[outcome].to_numpy().astype(float)
    solution, influence = _solved(
        x, a, np.nan_to_num(y), ~np.isnan(y), estimator, estimand, outcome == "event", missing, weighted
    )
    means, influence = solution[-2:], influence[-2:]
    scale, slope = {
        "difference": (lambda m: m, np.ones_like),
        "ratio": (np.log, np.reciprocal),
        "odds_ratio": (logit, lambda m: 1 / (m * (1 - m))),
    }[measure]
    effect, influence = np.diff(scale(means))[0], (slope(means) * [-1, 1]) @ influence
    if clusters is not None:
        sums = np.bincount(clusters, influence)
        influence = sums * np.sqrt(sums.size / (sums.size - 1))
    return effect if measure == "difference" else np.exp(effect), np.linalg.norm(influence)
