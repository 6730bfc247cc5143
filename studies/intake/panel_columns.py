"""A panel's stored columns: the treatment in each period, and the outcomes from before anyone had it."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from analyzer.outcome import Outcome
from designer.panel.layout import NEVER, START, in_period
from designer.strategies.differences import DifferenceInDifferences
from prespec_core.arrays import Floats
from prespec_core.columns import Categorical, Column, Numeric
from prespec_core.errors import InputError
from prespec_core.model_matrix import LARGEST_NUMBER
from studies.intake.outcomes import read_outcome
from studies.intake.table import require_unambiguous
from studies.protocol.roles import Roles


def read_with_gaps(column: pl.Series, outcome: Outcome) -> Floats:
    """Any period's values, coded as the outcome is."""
    lenient = outcome.model_copy(update={"column": column.name, "missing": "exclude"})
    values: Floats = read_outcome({column.name: column}, lenient)[0]
    if (np.abs(values) > LARGEST_NUMBER).any():
        raise InputError(f"`{column.name}` holds a number beyond {LARGEST_NUMBER:g}. Correct or rescale it.")
    return values


def stored_periods(columns: Collection[str], registered: Roles) -> list[str]:
    """A long table's periods, in order, from the names of the treatment's columns."""
    opening = in_period(registered.protocol.trial.treatment.column, "")[:-1]
    return [name[len(opening) : -1] for name in columns if name.startswith(opening) and name not in registered.baseline]


def sealed_names(columns: Collection[str], registered: Roles, outcome: str) -> list[str]:
    """Of the rows under an outcome's key, given the stored columns."""
    if not registered.protocol.data.period:
        return registered.protocol.sealed_with(registered.protocol.outcome(outcome))
    later = [name for one in stored_periods(columns, registered) if (name := in_period(outcome, one)) not in columns]
    return later if len(later) == 1 else [in_period(outcome, "mean of the later periods"), *later]


def wide_panel(columns: Mapping[str, pl.Series], roles: Roles) -> dict[str, Column]:
    protocol, found = roles.protocol, dict[str, Column]()
    assert isinstance(protocol.design, DifferenceInDifferences)
    for named, earlier in protocol.design.baseline.items():
        outcome = protocol.outcome(named or None)
        for name in earlier:
            if outcome.event_value:
                require_unambiguous(columns[name], roles)
            found[name] = Numeric(read_with_gaps(columns[name], outcome))
    return found


def long_panel(columns: Mapping[str, pl.Series], roles: Roles, registered: Roles) -> tuple[Column, dict[str, Column]]:
    """The arms, and the strategy's columns. The controls are those who stay untreated longest."""
    treatment, periods = roles.protocol.trial.treatment.column, stored_periods(columns, registered)
    start = len(periods) - np.sum([columns[in_period(treatment, one)].to_numpy() for one in periods], axis=0)
    levels = (*periods, NEVER)
    if start.min() == start.max():
        fault = "No eligible unit is ever treated"
        if start[0] < len(periods):
            fault = f"Every eligible unit starts `{treatment}` in {periods[start[0]]}"
        raise InputError(f"{fault}. A study needs treated and untreated units in one period: check the eligibility.")
    names = (in_period(outcome, one) for outcome in roles.protocol.outcome_columns for one in periods)
    earlier = {name: Numeric(columns[name].to_numpy()) for name in names if name in columns}
    arms = Categorical((start < start.max()).view(np.int8), ("control", "treated"))
    return arms, {START: Categorical(start, levels), **earlier}


def why_rows_are_needed(roles: Roles, registered: Roles) -> str | None:
    """What an edit asks of a long table's later rows, which the store does not hold."""
    new, old = roles.protocol, registered.protocol
    if new.trial.treatment != old.trial.treatment or new.data.cluster != old.data.cluster:
        return "changes the treatment or the cluster of a long table"
    if roles.definition(roles.structural) != registered.definition(registered.structural):
        return "redefines the period, the treatment or the cluster of a long table"
    applied = {criterion.where for criterion in old.trial.eligibility}
    if any(roles.chooses_periods(one.where) and one.where not in applied for one in new.trial.eligibility):
        return "chooses other periods"
    return None
