"""What every adjustment comes to: for each unit, kept or why not, a propensity, a weight and a set."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.columns import Rows

NO_SET = -1


class Fate(IntEnum):
    """The numbers are part of the store's format."""

    KEPT = 0
    INCOMPLETE = 1
    TRIMMED = 2
    UNMATCHED = 3
    ONE_ARMED_SET = 4

    @property
    def description(self) -> str:
        return {
            Fate.KEPT: "Kept",
            Fate.INCOMPLETE: "Missing a covariate",
            Fate.TRIMMED: "Trimmed for an extreme propensity score",
            Fate.UNMATCHED: "Not matched",
            Fate.ONE_ARMED_SET: "In a stratum that lacks an arm",
        }[self]


@dataclass(frozen=True)
class Design:
    fate: Integers
    propensity: Floats  # NaN where none was fitted
    weight: Floats  # 0 where the unit is dropped
    set: Integers

    @classmethod
    def dropping_all(cls, size: int, fate: Fate) -> "Design":
        return cls(np.full(size, fate, np.int8), np.full(size, np.nan), np.zeros(size), np.full(size, NO_SET, np.int32))

    @property
    def kept(self) -> Flags:
        kept: Flags = self.fate == Fate.KEPT.value
        return kept

    def take(self, rows: Rows) -> "Design":
        return Design(self.fate[rows], self.propensity[rows], self.weight[rows], self.set[rows])

    def put(self, rows: Rows, part: "Design") -> None:
        self.fate[rows], self.propensity[rows] = part.fate, part.propensity
        self.weight[rows], self.set[rows] = part.weight, part.set
