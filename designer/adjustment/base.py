"""What an adjustment is given, and what it declares and returns."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

from designer.cohort import Cohort
from designer.design import Design, Fate
from designer.equations import Equations
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.errors import Problem
from prespec_core.settings import Settings
from prespec_core.terms import Terms


@dataclass(frozen=True)
class Candidates:
    """The units that are left after trimming."""

    cohort: Cohort
    estimand: Estimand
    seed: int
    terms: Terms  # the propensity terms
    log_odds: Floats  # NaN where no propensity model was fitted
    propensity: Floats


@dataclass(frozen=True)
class Adjusted:
    weight: Floats
    kept: Flags | None = None  # None keeps everyone
    set: Integers | None = None
    propensity: Floats | None = None  # from a method that fits its own
    total_distance: float | None = None
    caliper_width: float | None = None
    notes: tuple[str, ...] = ()  # sentences for the report, on what the method changed or chose


@dataclass(frozen=True)
class Settled:
    """A frozen design's candidates, or only its kept units where the method matches and does not reuse them."""

    units: Candidates
    design: Design
    score: Equations | None  # of the estimand's inverse-probability weights, under the propensity model


@dataclass(frozen=True)
class Dependence:
    """How a frozen design ties its units together, which a variance must allow for."""

    equations: Equations | None = None
    clusters: Integers | None = None  # NO_SET for a unit that stands alone
    score: Equations | None = None  # replaces Settled.score, for a method that fits its own propensity
    # Matching with replacement: the variance of c0 x (controls' mean) + c1 x (treated's mean), from every
    # candidate's outcome and (c0, c1). It serves `difference` where no outcome is missing.
    variance: Callable[[Floats, Floats], float] | None = None


class Adjustment(Settings):
    method: str

    matches: ClassVar[bool] = False
    fits_own_weights: ClassVar[bool] = False  # from the propensity terms, and not from the scores
    drops_as: ClassVar[Fate] = Fate.UNMATCHED

    @property
    def estimands(self) -> tuple[Estimand, ...]:
        return Estimand.ATE, Estimand.ATT, Estimand.ATC, Estimand.ITT

    @property
    def needs_propensity(self) -> bool:
        return True

    @property
    def reuses_units(self) -> bool:
        return False

    @abstractmethod
    def adjust(self, units: Candidates) -> Adjusted: ...

    @abstractmethod
    def describe(self, estimand: Estimand) -> str:
        """The paragraph for the report's methods section."""

    @abstractmethod
    def dependence(self, frozen: Settled) -> Dependence: ...

    def problems(self, adjustment_set: Mapping[str, str]) -> Iterator[Problem]:
        """`adjustment_set` gives each column's kind: numeric or categorical."""
        return iter(())
