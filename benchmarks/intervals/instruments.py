"""Instruments, strong and weak. An analysis named `anderson_rubin` is judged by that set, and not by its interval."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from analyzer.results import run_analysis
from benchmarks.intervals.experiment import Experiment, World
from designer.cohort import Cohort
from prespec_core.arrays import expit
from prespec_core.columns import Categorical, Numeric

EFFECT = 1.0


@dataclass(frozen=True)
class WithRobustSet(Experiment):
    def judge(self, analysis, sample, truth):
        if analysis.name != "anderson_rubin":
            return super().judge(analysis, sample, truth)
        result = run_analysis(analysis, sample)
        if result.error:
            return None
        return result.estimate - truth, result.se, result.anderson_rubin.holds(truth)


def encouragement(random, rows, compliers=0.5, clusters=0, binary=False, gaps=False):
    """Age changes the chance of an offer. Always-takers do better and never-takers worse, unmeasured."""
    cluster = random.integers(0, clusters, rows) if clusters else None
    age, hidden = random.normal(size=rows), random.random(rows)
    offered = random.permutation(clusters)[cluster] % 2 == 1 if clusters else random.random(rows) < expit(0.3 * age)
    always, never = hidden > (1 + compliers) / 2, hidden < (1 - compliers) / 2
    treated, effect = always | (offered & ~never), 0.15 if binary else EFFECT
    if binary:
        outcome = (random.random(rows) < 0.1 + 0.4 * hidden + 0.05 * np.tanh(age) + effect * treated).astype(float)
    else:
        outcome = (effect + always) * treated + age + 3 * hidden + (1 + offered / 2) * random.normal(size=rows)
    if clusters:
        outcome += 0.5 * random.normal(size=clusters)[cluster]
    if gaps:
        outcome[random.random(rows) > expit(1 + 0.5 * age + treated - 0.7 * offered)] = np.nan
    treatment, instrument = Categorical(treated.view(np.int8), ("control", "treated")), Numeric(offered.view(np.int8))
    cohort = Cohort(treatment, {"age": Numeric(age)}, cluster, auxiliary={"z0": instrument})

    def truth(analysis, _):
        if analysis.estimator != "itt":
            return effect
        base = 0.3 + effect * (1 - compliers) / 2
        return compliers * effect if analysis.measure == "difference" else 1 + compliers * effect / base

    return World(cohort, {"y": outcome}, truth)


def dose(random, rows, instruments=1, strength=100.0):
    """`strength` is about the mean first-stage F, less 1. The errors' correlation is near 0.9."""
    age, hidden, columns = random.normal(size=rows), random.normal(size=rows), random.normal(size=(instruments, rows))
    amount = (strength / rows) ** 0.5 * columns.sum(axis=0) + age + hidden
    outcome = EFFECT * amount + age + hidden + 0.35 * (1 + np.abs(columns[0]) / 2) * random.normal(size=rows)
    auxiliary = {f"z{number}": Numeric(column + age / 2) for number, column in enumerate(columns)}
    return World(Cohort(Numeric(amount), {"age": Numeric(age)}, auxiliary=auxiliary), {"y": outcome}, lambda *_: EFFECT)


def experiment(name, world, *, instruments=1, is_dose=False, weak=False, further=(), **outcome):
    analyses = [{"name": "anderson_rubin", "estimator": "two_stage"}]
    # With a weak instrument the ordinary interval is shown for contrast: no report leans on it.
    analyses.append({"name": "two_stage, not reported" if weak else "two_stage", "estimator": "two_stage"})
    if not is_dose:
        analyses.append({"name": "itt", "estimator": "itt"})
    protocol = {
        "trial": {
            "treatment": {"column": "d", **({"type": "continuous"} if is_dose else {})},
            "outcomes": [{"column": "y", "type": "continuous", **outcome}],
            "estimand": "LATE",
        },
        "covariates": {"age": "numeric"},
        "design": {"strategy": "instrument", "instruments": [f"z{number}" for number in range(instruments)]},
        "analyses": [*analyses, *further],
    }
    return WithRobustSet(name, protocol, world)


RATIO = {"name": "itt, ratio", "estimator": "itt", "measure": "ratio"}
EXPERIMENTS = [
    experiment("half comply", encouragement),
    experiment("binary outcome", partial(encouragement, binary=True), further=[RATIO], type="binary"),
    experiment("outcomes missing", partial(encouragement, gaps=True), missing="weight"),
    *(experiment(f"{count} clusters", partial(encouragement, clusters=count)) for count in (16, 40, 100)),
    experiment("weak: 3% comply", partial(encouragement, compliers=0.03), weak=True),
    experiment("dose", dose, is_dose=True),
    experiment("dose, three instruments", partial(dose, instruments=3), instruments=3, is_dose=True),
    experiment("weak: F near 2", partial(dose, strength=1), is_dose=True, weak=True),
    experiment(
        "weak: five, F near 2", partial(dose, instruments=5, strength=1), instruments=5, is_dose=True, weak=True
    ),
]
