"""Runs a plan. An analysis that fails is recorded, and the others still run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from analyzer.estimators.base import Estimator
from analyzer.heterogeneity import Heterogeneity
from analyzer.inference import ArmMeans, Estimate, Measure, contrasts, effects_of, is_ratio
from analyzer.outcome import Outcome
from analyzer.sample import FrozenDesign, Sample
from prespec_core.arrays import Floats, guarded_arithmetic
from prespec_core.errors import PrespecError, Refusal
from prespec_core.parallel import reproducible_arithmetic
from prespec_core.progress import announce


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
    contrasts: dict[str, Estimate] | None = None
    heterogeneity: Heterogeneity | None = None
    arms: list[ArmOutcome]
    reading: str | None = None
    notes: list[str] = []  # what the analysis bounded, left out or chose
    error: str | None = None

    @property
    def estimates(self) -> dict[str | None, Estimate]:
        """By level, or under None where there is one contrast."""
        if self.se is None:
            return {level: one for level, one in (self.contrasts or {}).items()}  # noqa: C416
        return {None: Estimate.model_validate(self, from_attributes=True)}


def _arm_outcome(sample: Sample, arm: int) -> ArmOutcome:
    values = sample.values[sample.observed & sample.arms[arm]]
    kept = np.count_nonzero(sample.members & sample.arms[arm])
    name, crude_mean = sample.frozen.cohort.arm_names[arm], values.mean() if values.size else None
    return ArmOutcome(name=name, observed=values.size, missing=kept - values.size, crude_mean=crude_mean)


def _require_information(sample: Sample, result: Result) -> None:
    name, observed = sample.outcome.column, sample.values[sample.observed]
    for arm in result.arms:
        if arm.observed < 2:
            raise Refusal(f"Fewer than two units of the arm `{arm.name}` are left to analyse, too few for a variance.")
        undefined_at = {"ratio": (0,), "odds_ratio": (0, 1)}.get(result.measure, ())
        if sample.outcome.type == "binary" and arm.crude_mean in undefined_at:
            which = "Every" if arm.crude_mean else "No"
            raise Refusal(f"{which} unit of the arm `{arm.name}` has the event `{name}`, so this ratio does not exist.")
    if observed.min() == observed.max() and sample.outcome.type != "time_to_event":
        raise Refusal(f"`{name}` is the same for every unit, so there is nothing to estimate.")


def _estimated(analysis: Estimator, sample: Sample, means: ArmMeans) -> dict[str, Any]:
    if not means.by_log_weight:
        effect = effects_of(means, analysis.measure)[0][0]
        return {"estimate": float(np.exp(effect) if is_ratio(analysis.measure) else effect)}
    estimates = contrasts(means, analysis.measure, sample)
    by_level = {"contrasts": dict(zip(sample.frozen.cohort.arm_names[1:], estimates, strict=False))}
    return dict(estimates[0]) if len(estimates) == 1 else by_level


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
            _require_information(sample, result)
            means = analysis.arm_means(sample)
            found = _estimated(analysis, sample, means) | (means.details() if in_full else {})
    except PrespecError as error:
        return result.model_copy(update={"error": str(error)})
    if means.are_levels and not sample.frozen.is_dose:
        for arm, mean in zip(result.arms, means.values.tolist(), strict=True):
            arm.mean = mean
    return result.model_copy(update=found)


@reproducible_arithmetic()
def run_analyses(
    frozen: FrozenDesign,
    outcomes: Sequence[Outcome],
    sealed: Mapping[str, Floats],
    analyses: Sequence[Estimator],
    *,
    is_dry_run: bool = False,
) -> dict[str, Result]:
    results = {}
    for outcome, own in by_outcome(outcomes, analyses):
        sample = Sample(frozen, outcome, sealed[outcome.column], is_dry_run=is_dry_run)
        for analysis in own:
            announce(f"Running the analysis {analysis.name}")
            results[analysis.name] = run_analysis(analysis, sample)
    return {analysis.name: results[analysis.name] for analysis in analyses}


def by_outcome(outcomes: Sequence[Outcome], analyses: Sequence[Estimator]) -> Iterator[tuple[Outcome, list[Estimator]]]:
    """The outcomes that are analysed, each with its analyses."""
    for outcome in outcomes:
        if own := [one for one in analyses if (one.outcome or outcomes[0].column) == outcome.column]:
            yield outcome, own
