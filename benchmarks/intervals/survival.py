"""Times to an event. Each unit's hazards are constant, so the population's are not, nor are they proportional."""

from functools import partial

import numpy as np
from scipy.optimize import brentq

from benchmarks.intervals.experiment import Experiment, World
from designer.cohort import Cohort
from prespec_core.arrays import expit
from prespec_core.columns import Numeric

HORIZON, END, LOSS_RATE = 5.0, 8.0, 0.05
ANALYSES = [
    {"name": f"kaplan_meier, {measure}", "estimator": "kaplan_meier", "horizon": HORIZON, "measure": measure}
    for measure in ("difference", "ratio", "rmst_difference")
] + [{"name": "cox", "estimator": "cox"}]


def limiting_hazard_ratio(own, either, frozen):
    """The root of the expected score, which averages a changing ratio over the follow-up."""
    times, members = (np.arange(40) + 0.5) * END / 40, frozen.population.values > 0
    free = np.exp(-either[:, members, None] * times) * frozen.population.values[members, None]
    at_risk = free.sum(axis=1) * (frozen.arms @ frozen.weights.values)[:, None]
    hazard = (own[:, members, None] * free).sum(axis=1) / free.sum(axis=1)
    both = np.exp(-LOSS_RATE * times) * at_risk.prod(axis=0)
    return brentq(lambda ratio: both @ ((hazard[1] - ratio * hazard[0]) / (at_risk[0] + ratio * at_risk[1])), 0.1, 10)


def world(random, rows, competing=False, discrete=False, confounding=1.0, clusters=None, gaps=False):
    age, severity = random.integers(-1, 2, (2, rows)) * 1.0 if discrete else random.standard_normal((2, rows))
    smoker = (random.random(rows) < 0.4) * 1.0
    clinic = None if clusters is None else np.arange(rows) % clusters
    if clusters:
        age = 0.8 * age + 0.6 * random.standard_normal(clusters)[clinic]
    treated = random.random(rows) < expit(-1.1 + confounding * (0.5 * age + 0.4 * severity + 0.4 * smoker))
    arms = np.array([[0], [1]])
    own = 0.08 * np.exp(0.5 * age + 0.3 * severity + 0.4 * smoker + arms * (-0.4 + 0.1 * age))
    either = own + competing * 0.06 * np.exp(0.5 * age + 0.3 * arms)
    # Within a clinic, a share of the units have the same luck.
    luck = random.exponential(size=rows)
    if clusters:
        luck = np.where(random.random(rows) < 0.3, random.exponential(size=clusters)[clinic], luck)
    time, stop = luck / np.choose(treated, either), np.minimum(random.exponential(1 / LOSS_RATE, rows), END)
    cause = np.where(random.random(rows) < np.choose(treated, own / either), 1.0, 2.0)
    sealed = np.stack([np.minimum(time, stop), cause * (time <= stop)])
    if gaps:
        sealed[:, random.random(rows) > expit(1.5 - 0.5 * age + 0.4 * treated)] = np.nan

    def truth(analysis, frozen):
        one, total = own[:, frozen.rows], either[:, frozen.rows]
        if analysis.estimator == "cox":
            return limiting_hazard_ratio(one, total, frozen)
        means = -one / total * np.expm1(-total * HORIZON)
        if analysis.measure == "rmst_difference":
            means = HORIZON * (1 - one / total) + means / total
        control, case = np.average(means, axis=1, weights=frozen.population.values)
        return case / control if analysis.measure == "ratio" else case - control

    covariates = {"age": Numeric(age), "severity": Numeric(severity), "smoker": Numeric(smoker)}
    return World(Cohort(Cohort.of_two_arms(treated, covariates).treatment, covariates, clinic), {"time": sealed}, truth)


def experiment(name, estimand, design, **features):
    outcome = {"column": "time", "type": "time_to_event", "event": "ending"}
    outcome |= {"competing": ["2"]} if features.get("competing") else {}
    outcome |= {"missing": "weight"} if features.get("gaps") else {}
    protocol = {
        "trial": {"treatment": {"column": "drug"}, "outcomes": [outcome], "estimand": estimand},
        "covariates": dict.fromkeys(("age", "severity", "smoker"), "numeric"),
        "design": design if "strategy" in design else {"adjust": design},
        "analyses": ANALYSES,
    }
    return Experiment(f"{name}, {estimand}", protocol, partial(world, **features))


WEIGHTING, PAIRS = {"method": "weighting"}, {"method": "nearest", "caliper": 0.2}
EXPERIMENTS = [
    *(experiment("weighting", estimand, WEIGHTING) for estimand in ("ATE", "ATT", "ATO")),
    experiment("entropy balancing", "ATT", {"method": "entropy_balancing"}),
    experiment("cbps", "ATE", {"method": "cbps"}),
    experiment("stratification", "ATE", {"method": "stratification"}),
    experiment("nearest within a caliper", "ATT", PAIRS),
    experiment("nearest with replacement", "ATT", {"method": "nearest", "replace": True}),
    experiment("optimal within a caliper", "ATT", PAIRS | {"method": "optimal"}),
    experiment("full matching", "ATE", {"method": "full"}),
    experiment("exact matching", "ATE", {"method": "exact"}, discrete=True),
    experiment("randomized", "ITT", {"strategy": "randomized"}, confounding=0.0),
    experiment("weighting, 100 clusters", "ATE", WEIGHTING, clusters=100),
    experiment("weighting, missing outcomes", "ATE", WEIGHTING, gaps=True),
    experiment("weighting, competing event", "ATE", WEIGHTING, competing=True),
    experiment("nearest, competing event", "ATT", PAIRS, competing=True),
]
