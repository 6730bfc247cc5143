"""The arms' risks at a horizon, or their mean times without the event until then."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from analyzer.estimators.base import Estimator
from analyzer.inference import ArmMeans, Measure
from analyzer.outcome import OutcomeType
from analyzer.sample import Sample
from analyzer.survival.curves import FEW_AT_RISK, curves_of
from analyzer.survival.incidence import Incidence
from analyzer.survival.risk_sets import CENSORED, EVENT, Followed, follow
from designer.plan import TreatmentKind
from prespec_core.errors import Refusal


class KaplanMeier(Estimator):
    estimator: Literal["kaplan_meier"]
    horizon: float = Field(gt=0, le=1e15)

    measures: ClassVar[tuple[Measure, ...]] = ("difference", "ratio", "rmst_difference")
    outcome_types: ClassVar[tuple[OutcomeType, ...]] = ("time_to_event",)
    references: ClassVar[tuple[str, ...]] = (
        "Kaplan EL, Meier P (1958). Nonparametric estimation from incomplete observations. Journal of the American "
        "Statistical Association 53:457-481.",
        "Xie J, Liu C (2005). Adjusted Kaplan-Meier estimator and log-rank test with inverse probability of treatment "
        "weighting for survival data. Statistics in Medicine 24:3089-3110.",
        "Aalen OO, Johansen S (1978). An empirical transition matrix for non-homogeneous Markov chains based on "
        "censored observations. Scandinavian Journal of Statistics 5:141-150.",
    )

    def arm_means(self, sample: Sample) -> ArmMeans:
        arms, names = follow(sample), sample.frozen.cohort.arm_names
        self._require_information(arms, names)
        summary = Incidence.time_without if self.measure == "rmst_difference" else Incidence.risk
        means, slopes = np.zeros(len(arms)), np.zeros(sample.arms.shape)
        for row, arm in enumerate(arms):
            means[row], slopes[row, arm.units] = summary(Incidence(arm), self.horizon)

        def details() -> dict[str, Any]:
            notes = [
                f"Fewer than {FEW_AT_RISK} units of the arm `{name}` were at risk at the horizon, so the interval may "
                "be too narrow."
                for name, arm in zip(names, arms, strict=True)
                if np.count_nonzero(arm.time >= self.horizon) < FEW_AT_RISK and (arm.ending == CENSORED).any()
            ]
            return {"curves": curves_of(sample), "horizon": self.horizon, "notes": notes}

        return ArmMeans(means, [(sample.design_weights, slopes)], details=details)

    def _require_information(self, arms: list[Followed], names: tuple[str, ...]) -> None:
        horizon = f"the horizon of {self.horizon:,.10g}"
        for name, arm in zip(names, arms, strict=True):
            # Where nobody was censored, the whole curve is known.
            if not arm.time.size or (arm.time[-1] < self.horizon and (arm.ending == CENSORED).any()):
                raise Refusal(
                    f"No unit of the arm `{name}` was followed until {horizon}, and a curve is never extended. "
                    "`horizon` is in the units of the outcome's column."
                )
        eventless = [
            name
            for name, arm in zip(names, arms, strict=True)
            if not (arm.ending[arm.time <= self.horizon] == EVENT).any()
        ]
        if len(eventless) == len(arms):
            raise Refusal(f"No unit had the event by {horizon}, so there is nothing to estimate.")
        if eventless and self.measure == "ratio":
            raise Refusal(
                f"No unit of the arm `{eventless[0]}` had the event by {horizon}, so this ratio does not exist."
            )

    def reading(self, sample: Sample) -> str | None:
        if not sample.outcome.competing:
            return None
        if self.measure == "rmst_difference":
            return (
                "Time after a competing event counts as time without the event, so this is the difference in time "
                "lost to this event alone, with its sign reversed, and not in survival."
            )
        return "A competing event rules this one out, so a treatment can also lower this risk by raising that one."

    def describe(self, kind: TreatmentKind) -> str:
        compared = "The areas above the curves up to" if self.measure == "rmst_difference" else "The risks at"
        return (
            "Each arm's cumulative risk was estimated under the frozen design's weights, by Kaplan and Meier's method, "
            f"or Aalen and Johansen's where an event competes. {compared} a time of {self.horizon:,.10g} were "
            "compared. Within an arm, censoring was taken to be unrelated to prognosis."
        )
