"""The front door, selected samples and transport. Each truth is a mean over two million simulated units."""

from functools import cache, partial

import numpy as np

from benchmarks.intervals.experiment import Experiment, World
from designer.cohort import Cohort, Outside
from designer.estimand import Estimand
from prespec_core.arrays import expit
from prespec_core.columns import Categorical, Numeric

MANY = 2_000_000
OUTCOMES = [{"column": "score", "type": "continuous"}, {"column": "event", "type": "binary"}]


def _cohort(treated, covariates, **more):
    return Cohort(Categorical(treated.astype(np.int8), ("control", "treated")), covariates, **more)


def _contrast(means, analysis):
    control, treated = means[analysis.outcome or "score"]
    return treated / control if analysis.measure == "ratio" else treated - control


def _door_units(random, size, numeric, spread, clustered=False):
    """The covariate, the arm, and by treatment the mediators and the expected outcomes."""
    clusters = np.arange(size) // 20

    def noise():
        own = random.standard_normal(size)
        return 0.5 * random.standard_normal(clusters[-1] + 1)[clusters] + 0.75**0.5 * own if clustered else own

    age, hidden, arms = spread * random.standard_normal(size), noise(), np.array([[0], [1]])
    treated = random.random(size) < expit(-0.3 + hidden + 0.6 * age)
    visits = (random.logistic(size=size) < -1 + 1.5 * arms + 0.7 * age) * 1.0
    other = (
        0.7 * arms + 0.4 * age + 0.5 * visits + noise() if numeric else np.digitize(0.6 * arms + noise(), [-0.3, 0.8])
    )
    index = 0.8 * visits + 0.5 * other + 0.5 * age + 0.7 * hidden
    return age, treated, clusters, (visits, other), {"score": index, "event": expit(index - 1.5)}


@cache
def _door_truths(estimand, numeric, spread):
    _, treated, _, _, means = _door_units(np.random.default_rng(0), MANY, numeric, spread)
    return {name: both[:, estimand.members(treated)].mean(axis=1) for name, both in means.items()}


def _door_world(random, size, numeric, spread, clustered, gaps):
    age, treated, clusters, mediators, means = _door_units(random, size, numeric, spread, clustered)
    own = treated.astype(int), np.arange(size)
    score = means["score"][own] + random.standard_normal(size)
    if gaps:
        score[random.random(size) < expit(-1.5 + mediators[0][own] + 0.4 * age)] = np.nan
    seen = {"score": score, "event": random.random(size) < means["event"][own]}
    return World(
        _cohort(treated, {"age": Numeric(age)} if spread else {}, clusters=clusters if clustered else None),
        {name: np.vstack([one, *(both[own] for both in mediators), mediators[0][own]]) for name, one in seen.items()},
        lambda analysis, frozen: _contrast(_door_truths(frozen.estimand, numeric, spread), analysis),
    )


def _front_door(name, numeric=False, spread=0, clustered=False, gaps=False, estimand=Estimand.ATE):
    weighted = {"missing": "weight", "missing_predictors": {"visited": "numeric"}} if gaps else {}
    protocol = {
        "trial": {
            "treatment": {"column": "drug"},
            "outcomes": [OUTCOMES[0] | weighted, OUTCOMES[1]],
            "estimand": estimand,
        },
        "design": {
            "strategy": "front_door",
            "mediators": {"visits": "categorical", "other": "numeric" if numeric else "categorical"},
        },
        "analyses": [
            {"name": "difference", "estimator": "front_door"},
            {"name": "risk ratio", "estimator": "front_door", "outcome": "event", "measure": "ratio"},
        ],
    }
    world = partial(_door_world, numeric=numeric, spread=spread, clustered=clustered, gaps=gaps)
    return Experiment(f"front door: {name}", protocol, world)


def _people(random, size, selected=False):
    """Age and stage, which selection acts on; smoking, which follows from age; and the expected outcomes."""
    age, arms = random.normal(-0.5 * selected, 1, size), np.array([[0], [1]])
    stage = random.choice(3, size, p=[0.2, 0.3, 0.5] if selected else None)
    smoker = (random.random(size) < expit(0.5 * age)) * 1.0
    index = 0.5 * age + 0.3 * stage + 0.5 * smoker + arms * (0.5 + 0.6 * age - 0.3 * stage)
    columns = {"age": Numeric(age), "stage": Categorical(stage, ("I", "II", "III")), "smoker": Numeric(smoker)}
    return columns, {"score": index, "event": expit(index - 1.5)}


@cache
def _population_truths():
    return {name: both.mean(axis=1) for name, both in _people(np.random.default_rng(0), MANY)[1].items()}


def _selected_world(random, size, outside_size, variables, randomized, clustered):
    study, means = _people(random, size, selected=True)
    lean = 0 if randomized else -0.4 + 0.4 * study["age"].values + 0.6 * study["smoker"].values
    treated, clusters = random.random(size) < expit(lean + np.zeros(size)), np.arange(size) // 20
    own, shared = (treated.astype(int), np.arange(size)), 0.5 * clustered * random.standard_normal((2, size))
    sealed = {
        "score": means["score"][own] + random.standard_normal(size) + shared[own[0], clusters],
        "event": (random.random(size) < means["event"][own]) * 1.0,
    }
    theirs = _people(random, outside_size)[0]
    outside = Outside({name: theirs[name] for name in variables}, outside_size)
    cohort = _cohort(treated, study, clusters=clusters if clustered else None, outside=outside)
    return World(cohort, sealed, lambda analysis, _: _contrast(_population_truths(), analysis))


def _selected(name, outside_size, variables=("age", "smoker", "stage"), randomized=False, clustered=False):
    estimators = ["difference", "standardization", *["aipw"] * (not randomized)]
    design = {
        "strategy": "randomized" if randomized else "backdoor",
        "population": {"source": "none", "variables": variables},
    }
    protocol = {
        "trial": {"treatment": {"column": "drug"}, "outcomes": OUTCOMES},
        "design": design,
        "analyses": [
            *({"name": one, "estimator": one} for one in estimators),
            *(
                {"name": f"{one}, risk ratio", "estimator": one, "outcome": "event", "measure": "ratio"}
                for one in estimators
            ),
        ],
    }
    world = partial(
        _selected_world, outside_size=outside_size, variables=variables, randomized=randomized, clustered=clustered
    )
    return Experiment(f"population: {name}", protocol, world)


EXPERIMENTS = [
    _front_door("two discrete mediators"),
    _front_door("two discrete mediators and a covariate", spread=1),
    _front_door("a numeric mediator too, and a covariate", numeric=True, spread=1),
    _front_door("the same, ATT", numeric=True, spread=1, estimand=Estimand.ATT),
    _front_door("the same, in 100 clusters", numeric=True, spread=1, clustered=True),
    _front_door("the same, with missing outcomes", numeric=True, spread=1, gaps=True),
    _selected("2,000 outside", 2000),
    _selected("300 outside", 300),
    _selected("a confounder that the outside sample lacks", 2000, ("age", "stage")),
    _selected("a trial in 100 clusters", 2000, ("age", "stage"), randomized=True, clustered=True),
]
