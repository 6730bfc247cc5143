"""No adjustment: for randomized treatments, or for a plan that adjusts in the outcome model."""

from typing import Literal

import numpy as np

from designer.adjustment.base import Adjusted, Adjustment, Candidates, Dependence, Settled
from designer.estimand import Estimand


class Unadjusted(Adjustment):
    method: Literal["none"] = "none"

    @property
    def needs_propensity(self) -> bool:
        return False

    def adjust(self, units: Candidates) -> Adjusted:
        return Adjusted(np.ones(units.cohort.size))

    def describe(self, estimand: Estimand) -> str:
        return "The design made no adjustment: every unit has a weight of 1."

    def dependence(self, frozen: Settled) -> Dependence:
        return Dependence()
