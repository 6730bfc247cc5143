"""A treatment that was assigned by lot."""

from typing import ClassVar, Literal

from designer.adjustment import AnyAdjustment
from designer.adjustment.unadjusted import Unadjusted
from designer.adjustment.weighting import Weighting
from designer.estimand import AVERAGES, Estimand
from designer.strategies.adjusting import Adjusting


class Randomized(Adjusting):
    strategy: Literal["randomized"]
    assignment: ClassVar[str] = "At random"
    estimands: ClassVar[tuple[Estimand, ...]] = (*AVERAGES, Estimand.ITT)

    @property
    def adjustment(self) -> AnyAdjustment:
        # Unequal chances of assignment confound a randomized study too.
        return self.adjust or (Weighting() if self.known_column else Unadjusted())
