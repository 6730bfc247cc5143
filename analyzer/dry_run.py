"""Runs the plan on simulated outcomes, so that what can be known blind fails before the unlock."""

from collections.abc import Iterator, Sequence

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.negative_controls import control_analyses
from analyzer.outcome import Outcome
from analyzer.results import Result, by_outcome, run_analyses
from analyzer.sample import FrozenDesign
from analyzer.simulation import simulator_for
from prespec_core.arrays import Floats
from prespec_core.columns import rows_where, take
from prespec_core.errors import InputError, Refusal
from prespec_core.model_matrix import ModelMatrix

# Among a few units, simulated events can agree in every pair, say. So a failure counts only if it recurs.
FEW_UNITS, DRAWS_FOR_FEW = 100, 8
PLAIN = {"variance": "sandwich", "sensitivity": ()}


def _harmless(
    frozen: FrozenDesign, outcome: Outcome, analyses: Sequence[Estimator], random: np.random.Generator
) -> Floats:
    """A design that is built again keeps other units, so those that this one dropped get outcomes too."""
    sealed = frozen.among_eligible(simulator_for(frozen, outcome).harmless(analyses, random))
    kept = frozen.among_eligible(frozen.design.kept.astype(float)) == 1
    dropped = np.flatnonzero(frozen.completed.included & ~kept)
    sealed[..., dropped] = sealed[..., np.resize(np.flatnonzero(kept), dropped.size)]
    return sealed


def _errors(name: str, result: Result) -> list[str]:
    findings = result.sensitivity.findings.items() if result.sensitivity else ()
    return [f"The analysis `{name}`: {result.error}"] * bool(result.error) + [
        f"`{method}` of the analysis `{name}`: {one.error}" for method, one in findings if one.error
    ]


def _failures(
    frozen: FrozenDesign, outcomes: Sequence[Outcome], analyses: Sequence[Estimator], seed: int
) -> dict[str, list[str]]:
    """By analysis."""
    random, failures = np.random.default_rng(seed), dict[str, list[str]]()
    smallest_arm = (frozen.arms & frozen.design.kept).sum(axis=1).min()
    for _ in range(DRAWS_FOR_FEW if smallest_arm <= FEW_UNITS else 1):
        sealed = {one.column: _harmless(frozen, one, own, random) for one, own in by_outcome(outcomes, analyses)}
        results = run_analyses(frozen, outcomes, sealed, analyses, is_dry_run=True)
        failures |= {name: _errors(name, result) for name, result in results.items()}
        # A bootstrap is slow, and has averaged over many draws already.
        if not (analyses := [one for one in analyses if failures[one.name] and one.variance != "bootstrap"]):
            break
    return {name: errors for name, errors in failures.items() if errors}


def _variants(outcomes: Sequence[Outcome], analyses: Sequence[Estimator]) -> Iterator[tuple[Outcome, list[Estimator]]]:
    """What the plan's own analyses do not try."""
    tried = {outcome.type for outcome, own in by_outcome(outcomes, analyses) if analyses[0] in own}
    on_controls = control_analyses(outcomes, analyses[:1])
    for control in outcomes:
        # Simulated outcomes differ only by their type.
        if (analysis := on_controls.get(control.column)) and control.type not in tried:
            tried.add(control.type)
            yield control, [analysis.model_copy(update=PLAIN)]
    for outcome, own in by_outcome(outcomes, analyses):
        # A subgroup may lack simulated events by luck, so its models are tried on a continuous outcome.
        grouped = [one for one in own if one.subgroups or one.by_stratum]
        if outcome.type == "binary" and grouped:
            as_differences = [one.model_copy(update={**PLAIN, "measure": "difference"}) for one in grouped]
            yield outcome.model_copy(update={"type": "continuous"}), as_differences


def _undefined_missing_terms(frozen: FrozenDesign, outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Simulated outcomes have no gaps, so the model of being observed is never fitted to them."""
    kept = frozen.design.kept
    for outcome in (one for one in outcomes if one.missing_terms):
        known = tuple(term for term in frozen.terms(outcome.missing_terms) if set(term.variables) <= {*frozen.columns})
        try:
            ModelMatrix.of(known, take(frozen.columns, rows_where(kept)), int(kept.sum()))
        except InputError as error:
            yield f"The `missing_terms` of `{outcome.column}`: {error}"


def _distinct(outcomes: Sequence[Outcome], analyses: Sequence[Estimator]) -> list[Estimator]:
    """One analysis stands for the same on other outcomes of its kind, since the simulation cannot tell those apart."""
    first: dict[tuple[str, str], Estimator] = {}
    for outcome, own in by_outcome(outcomes, analyses):
        kind = outcome.model_dump_json(include={"type", "missing", "competing"})
        for analysis in own:
            first.setdefault((kind, analysis.model_dump_json(exclude={"name", "outcome"})), analysis)
    return list(first.values())


def dry_run(frozen: FrozenDesign, outcomes: Sequence[Outcome], analyses: Sequence[Estimator], seed: int) -> None:
    failures = _failures(frozen, outcomes, _distinct(outcomes, analyses), seed)
    for outcome, own in _variants(outcomes, analyses):
        if untried := [one for one in own if one.name not in failures]:
            where = f" (On the negative control `{outcome.column}`.)" * bool(outcome.role)
            found = _failures(frozen, [outcome], untried, seed)
            failures |= {name: [error + where for error in errors] for name, errors in found.items()}
    lines = [*_undefined_missing_terms(frozen, outcomes), *(line for errors in failures.values() for line in errors)]
    if lines:
        raise Refusal("\n".join(["The plan fails its dry run on simulated outcomes, so it is not frozen.", *lines]))
