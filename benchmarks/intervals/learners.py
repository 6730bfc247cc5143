"""Cross-fitted learners. `dr_learner` has the estimate and the interval of `dml`, and the other learners have none."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.intervals.experiment import Experiment, World
from designer.cohort import Cohort
from prespec_core.arrays import expit
from prespec_core.columns import Numeric

NAMES = [f"x{number}" for number in range(6)]
RIGHT_TERMS = "abs(x0) + I(x1 > 0) + x2"


def world(random, rows, binary=False, clustered=False, varies=0.3):
    """Two curves confound, which a regression on the main effects misses."""
    x = random.normal(size=(len(NAMES), rows))
    bend, step = np.abs(x[0]) - 0.8, (x[1] > 0) - 0.5
    treated = random.random(rows) < expit(0.7 * bend + 0.8 * step + 0.3 * x[2] - 0.4)
    clusters = np.arange(rows) // 20
    base, effect = 1.5 * bend + step + 0.5 * x[2] + 0.5 * np.tanh(x[3] * x[4]), 0.5 + varies * x[3]
    means = expit(np.array([base, base + effect]) - 1) if binary else np.array([base, base + effect])
    own = np.where(treated, means[1], means[0])
    values = random.random(rows) < own if binary else own + random.normal(size=rows)
    cohort = Cohort.of_two_arms(treated, {name: Numeric(column) for name, column in zip(NAMES, x, strict=True)})
    if clustered:
        shocks = 0.5 * random.normal(size=(2, clusters.max() + 1))
        values, cohort = values + shocks[treated.astype(int), clusters], replace(cohort, clusters=clusters)

    def truth(analysis, frozen):
        control, exposed = np.average(means[:, frozen.rows], axis=1, weights=frozen.population.values)
        return exposed / control if analysis.measure == "ratio" else exposed - control

    return World(cohort, {"y": values.astype(float)}, truth)


def analysis(estimator, model=None, **more):
    return {
        "name": f"{estimator} {model}" if model else estimator,
        "estimator": estimator,
        **({"model": model} if model else {}),
        **more,
    }


def protocol(propensity, analyses, estimand="ATE", kind="continuous"):
    return {
        "trial": {"treatment": {"column": "a"}, "outcomes": [{"column": "y", "type": kind}], "estimand": estimand},
        "covariates": dict.fromkeys(NAMES, "numeric"),
        "design": {"propensity": propensity},
        "analyses": analyses,
    }


RIGHT, WRONG, DML = {"terms": RIGHT_TERMS}, {"model": "logistic"}, analysis("dml", "gradient_boosting")
EXPERIMENTS = [
    Experiment("right scores", protocol(RIGHT, [DML, analysis("dml", "linear"), analysis("dml", "lasso")]), world, 150),
    Experiment("wrong scores", protocol(WRONG, [DML, analysis("aipw", "gradient_boosting")]), world, 150),
    Experiment(
        "binary outcome, ratio, ATT",
        protocol(RIGHT, [{**DML, "measure": "ratio"}], "ATT", "binary"),
        partial(world, binary=True),
        100,
    ),
    Experiment("100 clusters, ATO", protocol(RIGHT, [DML], "ATO"), partial(world, clustered=True), 100),
    Experiment("lasso scores", protocol({"model": "lasso"}, [analysis("difference"), DML]), world, 100),
    Experiment("boosted scores", protocol({"model": "gradient_boosting"}, [analysis("difference"), DML]), world, 40),
    Experiment(
        "slow learners",
        protocol(RIGHT, [analysis("dml", "random_forest"), analysis("dml", "neural_network")]),
        world,
        30,
    ),
]
