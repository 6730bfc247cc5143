"""All that the designer is shown."""

from dataclasses import dataclass

from prespec_core.arrays import Flags
from prespec_core.columns import Columns, Rows, take


@dataclass(frozen=True)
class Cohort:
    """Units in an order that does not depend on the source file's."""

    treated: Flags
    covariates: Columns  # the adjustment set

    @property
    def size(self) -> int:
        return self.treated.size

    def take(self, rows: Rows) -> "Cohort":
        return Cohort(self.treated[rows], take(self.covariates, rows))
