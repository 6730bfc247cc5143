"""The primary analysis on outcomes that treatment cannot affect, where any effect that it finds is bias."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from analyzer.calibration import FEWEST_CONTROLS, SystematicError
from analyzer.estimators.base import Estimator
from analyzer.estimators.kaplan_meier import KaplanMeier
from analyzer.inference import is_ratio
from analyzer.outcome import Outcome
from analyzer.results import Result, run_analysis
from analyzer.sample import FrozenDesign, Sample
from analyzer.survival.incidence import Incidence
from analyzer.survival.risk_sets import follow
from designer.gates import verdict
from designer.summary import GateResult
from prespec_core.arrays import Floats
from prespec_core.native_threads import reproducible_arithmetic
from prespec_core.progress import announce


class Controls(BaseModel):
    results: dict[str, Result]  # by outcome
    systematic_error: SystematicError | None = None
    ease: float | None = None
    gate: GateResult | None = None  # `max_ease`, if it is set


def stands_in(primary: Estimator, control: Outcome, primary_outcome: Outcome) -> bool:
    """Whether the primary analysis can be run on a control as it is."""
    if control.type == primary_outcome.type:
        return True
    return primary.measure == "difference" and {control.type, primary_outcome.type} == {"binary", "continuous"}


def control_analyses(outcomes: Sequence[Outcome], analyses: Sequence[Estimator]) -> dict[str, Estimator | None]:
    """For each control: the primary analysis if that fits it, or else the first that names it."""
    primary = analyses[0]
    primary_outcome = next(one for one in outcomes if primary.outcome in (None, one.column))
    return {
        control.column: primary.model_copy(
            update={"outcome": control.column, "subgroups": (), "sensitivity": (), "by_stratum": False}
        )
        if stands_in(primary, control, primary_outcome)
        else next((one for one in analyses if one.outcome == control.column), None)
        for control in outcomes
        if control.role
    }


def _unit_of_bias(sample: Sample, result: Result, horizon: float | None) -> float:
    """The standard deviation of what is compared. Whatever comes after the horizon has no part in it."""
    if is_ratio(result.measure):
        return 1.0
    if horizon is None:
        return float(sample.values[sample.observed].std())
    if result.measure == "difference":
        risk = float(np.mean([arm.mean or 0 for arm in result.arms]))
        return math.sqrt(risk * (1 - risk))
    curves = [Incidence(arm) for arm in follow(sample)]
    lost = [(one.jumps, np.maximum(horizon - one.times, 0)) for one in curves]
    mean, square = (np.mean([chances @ time**power for chances, time in lost]) for power in (1, 2))
    return math.sqrt(square - mean**2)


def _effect(result: Result) -> float:
    """The centre of the interval, which at a cutoff is the estimate less its bias."""
    assert result.estimate is not None and result.lower is not None and result.upper is not None
    return math.log(result.estimate) if is_ratio(result.measure) else (result.lower + result.upper) / 2


@reproducible_arithmetic()
def analyze_controls(
    frozen: FrozenDesign, outcomes: Sequence[Outcome], sealed: Mapping[str, Floats], analyses: Sequence[Estimator]
) -> Controls:
    controls, plan, comparable = Controls(results={}), control_analyses(outcomes, analyses), []
    for outcome in outcomes:
        if analysis := plan.get(outcome.column):
            announce(f"Analysing the negative control {outcome.column}")
            sample = Sample(frozen, outcome, sealed[outcome.column])
            result = controls.results[outcome.column] = run_analysis(
                analysis, sample, in_full=analysis.variance == "bootstrap"
            )
            if analysis.name == analyses[0].name and result.se:
                unit = _unit_of_bias(sample, result, analysis.horizon if isinstance(analysis, KaplanMeier) else None)
                comparable.append(np.array([_effect(result), result.se]) / unit)
    if len(comparable) >= FEWEST_CONTROLS:
        controls.systematic_error = SystematicError.fit(*np.transpose(comparable))
        controls.ease = controls.systematic_error.expected_absolute
    if limit := (gates := frozen.brief.plan.gates).max_ease:
        finding = "The negative controls show an expected absolute systematic error of VALUE."
        remedy = f"It needs estimates for {FEWEST_CONTROLS} controls. " * (controls.ease is None)
        remedy += "Improve the design by an amendment: the real outcomes are still sealed."
        controls.gate = gates.with_waiver("max_ease", verdict(controls.ease, limit, True, finding, remedy))
    return controls


def calibrate(result: Result, sample: Sample, controls: Controls) -> None:
    """Adds to the primary result what it would be without the bias that the controls show."""
    if controls.systematic_error and result.se and not result.weak:
        unit = _unit_of_bias(sample, result, result.horizon)
        result.calibrated = controls.systematic_error.calibrate(_effect(result), result.se, unit, result.measure)
