"""Folds a table with a row for each unit and period into one with a row a unit.

A unit's own columns are those of its row in the first period, since later values may be effects of treatment. Which
later rows it lacks tells of its outcomes, so that is sealed with them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from analyzer.outcome import Outcome
from designer.panel.layout import as_sealed, in_period
from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.errors import InputError
from prespec_core.wording import count
from studies.intake.arms import read_arms
from studies.intake.ordering import require_ids
from studies.intake.panel_columns import read_with_gaps
from studies.intake.periods import read_periods
from studies.intake.table import Table, require_unambiguous
from studies.intake.values import as_ids
from studies.record.events import Exclusion

NO_ROW = -1
MOST_CELLS_A_ROW = 20


class Folded(NamedTuple):
    units: Table
    by_period: list[pl.Series]  # the treatment in every period, and the outcomes before anyone had it
    outcomes: dict[str, Floats]  # the later ones, laid out as a `Sample` takes them
    screened: int
    exclusions: list[Exclusion]


def _part(table: Table, rows: Integers, columns: Iterable[str]) -> Table:
    """Its `rows` count from 0 again."""
    return Table(pl.DataFrame([table.columns[name] for name in columns if name in table.columns])[rows], table.roles)


class _Folder:
    def __init__(self, table: Table, id_column: str, period_column: str) -> None:
        self.table, self.roles, self.protocol = table, table.roles, table.roles.protocol
        self.id, self.exclusions = id_column, list[Exclusion]()
        table.require([id_column])
        require_ids(table.columns[id_column])
        screened = self._choose_periods()
        table.require([period_column])
        periods, self.periods = read_periods(table.columns[period_column])
        self.grid = self._lay_out(periods)  # each unit's row in each period
        self.screened: int = screened or self.grid.shape[1]

    def _choose_periods(self) -> int | None:
        """Returns how many units there were, if any rows go. What a criterion excludes is counted in units."""
        criteria = [one for one in self.protocol.trial.eligibility if self.roles.chooses_periods(one.where)]
        sizes = [self.table.columns[self.id].n_unique()] if criteria else []
        for criterion in criteria:
            self.table.restrict([criterion])
            sizes.append(self.table.columns[self.id].n_unique())
            self.exclusions.append(Exclusion(where=criterion.where, excluded=sizes[-2] - sizes[-1], unknown=0))
        return sizes[0] if sizes else None

    def _lay_out(self, periods: Integers) -> Integers:
        runs = self.table.columns[self.id].rle().struct.unnest()  # a unit's rows are often together
        ids = as_ids(runs["value"])
        places = ids.rank("dense").to_numpy()
        units, size = (places - 1).repeat(runs["len"].to_numpy()), int(places.max())
        if size * len(self.periods) > MOST_CELLS_A_ROW * units.size:
            raise InputError(
                f"Most units of `{self.id}` have rows in few of the {len(self.periods)} periods, so this is no panel. "
                "Check `data.id`, or aggregate the rows to units that are seen in every period."
            )
        grid, rows = np.full((len(self.periods), size), NO_ROW), np.arange(units.size)
        grid[periods, units] = rows
        if (repeats := np.flatnonzero(grid[periods, units] != rows)).size:
            unit, period = self.table.columns[self.id][int(repeats[0])], self.periods[periods[repeats[0]]]
            raise InputError(
                f"The id `{self.id}` repeats within a period in {count(repeats.size, 'row')}, such as `{unit}` in "
                f"{period}. Give each unit one row a period. "
                "If the rows are different units of one group, name the column as `data.cluster` instead."
            )
        return grid

    def _example(self, units: Flags) -> str:
        first = self.table.columns[self.id][int(self.grid[0, units.argmax()])]
        return f"{count(int(units.sum()), 'unit')}, such as `{first}`"

    def _keep(self, units: Flags, what: str) -> None:
        if not units.all():
            self.exclusions.append(Exclusion(where=what, excluded=int((~units).sum()), unknown=0))
            self.grid = self.grid[:, units]

    def choose_units(self) -> None:
        present, first = self.grid[0] != NO_ROW, self.periods[0]
        if not present.all() and self.protocol.design.missing != "exclude":
            raise InputError(
                f"The panel is unbalanced: the first period, {first}, has no row for "
                f"{count(int((~present).sum()), 'unit')}. Set `design.missing: exclude` to drop and count them, or "
                "start later with a criterion on the period."
            )
        self._keep(present, f"Has a row in the first period, {first}")
        if criteria := [one for one in self.protocol.trial.eligibility if not self.roles.chooses_periods(one.where)]:
            units = _part(self.table, self.grid[0], self.table.columns)
            self.exclusions += units.restrict(criteria)
            self.grid = self.grid[:, units.rows.to_numpy()]

    def shed_other_rows(self) -> None:
        """So that an ineligible unit's values are never read."""
        present = self.grid != NO_ROW
        if present.sum() < self.table.rows.len():
            rows, source_rows = self.grid[present], self.table.rows
            self.table = _part(self.table, rows, self.table.columns)
            self.table.rows, self.grid[present] = source_rows.gather(rows), np.arange(rows.size)

    def starts(self) -> Integers:
        """The first period in which each unit is seen treated. Those treated throughout have no change to show."""
        treatment = self.protocol.trial.treatment
        self.table.require([treatment.column])
        is_on = np.append(read_arms(self.table.columns[treatment.column], treatment, is_long=True).codes > 0, False)
        self._keep(~is_on[self.grid[0]], f"Untreated in the first period, {self.periods[0]}")
        on = is_on[self.grid]
        since = np.logical_or.accumulate(on)
        if (stops := (since & ~on & (self.grid != NO_ROW)).any(axis=0)).any():
            raise InputError(
                f"The treatment `{treatment.column}` switches off for {self._example(stops)}. Difference in "
                "differences needs one that stays on. To study the effect of having started, code it as on "
                "from then."
            )
        if not on.any():
            raise InputError(
                f"No eligible unit starts `{treatment.column}` after the first period. It must be on only in the "
                "periods of treatment: if it marks the group, derive it, as in `group = 1 AND year >= 2020`."
            )
        starts: Integers = len(self.periods) - since.sum(axis=0)
        return starts

    def require_steady_clusters(self, name: str) -> None:
        self.table.require([name])
        column, rows = self.table.columns[name], np.where(self.grid == NO_ROW, self.grid[0], self.grid)
        first = column.gather(rows[0])
        if (moves := np.any([column.gather(row).ne_missing(first).to_numpy() for row in rows[1:]], axis=0)).any():
            raise InputError(
                f"The cluster `{name}` changes between periods for {self._example(moves)}. Give each unit one cluster."
            )

    def outcome(self, outcome: Outcome, starts: Integers) -> Floats:
        self.table.require([outcome.column])
        column = self.table.columns[outcome.column]
        if outcome.event_value:
            require_unambiguous(column, self.roles)
        values: Floats = np.append(read_with_gaps(column, outcome), np.nan)[self.grid]
        lacking = np.isnan(values[starts.min() : starts.max()].sum(axis=0))
        hopeless = lacking.any() and lacking[starts == starts.max()].all()
        if hopeless or (lacking.any() and not outcome.missing):
            raise InputError(
                f"The panel is unbalanced: {'all the controls' if hopeless else 'some eligible units'} lack a row, or "
                f"the outcome `{outcome.column}`, in a period from {self.periods[starts.min()]} on. "
                + (
                    "End the study earlier, with a criterion on the period."
                    if hopeless
                    else "Give it `missing: exclude`, to leave those units out after the unlock and count them."
                )
            )
        return values


def fold_periods(table: Table) -> Folded:
    roles, data = table.roles, table.roles.protocol.data
    assert data.id and data.period
    folder = _Folder(table, data.id, data.period)
    folder.choose_units()
    folder.shed_other_rows()
    starts = folder.starts()
    folder.shed_other_rows()
    if data.cluster:
        folder.require_steady_clusters(data.cluster)
    treatment, first, outcomes = roles.protocol.trial.treatment.column, int(starts.min()), {}
    on = starts <= np.arange(len(folder.periods))[:, None]
    by_period = [
        pl.Series(in_period(treatment, one), row) for one, row in zip(folder.periods, on.view(np.int8), strict=True)
    ]
    for outcome in roles.protocol.trial.outcomes:
        values = folder.outcome(outcome, starts)
        if np.array_equal(values[first:], on[first:]):
            raise InputError(f"The treatment `{treatment}` is a copy of the outcome `{outcome.column}`. Correct it.")
        outcomes[outcome.column] = as_sealed(values[first:], int(starts.max()) - first or None)
        earlier = zip(folder.periods, values[:first], strict=False)
        by_period += [pl.Series(in_period(outcome.column, one), row, nan_to_null=True) for one, row in earlier]
    if clash := [one.name for one in by_period if one.name in roles.baseline]:
        raise InputError(f"The name `{clash[0]}` is needed for that period's values. Rename the column.")
    units = _part(folder.table, folder.grid[0], roles.baseline)
    units.rows = folder.table.rows.gather(folder.grid[0])
    units.require(roles.baseline)
    return Folded(units, by_period, outcomes, folder.screened, folder.exclusions)
