"""No adjustment: for randomized treatments, or for a plan that adjusts in the outcome model."""

from typing import ClassVar, Literal

import numpy as np

from designer.adjustment.base import Adjusted, Adjustment, Candidates, Dependence
from designer.design import Design
from designer.equations import Equations
from designer.estimand import Estimand
from prespec_core.arrays import Flags


class Unadjusted(Adjustment):
    method: Literal["none"] = "none"
    needs_propensity: ClassVar[bool] = False

    def adjust(self, units: Candidates) -> Adjusted:
        return Adjusted(np.ones(units.cohort.size))

    def describe(self, estimand: Estimand) -> str:
        return "The design made no adjustment: every unit has a weight of 1."

    def dependence(self, design: Design, treated: Flags, estimand: Estimand, score: Equations | None) -> Dependence:
        return Dependence()
