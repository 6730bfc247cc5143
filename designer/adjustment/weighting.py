"""Inverse-probability and overlap weights."""

from typing import ClassVar, Literal

from designer.adjustment.base import Adjusted, Adjustment, Candidates, Dependence
from designer.design import Design
from designer.equations import Equations
from designer.estimand import Estimand
from prespec_core.arrays import Flags


class Weighting(Adjustment):
    method: Literal["weighting"] = "weighting"
    estimands: ClassVar[tuple[Estimand, ...]] = tuple(Estimand)

    def adjust(self, units: Candidates) -> Adjusted:
        return Adjusted(units.estimand.weights(units.cohort.treated, units.propensity))

    def describe(self, estimand: Estimand) -> str:
        treated, control = {
            Estimand.ATT: ("1", "e/(1-e)"),
            Estimand.ATC: ("(1-e)/e", "1"),
            Estimand.ATO: ("1-e", "e"),
        }.get(estimand, ("1/e", "1/(1-e)"))
        return f"With e the propensity score, treated units were weighted by {treated} and controls by {control}."

    def dependence(self, design: Design, treated: Flags, estimand: Estimand, score: Equations | None) -> Dependence:
        return Dependence(score)
