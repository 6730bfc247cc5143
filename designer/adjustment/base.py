"""What an adjustment is given, and what it declares and returns."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import ClassVar

from designer.cohort import Cohort
from designer.design import Design, Fate
from designer.equations import Equations
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.errors import Problem
from prespec_core.settings import Settings


@dataclass(frozen=True)
class Candidates:
    """The units that are left after trimming."""

    cohort: Cohort
    estimand: Estimand
    seed: int
    log_odds: Floats  # NaN where no propensity model was fitted
    propensity: Floats


@dataclass(frozen=True)
class Adjusted:
    weight: Floats
    kept: Flags | None = None  # None keeps everyone
    set: Integers | None = None
    total_distance: float | None = None
    caliper_width: float | None = None


@dataclass(frozen=True)
class Dependence:
    """How a frozen design ties its units together, which a variance must allow for."""

    equations: Equations | None = None
    clusters: Integers | None = None  # NO_SET for a unit that stands alone


class Adjustment(Settings):
    estimands: ClassVar[tuple[Estimand, ...]] = (Estimand.ATE, Estimand.ATT, Estimand.ATC, Estimand.ITT)
    needs_propensity: ClassVar[bool] = True
    matches: ClassVar[bool] = False
    drops_as: ClassVar[Fate] = Fate.UNMATCHED

    @abstractmethod
    def adjust(self, units: Candidates) -> Adjusted: ...

    @abstractmethod
    def describe(self, estimand: Estimand) -> str:
        """The paragraph for the report's methods section."""

    @abstractmethod
    def dependence(self, design: Design, treated: Flags, estimand: Estimand, score: Equations | None) -> Dependence:
        """`score` holds the equations of the estimand's inverse-probability weights, if a model was fitted."""

    def problems(self, adjustment_set: Collection[str]) -> Iterator[Problem]:
        return iter(())
