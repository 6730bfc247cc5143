"""Cutoffs, sharp and fuzzy. Intervals are the robust bias-corrected ones, by default at the estimated bandwidths."""

from functools import partial

import numpy as np
from numpy.polynomial.polynomial import polyval

from benchmarks.intervals.experiment import World
from benchmarks.intervals.instruments import WithRobustSet
from designer.cohort import Cohort
from prespec_core.columns import Categorical, Numeric

# Below and above: the curves that Imbens and Kalyanaraman (2012) fitted to Lee's elections.
ELECTIONS = ((0.48, 1.27, 7.18, 20.21, 21.54, 7.33), (0.52, 0.84, -3.00, 7.99, -9.01, 3.56))


def _world(running, treated, outcome, effect, covariates=None, clusters=None):
    treatment = Categorical(treated.view(np.int8), ("control", "treated"))
    cohort = Cohort(treatment, covariates or {}, clusters, auxiliary={"x": Numeric(running)})
    return World(cohort, {"y": outcome}, lambda *_: effect)


def elections(random, rows):
    running = 2 * random.beta(2, 4, rows) - 1
    below, above = (polyval(running, curve) for curve in ELECTIONS)
    return _world(running, running >= 0, np.where(running < 0, below, above) + random.normal(0, 0.1295, rows), 0.04)


def scores(random, rows, compliers=1.0, covariates=0, clusters=0, by_cluster=False, whole=False, binary=False):
    """Those below the cutoff are treated. Who ignores it goes with an unmeasured cause of the outcome."""
    cluster = random.integers(0, clusters, rows) if clusters else None
    running = random.normal(3, 15, clusters)[cluster] if by_cluster else random.normal(3, 15, rows)
    running = np.floor(running) if whole else running
    hidden, measured = random.random(rows), random.normal(size=(covariates, rows)) + running / 30
    treated = (hidden > (1 + compliers) / 2) | ((running < 0) & (hidden >= (1 - compliers) / 2))
    mean = np.sin(running / 15) + treated * (1 + running / 60) + 3 * hidden + measured.sum(axis=0) / 2
    if binary:
        return _world(running, treated, (random.random(rows) < 0.15 + mean / 10).astype(float), 0.1)
    outcome = mean + random.normal(size=rows) + (0.5 * random.normal(size=clusters)[cluster] if clusters else 0)
    return _world(running, treated, outcome, 1.0, {f"c{k}": Numeric(one) for k, one in enumerate(measured)}, cluster)


def experiment(name, world, analyses=("local_linear",), outcome_type="continuous", **settings):
    protocol = {
        "trial": {
            "treatment": {"column": "d"},
            "outcomes": [{"column": "y", "type": outcome_type}],
            "estimand": "LATE",
        },
        "design": {"strategy": "discontinuity", "running": "x", "cutoff": 0},
        "analyses": [{"name": one, "estimator": "local_linear", **settings} for one in analyses],
    }
    return WithRobustSet(name, protocol, world)


EXPERIMENTS = [
    experiment("sharp", scores),
    experiment("sharp, Lee's elections", elections),
    experiment("the same, at a bandwidth of 0.1", elections, bandwidth=0.1),
    experiment("binary outcome", partial(scores, binary=True), outcome_type="binary"),
    experiment("whole-number scores", partial(scores, whole=True)),
    experiment("ten covariates", partial(scores, covariates=10)),
    experiment("30 clusters across the cutoff", partial(scores, clusters=30)),
    experiment("200 clusters, each on one side", partial(scores, clusters=200, by_cluster=True)),
    experiment("fuzzy", partial(scores, compliers=0.7), ("local_linear", "anderson_rubin")),
    experiment("weak: 10% comply", partial(scores, compliers=0.1), ("local_linear, not reported", "anderson_rubin")),
]
