"""Adjustment for measured confounders."""

from typing import ClassVar, Literal

from designer.adjustment import AnyAdjustment
from designer.adjustment.weighting import Weighting
from designer.strategies.adjusting import Adjusting


class Backdoor(Adjusting):
    strategy: Literal["backdoor"] = "backdoor"
    assignment: ClassVar[str] = "Observed, and taken to be as good as random given the adjustment set"

    @property
    def adjustment(self) -> AnyAdjustment:
        return self.adjust or Weighting()
