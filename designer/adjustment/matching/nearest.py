"""Nearest-neighbour matching: greedy without replacement, or with it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import Field

from designer.adjustment.base import Adjusted, Candidates, Dependence, Settled
from designer.adjustment.matching.by_distance import ByDistance, arms_in_words, weigh_pairs
from designer.adjustment.matching.greedy import pair_greedily
from designer.adjustment.matching.replacement import Reuse
from designer.adjustment.matching.space import Space
from designer.estimand import Estimand
from prespec_core.arrays import Floats
from prespec_core.native_threads import reproducible_arithmetic


class Nearest(ByDistance):
    method: Literal["nearest"]
    ratio: int = Field(1, ge=1, le=1000)
    replace: bool = False

    references = (
        "Rosenbaum PR, Rubin DB (1985). Constructing a control group using multivariate matched sampling methods "
        "that incorporate the propensity score. The American Statistician 39:33-38.",
    )

    @property
    def estimands(self) -> tuple[Estimand, ...]:
        return super().estimands if self.replace else (Estimand.ATT, Estimand.ATC)

    @property
    def reuses_units(self) -> bool:
        return self.replace

    def match(self, space: Space, units: Candidates) -> Adjusted:
        treated, estimand = units.cohort.treated, units.estimand
        if self.replace:
            return Reuse(space, treated, estimand, self.ratio).adjusted()
        focal = estimand.members(treated)
        pairs = pair_greedily(space, focal, bool(estimand.focal_arm), self.ratio)
        return weigh_pairs(space, pairs, focal, self.ratio, estimand)

    def describe(self, estimand: Estimand) -> str:
        focal, other = arms_in_words(estimand)
        if self.replace:
            return (
                f"Each {focal} was matched 1:{self.ratio} with replacement to the nearest {other} on "
                f"{self.describe_distance()}. Tied neighbours shared the weight."
            )
        return (
            f"Each {focal}, from the likeliest to be one, was matched 1:{self.ratio} without replacement to the "
            f"nearest {other} on {self.describe_distance()}. Ties were broken at random by the protocol's seed."
        )

    def dependence(self, frozen: Settled) -> Dependence:
        if not self.replace:
            return super().dependence(frozen)
        return Dependence(variance=_Rematched(self, frozen.units).variance)


@dataclass(frozen=True)
class _Rematched:
    """The design stores only weights, so the matches are found again, if an analysis asks."""

    method: Nearest
    units: Candidates

    @cached_property
    def _matches(self) -> Reuse:
        units = self.units
        return Reuse(self.method.locate(units)[0], units.cohort.treated, units.estimand, self.method.ratio)

    def variance(self, outcome: Floats, contrast: Floats) -> float:
        with reproducible_arithmetic():
            return self._matches.variance(outcome, contrast)
