"""Runs the plan on simulated outcomes, so that what can be known blind fails before the unlock."""

from collections.abc import Sequence

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.outcome import Outcome
from analyzer.results import run_analyses
from analyzer.sample import FrozenDesign
from prespec_core.arrays import Floats
from prespec_core.errors import Refusal


def _simulate(outcome: Outcome, frozen: FrozenDesign, random: np.random.Generator) -> Floats:
    values = np.full(frozen.completed.included.size, np.nan)
    drawn = 10 + random.random(frozen.size)  # positive, so that ratios exist
    if outcome.type == "binary":
        # Half of each arm has the event, so no analysis fails by the luck of the draw.
        for arm in frozen.arms:
            units = arm & frozen.design.kept
            drawn[units] = drawn[units] > np.median(drawn[units])
    values[frozen.rows] = drawn
    return values


def dry_run(frozen: FrozenDesign, outcomes: Sequence[Outcome], analyses: Sequence[Estimator], seed: int) -> None:
    random = np.random.default_rng(seed)
    values = {outcome.column: _simulate(outcome, frozen, random) for outcome in outcomes}
    results = run_analyses(frozen, outcomes, values, analyses)
    if failures := [f"The analysis `{name}`: {result.error}" for name, result in results.items() if result.error]:
        raise Refusal("\n".join(["The plan fails its dry run on simulated outcomes, so it is not frozen.", *failures]))
