"""From stored baseline data to the typed units that a protocol describes. No source and no key is needed."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from designer.cohort import Cohort
from designer.missing import Completed, complete
from designer.strategies.differences import DifferenceInDifferences
from prespec_core.arrays import Floats, Integers
from prespec_core.columns import Categorical, Column, Kind, Numeric
from prespec_core.errors import InputError
from prespec_core.model_matrix import MOST_COLUMNS
from prespec_core.parallel import in_parallel
from prespec_core.wording import count, names
from studies.intake.arms import missing_treatment, read_arms
from studies.intake.outside import assemble_outside, outside_is_stored
from studies.intake.panel_columns import long_panel, why_rows_are_needed, wide_panel
from studies.intake.splitting import numeric_covariate
from studies.intake.table import Table, require_unambiguous
from studies.intake.time_zero import check_time_zero
from studies.intake.values import (
    as_categorical,
    as_floats,
    as_ids,
    read_numbers,
    require_one_spelling,
)
from studies.protocol.model import Treatment
from studies.protocol.roles import Roles
from studies.record.events import Exclusion

# A control opens early, so a change of role has the outcomes compared again for copies.
_CODING = {"type", "event", "event_value", "competing", "role"}


@dataclass(frozen=True)
class Units:
    ids: pl.Series  # numbers in the store's order, where the protocol names no id
    treatment: Column
    completed: Completed
    other_nodes: dict[str, Column]  # the graph's other stored columns that have no gaps
    stored_rows: Integers
    exclusions: list[Exclusion]  # by criteria added since the registration


def why_source_is_needed(roles: Roles, registered: Roles) -> str | None:
    """What an edit asks for that the stored baseline and the sealed outcomes cannot give."""
    new, old = roles.protocol, registered.protocol
    for key in (*new.data.reading, "id", "period"):
        if getattr(new.data, key) != getattr(old.data, key):
            return f"changes `data.{key}`"
    if not outside_is_stored(new, old):
        return "changes `design.population`"
    for outcome in new.trial.outcomes:
        if outcome.column not in old.outcome_columns:
            return f"adds the outcome `{outcome.column}`"
        sealed = old.outcome(outcome.column)
        if (
            outcome.model_dump(include=_CODING) != sealed.model_dump(include=_CODING)
            or new.companions(outcome) != old.companions(sealed)
            or roles.definition(new.sealed_with(outcome)) != registered.definition(old.sealed_with(sealed))
            or (sealed.missing and not outcome.missing)
        ):
            return f"redefines the outcome `{outcome.column}`"
    criteria = {criterion.where for criterion in new.trial.eligibility}
    for criterion, columns in zip(old.trial.eligibility, registered.criteria, strict=True):
        if criterion.where not in criteria or roles.definition(columns) != registered.definition(columns):
            return f"changes or drops the criterion `{criterion.name}` (a further criterion would need no source)"
    if new.data.id and roles.definition([new.data.id]) != registered.definition([new.data.id]):
        return "changes `data.id`"
    stored = set(registered.baseline) - set(old.data.derive)
    if absent := [name for name in roles.baseline if name not in new.data.derive and name not in stored]:
        return f"uses {names(absent)}, which the store does not hold"
    for name, kind in new.covariates.items():
        if kind == "categorical" and old.covariates.get(name) == "numeric" and name in stored:
            return f"makes `{name}` categorical, which was stored as numbers"
    return why_rows_are_needed(roles, registered) if new.data.period else None


def _treatment(column: pl.Series, treatment: Treatment) -> Column:
    name = treatment.column
    if treatment.kind == "continuous":
        dose = numeric_covariate(column)
        if dose.null_count():
            raise missing_treatment(name)
        if dose.n_unique() <= 2:
            raise InputError(f"The dose `{name}` has fewer than three values. Declare `treated` and `control` instead.")
        return Numeric(as_floats(dose))
    return read_arms(column, treatment)


def _known_propensity(column: pl.Series) -> Floats:
    chance = as_floats(numeric_covariate(column))
    if unfit := int(np.count_nonzero(~((chance > 0) & (chance < 1)))):
        raise InputError(
            f"The probability `{column.name}` is missing, or not strictly between 0 and 1, for {count(unfit, 'unit')}. "
            "Correct it, or exclude those who could have had only one arm under `trial.eligibility`."
        )
    return chance


def _codes(column: pl.Series, roles: Roles) -> Categorical:
    coded = as_categorical(column)
    require_unambiguous(pl.Series(column.name, coded.levels, pl.String), roles)
    return coded


def _typed(column: pl.Series, kind: Kind | None, roles: Roles) -> Column:
    if kind == "numeric" or (kind is None and not read_numbers(column)[1].any()):
        numbers = numeric_covariate(column)
        return Numeric(as_floats(numbers) if numbers.null_count() else numbers.to_numpy())
    coded = _codes(column, roles)
    if len(coded.levels) > MOST_COLUMNS or len(coded.levels) == column.len() > 20:
        raise InputError(
            f"`{column.name}` is declared categorical, and has {len(coded.levels):,} levels among "
            f"{count(column.len(), 'unit')} (the limit is {MOST_COLUMNS:,}). If it is an id, remove it from "
            "`covariates`. If it is a measurement, declare it numeric."
        )
    require_one_spelling(column.name, coded.levels)
    return coded


def _clusters(column: pl.Series, roles: Roles) -> Integers:
    if column.null_count():
        raise InputError(
            f"The cluster `{column.name}` is missing for {count(column.null_count(), 'unit')}. Fill it in."
        )
    return _codes(column, roles).codes.astype(np.intp)


def _other_nodes(table: Table, roles: Roles, typed_already: set[str]) -> dict[str, Column]:
    graph, columns = roles.graph, dict[str, Column]()
    nodes = [name for name in roles.baseline if graph and name in graph.parents and name not in typed_already]
    table.require(nodes)
    for name in nodes:
        numbers, strange = read_numbers(table.columns[name])
        is_code = strange.any() or roles.protocol.covariates.get(name) == "categorical"
        column = as_categorical(table.columns[name]) if is_code else Numeric(as_floats(numbers))
        if not column.missing().any() and (isinstance(column, Numeric) or len(column.levels) <= MOST_COLUMNS):
            columns[name] = column
    return columns


def _strategy_columns(table: Table, roles: Roles, registered: Roles) -> tuple[Column, dict[str, Column]]:
    """The treatment, and what else the strategy reads blind."""
    protocol, columns = roles.protocol, table.columns
    if protocol.data.period:
        return long_panel(columns, roles, registered)
    treatment = _treatment(columns[protocol.trial.treatment.column], protocol.trial.treatment)
    if isinstance(protocol.design, DifferenceInDifferences):
        return treatment, wide_panel(columns, roles)
    return treatment, {
        name: _typed(columns[name], kind, roles) for name, kind in protocol.design.baseline_columns.items()
    }


def assemble_units(
    baseline: pl.DataFrame, roles: Roles, registered: Roles, adjustment_set: list[str], outside: pl.DataFrame | None
) -> Units:
    protocol, data = roles.protocol, roles.protocol.data
    current = [one for one in baseline if roles.definition([one.name]) == registered.definition([one.name])]
    table = Table(pl.DataFrame(current), roles)
    applied = {criterion.where for criterion in registered.protocol.trial.eligibility}
    exclusions = table.restrict([one for one in protocol.trial.eligibility if one.where not in applied])
    table.require([*roles.structural, *adjustment_set, *protocol.auxiliary_columns])

    (treatment, auxiliary), known = _strategy_columns(table, roles, registered), protocol.design.known_column
    typed = in_parallel(lambda name: _typed(table.columns[name], protocol.covariates[name], roles), adjustment_set)
    cohort = Cohort(
        treatment,
        dict(zip(adjustment_set, typed, strict=True)),
        _clusters(table.columns[data.cluster], roles) if data.cluster else None,
        _known_propensity(table.columns[known]) if known else None,
        auxiliary,
        outside=assemble_outside(outside, protocol),
    )
    if protocol.trial.dates:
        check_time_zero(table.columns, protocol.trial.dates, cohort)
    return Units(
        ids=as_ids(table.columns[data.id] if data.id else table.rows + 1),
        treatment=cohort.treatment,
        completed=complete(cohort, protocol.design.missing),
        other_nodes=_other_nodes(table, roles, {*adjustment_set, *roles.structural}),
        stored_rows=table.rows.to_numpy(),
        exclusions=exclusions,
    )
