"""Difference in differences. An unmeasured level confounds the treatment, and the trends follow a covariate."""

from functools import partial

import numpy as np

from benchmarks.intervals.experiment import Experiment, World
from designer.cohort import Cohort
from designer.panel.layout import NEVER, START, as_sealed, in_period
from prespec_core.arrays import expit
from prespec_core.columns import Categorical, Numeric

POPULATION = 1_000_000
ARMS = ("control", "treated")
_TRUTHS = {}


def _units(random, size, starts):
    """Each unit's covariate and first treated period, of which the last is the controls'."""
    x = random.normal(size=size)
    treated = random.random(size) < expit(0.6 * x - 0.4)
    return x, np.where(treated, random.choice(starts[:-1], size), starts[-1])


def _effects(x, start, periods):
    return (1 + 0.5 * x + 0.3 * (periods - start)) * (periods >= start)


def _truth(starts, _, frozen):
    key = starts, frozen.estimand
    if key not in _TRUTHS:
        x, start = _units(np.random.default_rng(0), POPULATION, starts)
        members, periods = frozen.estimand.members(start < starts[-1]), np.arange(starts[-1])[:, None]
        start = np.where(start < starts[-1], start, starts[0])[members]
        _TRUTHS[key] = _effects(x[members], start, periods).sum() / (periods >= start).sum()
    return _TRUTHS[key]


def world(random, size, starts=(1, 2), *, adjusted=True, curved=False, binary=False, clusters=0, lost=False):
    (x, start), periods = _units(random, size, starts), np.arange(starts[-1])[:, None]
    noise, cluster = random.normal(size=(periods.size, size)), None
    if clusters:  # whole clusters start together, and share each period's shocks
        cluster = random.integers(clusters, size=size)
        start = _units(random, clusters, starts)[1][cluster]
        noise += 0.3 * random.normal(size=(periods.size, clusters))[:, cluster]
    treated, truth = start < starts[-1], partial(_truth, starts)
    trend = (0.5 * x + 0.3 * curved * x * x) * adjusted
    y = 2 * treated + random.normal(size=size) + trend * periods + noise
    if binary:
        y, truth = 1.0 * (random.random(y.shape) < 0.1 + 0.2 * treated + 0.1 * (periods >= start)), lambda *_: 0.1
    elif clusters:
        y, truth = y + (periods >= start), lambda *_: 1
    else:
        y += _effects(x, start, periods)
    if lost:
        y[-1, random.random(size) > expit(1.5 + 0.5 * x - 0.5 * treated)] = np.nan
    labels = tuple(map(str, range(periods.size)))
    auxiliary = {in_period("y", label): Numeric(row) for label, row in zip(labels, y[: starts[0]], strict=False)}
    auxiliary[START] = Categorical(start, (*labels, NEVER))
    covariates = {"x": Numeric(x)} if adjusted else {}
    cohort = Cohort(Categorical(treated.view(np.int8), ARMS), covariates, cluster, auxiliary=auxiliary)
    return World(cohort, {"y": as_sealed(y[starts[0] :])}, truth)


def experiment(name, estimand="ATT", **settings):
    comparisons = ["never_treated", *["not_yet_treated"] * ("starts" in settings)]
    outcome = {
        "column": "y",
        "type": "binary" if settings.get("binary") else "continuous",
        "missing": "weight" if settings.get("lost") else None,
    }
    protocol = {
        "trial": {"treatment": {"column": "a"}, "outcomes": [outcome], "estimand": estimand},
        "covariates": {"x": "numeric"} if settings.get("adjusted", True) else {},
        "design": {"strategy": "difference_in_differences"},
        "analyses": [{"name": one, "estimator": "did", "comparison": one} for one in comparisons],
    }
    return Experiment(name, protocol, partial(world, **settings), runs=2000 // len(comparisons))


STAGGERED = (2, 3, 5, 6)
EXPERIMENTS = [
    experiment("two periods", adjusted=False),
    experiment("two periods, binary", adjusted=False, binary=True),
    experiment("doubly robust"),
    experiment("doubly robust, wrong outcome model", curved=True),
    experiment("doubly robust, ATC", "ATC"),
    experiment("doubly robust, ATE", "ATE"),
    experiment("doubly robust, missing outcomes", lost=True),
    experiment("staggered", starts=STAGGERED, adjusted=False),
    experiment("staggered, covariates", starts=STAGGERED),
    experiment("staggered, 40 clusters", starts=STAGGERED, adjusted=False, clusters=40),
    experiment("staggered, 200 clusters", starts=STAGGERED, clusters=200),
]
