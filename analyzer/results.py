"""Runs a plan. An analysis that fails is recorded, and the others still run."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from analyzer.estimators.base import Estimator
from analyzer.inference import Estimate, Measure, contrasts
from analyzer.outcome import Outcome
from analyzer.sample import FrozenDesign, Sample
from prespec_core.arrays import Floats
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
    """With several levels, the estimates are under `contrasts`."""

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
    arms: list[ArmOutcome]
    reading: str | None = None
    error: str | None = None

    @property
    def estimates(self) -> dict[str | None, Estimate]:
        """By level, or under None where there is one contrast."""
        if self.estimate is None:
            return {level: one for level, one in (self.contrasts or {}).items()}  # noqa: C416
        return {None: Estimate.model_validate(self, from_attributes=True)}


def _arm_outcome(sample: Sample, arm: int) -> ArmOutcome:
    values = sample.values[sample.observed & sample.arms[arm]]
    kept = np.count_nonzero(sample.frozen.design.kept & sample.arms[arm])
    name, crude_mean = sample.frozen.cohort.arm_names[arm], values.mean() if values.size else None
    return ArmOutcome(name=name, observed=values.size, missing=kept - values.size, crude_mean=crude_mean)


def _require_information(sample: Sample, result: Result) -> None:
    name, observed = sample.outcome.column, sample.values[sample.observed]
    for arm in result.arms:
        if arm.observed < 2:
            raise Refusal(f"Fewer than two units of the arm `{arm.name}` are left to analyse, too few for a variance.")
        undefined_at = {"difference": (), "ratio": (0,), "odds_ratio": (0, 1)}[result.measure]
        if sample.outcome.type == "binary" and arm.crude_mean in undefined_at:
            which = "Every" if arm.crude_mean else "No"
            raise Refusal(f"{which} unit of the arm `{arm.name}` has the event `{name}`, so this ratio does not exist.")
    if observed.min() == observed.max():
        raise Refusal(f"`{name}` is the same for every unit, so there is nothing to estimate.")


def run_analysis(analysis: Estimator, sample: Sample) -> Result:
    result = Result(
        estimator=analysis.estimator,
        estimand=sample.frozen.estimand,
        measure=analysis.measure,
        outcome=sample.outcome.column,
        reading=analysis.reading(sample),
        arms=[_arm_outcome(sample, arm) for arm in range(len(sample.arms))],
    )
    try:
        _require_information(sample, result)
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            means = analysis.arm_means(sample)
            estimates = contrasts(means, analysis.measure, sample)
    except PrespecError as error:
        return result.model_copy(update={"error": str(error)})
    except (FloatingPointError, np.linalg.LinAlgError) as error:
        return result.model_copy(update={"error": f"The arithmetic failed ({error}). Rescale extreme values."})
    for arm, mean in zip(result.arms, [] if sample.frozen.is_dose else means.values.tolist(), strict=False):
        arm.mean = mean
    by_level = {"contrasts": dict(zip(sample.frozen.cohort.arm_names[1:], estimates, strict=False))}
    return result.model_copy(update=dict(estimates[0]) if len(estimates) == 1 else by_level)


@reproducible_arithmetic()
def run_analyses(
    frozen: FrozenDesign, outcomes: Sequence[Outcome], values: Mapping[str, Floats], analyses: Sequence[Estimator]
) -> dict[str, Result]:
    results = {}
    for outcome in outcomes:
        sample = Sample(frozen, outcome, values[outcome.column])
        for analysis in analyses:
            if (analysis.outcome or outcomes[0].column) == outcome.column:
                announce(f"Running the analysis {analysis.name}")
                results[analysis.name] = run_analysis(analysis, sample)
    return {analysis.name: results[analysis.name] for analysis in analyses}
