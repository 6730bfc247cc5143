"""A panel as the designer sees it: when each unit starts treatment, and its outcomes before anyone does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from designer.cohort import Cohort
from prespec_core.arrays import Floats, Integers
from prespec_core.columns import Categorical, Numeric

# In a long table, the auxiliary column of each unit's first treated period. Its levels are the periods, then NEVER.
START, NEVER = "(first treated period)", "never"
THE_OUTCOME = ""  # stands for a study's only outcome, where the protocol need not name it


def in_period(column: str, period: str) -> str:
    return f"{column} [{period}]"


@dataclass(frozen=True)
class Panel:
    """One outcome's. Periods are counted from 0, and a unit that is never treated starts after the last."""

    periods: tuple[str, ...]
    start: Integers
    earlier: Floats  # a row for each period that is baseline data

    @cached_property
    def end(self) -> int:
        """When the controls start. From then on nobody is left to compare with."""
        return int(self.start.max())

    @cached_property
    def cohorts(self) -> list[int]:
        """The periods in which treated units start."""
        return np.flatnonzero(np.bincount(self.start)[:-1]).tolist()

    @property
    def has_never_treated(self) -> bool:
        return self.end == len(self.periods)

    @property
    def sealed_periods(self) -> int:
        return len(self.periods) - len(self.earlier)

    def outcomes(self, layers: Floats) -> Floats:
        """A row for every period, given the rows that `as_sealed` made."""
        later = layers[1 : 1 + self.sealed_periods] if self.sealed_periods > 1 else layers[:1]
        return np.vstack([self.earlier, later])


def as_sealed(later: Floats, analysed: int | None = None) -> Floats:
    """Several periods follow the mean of those analysed, which stands for the outcome and is missing if any is."""
    return later if len(later) == 1 else np.vstack([later[:analysed].mean(axis=0), later])


def panels_of(cohort: Cohort, baselines: Mapping[str, Sequence[str]]) -> dict[str, Panel]:
    """By outcome. `baselines` are a wide table's earlier columns, and a long one has none."""

    def rows(names: Sequence[str]) -> Floats:
        return np.array([one.values for name in names if isinstance(one := cohort.auxiliary[name], Numeric)], float)

    if baselines:
        return {
            outcome: Panel((*names, "after"), len(names) + 1 - cohort.arm.astype(np.intp), rows(names))
            for outcome, names in baselines.items()
        }
    start = cohort.auxiliary[START]
    assert isinstance(start, Categorical)
    periods, panels = start.levels[:-1], {}
    ending = in_period("", periods[0])
    for outcome in (name.removesuffix(ending) for name in cohort.auxiliary if name.endswith(ending)):
        names = [name for period in periods if (name := in_period(outcome, period)) in cohort.auxiliary]
        panels[outcome] = Panel(periods, start.codes, rows(names))
    return panels
