"""The marginal hazard ratio: the treatment alone in a Cox model, under the design's weights."""

from typing import Any, ClassVar, Literal

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.inference import ArmMeans, Measure, influence_values, joint_p_value
from analyzer.outcome import OutcomeType
from analyzer.sample import Sample
from analyzer.survival.curves import Proportionality, curves_of
from analyzer.survival.partial_likelihood import PartialLikelihood
from analyzer.survival.risk_sets import EVENT, follow
from designer.plan import TreatmentKind
from prespec_core.errors import Refusal


def proportionality(fit: PartialLikelihood, sample: Sample) -> Proportionality:
    """The usual test's variance holds only without weights, so this one is the sandwich's."""
    if (trend := fit.trend()) is None:
        return Proportionality(p_value=None)
    score, slopes = trend
    influence = influence_values(ArmMeans(score, [(sample.design_weights, slopes)]), sample.frozen)
    return Proportionality(p_value=joint_p_value(score, influence, sample))


class Cox(Estimator):
    estimator: Literal["cox"]
    measure: Measure = "hazard_ratio"

    measures: ClassVar[tuple[Measure, ...]] = ("hazard_ratio",)
    outcome_types: ClassVar[tuple[OutcomeType, ...]] = ("time_to_event",)
    references: ClassVar[tuple[str, ...]] = (
        "Cox DR (1972). Regression models and life-tables. Journal of the Royal Statistical Society B 34:187-220.",
        "Binder DA (1992). Fitting Cox's proportional hazards models from survey data. Biometrika 79:139-147.",
        "Grambsch PM, Therneau TM (1994). Proportional hazards tests and diagnostics based on weighted residuals. "
        "Biometrika 81:515-526.",
    )

    def arm_means(self, sample: Sample) -> ArmMeans:
        arms = follow(sample)
        for name, arm in zip(sample.frozen.cohort.arm_names, arms, strict=True):
            if not (arm.ending == EVENT).any():
                raise Refusal(f"No unit of the arm `{name}` had the event, so the hazard ratio does not exist.")
        fit = PartialLikelihood(arms, sample.frozen.size)
        ratios = np.exp(fit.log_ratios)

        def details() -> dict[str, Any]:
            return {"curves": curves_of(sample), "proportionality": proportionality(fit, sample)}

        slopes = ratios[:, None] * fit.slopes
        return ArmMeans(ratios, [(sample.design_weights, slopes)], are_levels=False, details=details)

    def reading(self, sample: Sample) -> str | None:
        if sample.outcome.competing:
            return (
                "This hazard is cause-specific: the rate among those who have had neither this event nor a competing "
                "one. It does not say how the risk changes."
            )
        return None

    def describe(self, kind: TreatmentKind) -> str:
        return (
            "The marginal hazard ratio is from a Cox model of the treatment alone, under the frozen design's weights, "
            "with Breslow's handling of ties. A competing event ends the time at risk. Proportionality was checked by "
            "a score test for a trend in the ratio, with a sandwich variance. Within an arm, censoring was taken to be "
            "unrelated to prognosis."
        )
