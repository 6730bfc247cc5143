"""Runs the plan on simulated outcomes, so that what can be known blind fails before the unlock."""

from collections.abc import Sequence

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.outcome import Outcome
from analyzer.results import by_outcome, run_analyses
from analyzer.sample import FrozenDesign
from analyzer.simulation import simulator_for
from prespec_core.errors import Refusal


def dry_run(frozen: FrozenDesign, outcomes: Sequence[Outcome], analyses: Sequence[Estimator], seed: int) -> None:
    random = np.random.default_rng(seed)
    sealed = {
        outcome.column: frozen.among_eligible(simulator_for(frozen, outcome).harmless(own, random))
        for outcome, own in by_outcome(outcomes, analyses)
    }
    results = run_analyses(frozen, outcomes, sealed, analyses, is_dry_run=True)
    failures = [f"The analysis `{name}`: {result.error}" for name, result in results.items() if result.error]
    for name, result in results.items():
        findings = result.sensitivity.findings.items() if result.sensitivity else ()
        failures += [f"`{method}` of the analysis `{name}`: {one.error}" for method, one in findings if one.error]
    if failures:
        raise Refusal("\n".join(["The plan fails its dry run on simulated outcomes, so it is not frozen.", *failures]))
