"""All that the designer is shown."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.columns import Categorical, Column, Columns, Rows, take


@dataclass(frozen=True)
class Outside:
    """A sample of the population that the effect is wanted for. Its categories have their own codes."""

    columns: Columns
    size: int
    terms: str | None = None  # of the model that tells its units from the study's
    ineligible: int = 0  # rows that were left out before `size` was counted
    incomplete: int = 0
    unchecked: tuple[str, ...] = ()  # criteria that need columns which it lacks


@dataclass(frozen=True)
class Cohort:
    """Units in an order that does not depend on the source file's."""

    treatment: Column  # its first level is the control; a Numeric one is a dose
    covariates: Columns  # the adjustment set
    clusters: Integers | None = None
    known_propensity: Floats | None = None
    auxiliary: Columns = field(default_factory=dict)  # the strategy's own baseline columns, such as instruments
    outside: Outside | None = None

    @classmethod
    def of_two_arms(cls, treated: Flags, covariates: Columns) -> "Cohort":
        return cls(Categorical(treated.view(np.int8), ("control", "treated")), covariates)

    @cached_property
    def arm(self) -> Integers:
        """A dose has one arm, which holds everyone."""
        if isinstance(self.treatment, Categorical):
            return self.treatment.codes
        return np.zeros(self.treatment.values.size, np.int8)

    @property
    def arm_names(self) -> tuple[str, ...]:
        return self.treatment.levels if isinstance(self.treatment, Categorical) else ("all",)

    @cached_property
    def treated(self) -> Flags:
        return self.arm > 0

    @property
    def size(self) -> int:
        return self.arm.size

    def take(self, rows: Rows) -> "Cohort":
        return Cohort(
            self.treatment.take(rows),
            take(self.covariates, rows),
            None if self.clusters is None else self.clusters[rows],
            None if self.known_propensity is None else self.known_propensity[rows],
            take(self.auxiliary, rows),
            outside=self.outside,
        )
