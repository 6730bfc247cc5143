"""Runs a plan. An analysis that fails is recorded, and the others still run."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from pydantic import BaseModel

from analyzer.anderson_rubin import AndersonRubin
from analyzer.bootstrap import bootstrapped
from analyzer.dose_response import DosePoint
from analyzer.estimators.base import Estimator
from analyzer.event_study import EventEffect
from analyzer.front_door.findings import FrontDoorFindings
from analyzer.heterogeneity import Heterogeneity
from analyzer.inference import ArmMeans, Estimate, Measure, contrasts, effects_of, is_ratio
from analyzer.information import require_information
from analyzer.local_results import FitAtCutoff, Overidentification
from analyzer.modification import Modification
from analyzer.outcome import Outcome
from analyzer.sample import FrozenDesign, Sample
from analyzer.sensitivity import Sensitivity, assess
from analyzer.subgroups import Interaction, Subgroup, subgroup_fields
from analyzer.survival.curves import Curves, Proportionality
from designer.panel.pooling import LeadTest
from prespec_core.arrays import Floats, guarded_arithmetic
from prespec_core.errors import PrespecError
from prespec_core.native_threads import reproducible_arithmetic
from prespec_core.parallel import share_out, thread_count
from prespec_core.progress import announce

MOST_UNITS_AT_ONCE = 8_000_000  # over all the outcomes that are in hand, which bounds the memory


class ArmOutcome(BaseModel):
    name: str
    observed: int  # among the arm's kept units
    missing: int
    crude_mean: float | None = None
    mean: float | None = None  # as estimated, had the whole population been in this arm


class Result(BaseModel):
    """With several levels, the estimates are under `contrasts`. An estimate with no valid interval has no `se`."""

    estimator: str
    estimand: str
    measure: Measure
    outcome: str
    prespecified: bool = True
    estimate: float | None = None
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    adjusted_p_value: float | None = None
    calibrated: Estimate | None = None  # by the negative controls
    contrasts: dict[str, Estimate] | None = None
    event_time: dict[str, EventEffect] | None = None
    leads: LeadTest | None = None
    heterogeneity: Heterogeneity | None = None
    arms: list[ArmOutcome]
    reading: str | None = None
    notes: list[str] = []  # what the analysis bounded, left out or chose
    horizon: float | None = None
    curves: Curves | None = None
    proportionality: Proportionality | None = None
    sensitivity: Sensitivity | None = None
    error: str | None = None
    subgroups: dict[str, dict[str, Subgroup]] | None = None
    interaction: dict[str, Interaction] | None = None
    modification: Modification | None = None
    dose_response: list[DosePoint] | None = None
    first_stage_f: float | None = None  # among the units that have the outcome
    weak: bool | None = None  # only `anderson_rubin` can then be trusted
    anderson_rubin: AndersonRubin | None = None
    overidentification: Overidentification | None = None
    means_by_instrument: dict[str, float] | None = None
    bandwidth: float | None = None
    at_cutoff: FitAtCutoff | None = None
    front_door: FrontDoorFindings | None = None

    @property
    def estimates(self) -> dict[str | None, Estimate]:
        """By level, or under None where there is one contrast."""
        if self.se is None:
            return {level: one for level, one in (self.contrasts or {}).items()}  # noqa: C416
        return {None: Estimate.model_validate(self, from_attributes=True)}


def _arm_outcome(sample: Sample, arm: int) -> ArmOutcome:
    values = np.compress(sample.observed & sample.arms[arm], sample.values)
    kept = np.count_nonzero(sample.members & sample.arms[arm])
    has_mean = values.size and sample.outcome.type != "time_to_event"  # censored times have none
    name, crude_mean = sample.frozen.cohort.arm_names[arm], values.mean() if has_mean else None
    return ArmOutcome(name=name, observed=values.size, missing=kept - values.size, crude_mean=crude_mean)


def _estimated(analysis: Estimator, sample: Sample, means: ArmMeans, resampled: bool) -> dict[str, Any]:
    if not means.by_log_weight:
        effect = effects_of(means, analysis.measure)[0][0]
        return {"estimate": float(np.exp(effect) if is_ratio(analysis.measure) else effect)}
    estimates, notes = (
        bootstrapped(analysis, sample, means) if resampled else (contrasts(means, analysis.measure, sample), [])
    )
    by_level = {"contrasts": dict(zip(sample.frozen.cohort.arm_names[1:], estimates, strict=False))}
    return {"notes": notes, **(dict(estimates[0]) if len(estimates) == 1 else by_level)}


def run_analysis(analysis: Estimator, sample: Sample, *, in_full: bool = True) -> Result:
    """Without `in_full`, only the estimate and its sandwich interval."""
    result = Result(
        estimator=analysis.estimator,
        estimand=analysis.estimand(sample),
        measure=analysis.measure,
        outcome=sample.outcome.column,
        reading=analysis.reading(sample),
        arms=[_arm_outcome(sample, arm) for arm in range(len(sample.arms))],
    )
    try:
        with guarded_arithmetic():
            require_information(sample, analysis)
            means = analysis.arm_means(sample)
            found = _estimated(analysis, sample, means, in_full and analysis.variance == "bootstrap")
            if in_full:
                for more in (means.details(), subgroup_fields(analysis, sample)):
                    found |= {**more, "notes": [*found.get("notes", ()), *more.get("notes", ())]}
    except PrespecError as error:
        return result.model_copy(update={"error": str(error)})
    if means.are_levels and not sample.frozen.is_dose:
        for arm, mean in zip(result.arms, means.values.tolist(), strict=True):
            arm.mean = mean
    result = result.model_copy(update=found)
    return result.model_copy(update={"sensitivity": assess(analysis, sample, result)}) if in_full else result


def _run_on_outcome(
    frozen: FrozenDesign, work: tuple[Outcome, list[Estimator], Floats], *, is_dry_run: bool
) -> dict[str, Result]:
    outcome, analyses, sealed = work
    sample, results = Sample(frozen, outcome, sealed, is_dry_run=is_dry_run), {}
    for analysis in analyses:
        announce(f"Running the analysis {analysis.name}")
        results[analysis.name] = run_analysis(analysis, sample)
    return results


@reproducible_arithmetic()
def run_analyses(
    frozen: FrozenDesign,
    outcomes: Sequence[Outcome],
    sealed: Mapping[str, Floats],
    analyses: Sequence[Estimator],
    *,
    is_dry_run: bool = False,
) -> dict[str, Result]:
    work = [(outcome, own, sealed[outcome.column]) for outcome, own in by_outcome(outcomes, analyses)]
    run = partial(_run_on_outcome, is_dry_run=is_dry_run)
    # A resampled analysis shares its own work out, which keeps more workers busy than the outcomes would.
    if any(one.variance == "bootstrap" for one in analyses):
        found = [run(frozen, one) for one in work]
    else:
        is_large = frozen.size * min(thread_count(), len(work)) > MOST_UNITS_AT_ONCE
        found = share_out(run, frozen, work, "Analysing the outcomes", one_at_a_time=is_large)
    results = {name: result for some in found for name, result in some.items()}
    return {analysis.name: results[analysis.name] for analysis in analyses}


def by_outcome(outcomes: Sequence[Outcome], analyses: Sequence[Estimator]) -> Iterator[tuple[Outcome, list[Estimator]]]:
    """The outcomes that are analysed, each with its analyses."""
    for outcome in outcomes:
        if own := [one for one in analyses if (one.outcome or outcomes[0].column) == outcome.column]:
            yield outcome, own
