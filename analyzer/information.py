"""Whether a sample's outcomes hold enough for any estimate."""

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.sample import Sample
from prespec_core.errors import Refusal


def require_information(sample: Sample, analysis: Estimator) -> None:
    name, ranges = sample.outcome.column, []
    for arm, units in zip(sample.frozen.cohort.arm_names, sample.arms, strict=True):
        values = np.compress(sample.observed & units, sample.values)
        if values.size < 2:
            raise Refusal(f"Fewer than two units of the arm `{arm}` are left to analyse, too few for a variance.")
        undefined_at = {"ratio": (0,), "odds_ratio": (0, 1)}.get(analysis.measure, ())
        if sample.outcome.type == "binary" and analysis.compares_arms and values.mean() in undefined_at:
            which = "Every" if values[0] else "No"
            raise Refusal(f"{which} unit of the arm `{arm}` has the event `{name}`, so this ratio does not exist.")
        ranges.append((values.min(), values.max()))
    if sample.outcome.type == "time_to_event":
        return
    if not np.ptp(ranges):
        raise Refusal(f"`{name}` is the same for every unit, so there is nothing to estimate.")
    if analysis.compares_arms and not np.ptp(ranges, axis=1).any():
        raise Refusal(f"`{name}` does not vary within any arm, so the variance is zero and there is no interval.")
