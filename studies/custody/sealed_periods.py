"""Keeps a panel's sealed periods out of another registration's earlier outcomes, which are baseline data."""

from collections.abc import Collection, Iterator

from designer.panel.layout import in_period
from studies.intake.panel_columns import stored_periods
from studies.protocol.roles import Roles

Cell = tuple[str, str]  # a source column, and a period


def _by_period(columns: Collection[str], roles: Roles) -> Iterator[tuple[str, str, set[Cell]]]:
    for period in stored_periods(columns, roles) if roles.protocol.data.period else ():
        for outcome in roles.protocol.outcome_columns:
            cells = {(name.casefold(), period) for name in roles.secret_inputs(outcome)}
            yield outcome, in_period(outcome, period), cells


def earlier_outcomes(columns: Collection[str], roles: Roles) -> dict[str, set[Cell]]:
    """Those of the stored columns, each with what it shows of a long table."""
    wide = {name: set[Cell]() for name in columns if roles.is_earlier_outcome(name)}
    return wide | {name: cells for _, name, cells in _by_period(columns, roles) if name in columns}


def sealed_cells(columns: Collection[str], roles: Roles, outcomes: Collection[str]) -> set[Cell]:
    periods = _by_period(columns, roles)
    return {cell for outcome, name, cells in periods if outcome in outcomes and name not in columns for cell in cells}
