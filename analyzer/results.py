"""Runs a plan. An analysis that fails is recorded, and the others still run."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from analyzer.estimators.base import Estimator
from analyzer.inference import Measure, contrast
from analyzer.outcome import Outcome
from analyzer.sample import FrozenDesign, Sample
from prespec_core.arrays import Floats
from prespec_core.errors import PrespecError, Refusal
from prespec_core.parallel import reproducible_arithmetic
from prespec_core.progress import announce


class ArmOutcome(BaseModel):
    """An arm's kept units, without any adjustment."""

    observed: int
    missing: int
    mean: float | None


class Result(BaseModel):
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
    mean_treated: float | None = None
    mean_control: float | None = None
    treated: ArmOutcome
    control: ArmOutcome
    error: str | None = None


def _arm_outcome(sample: Sample, arm: int) -> ArmOutcome:
    values = sample.values[sample.observed & sample.arms[arm]]
    kept = np.count_nonzero(sample.frozen.design.kept & sample.arms[arm])
    return ArmOutcome(observed=values.size, missing=kept - values.size, mean=values.mean() if values.size else None)


def _require_information(sample: Sample, result: Result) -> None:
    name, observed = sample.outcome.column, sample.values[sample.observed]
    for label, arm in (("treated", result.treated), ("control", result.control)):
        if arm.observed < 2:
            raise Refusal(f"Fewer than two {label} units are left to analyse, too few for a variance.")
        undefined_at = {"difference": (), "ratio": (0,), "odds_ratio": (0, 1)}[result.measure]
        if sample.outcome.type == "binary" and arm.mean in undefined_at:
            which = "Every" if arm.mean else "No"
            raise Refusal(f"{which} {label} unit has the event `{name}`, so this ratio does not exist.")
    if observed.min() == observed.max():
        raise Refusal(f"`{name}` is the same for every unit, so there is nothing to estimate.")


def _run(analysis: Estimator, sample: Sample) -> Result:
    result = Result(
        estimator=analysis.estimator,
        estimand=sample.frozen.estimand,
        measure=analysis.measure,
        outcome=sample.outcome.column,
        treated=_arm_outcome(sample, 1),
        control=_arm_outcome(sample, 0),
    )
    try:
        _require_information(sample, result)
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            means = analysis.arm_means(sample)
            estimate = contrast(means, analysis.measure, sample)
    except PrespecError as error:
        return result.model_copy(update={"error": str(error)})
    except (FloatingPointError, np.linalg.LinAlgError) as error:
        return result.model_copy(update={"error": f"The arithmetic failed ({error}). Rescale extreme values."})
    control, treated = means.values.tolist()
    return result.model_copy(update={**dict(estimate), "mean_treated": treated, "mean_control": control})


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
                results[analysis.name] = _run(analysis, sample)
    return {analysis.name: results[analysis.name] for analysis in analyses}
