"""Splits a source into baseline data and outcomes, in an order that does not depend on the file's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from analyzer.outcome import Outcome
from prespec_core.arrays import Floats
from prespec_core.errors import InputError
from prespec_core.model_matrix import LARGEST_NUMBER
from prespec_core.parallel import at_once, in_parallel
from prespec_core.progress import announce
from prespec_core.wording import count
from studies.intake.copies import FEWEST_TELLING_VALUES, comparable
from studies.intake.labels import columns_to_label
from studies.intake.long_table import fold_periods
from studies.intake.ordering import Reordering, order_by_id, order_by_values
from studies.intake.outcomes import read_companion, read_outcome
from studies.intake.sealed_rows import SealedRow, refuse_baseline_copies, refuse_copies_among_controls, sealed_rows
from studies.intake.source import Origin, read_source
from studies.intake.table import Table, require_unambiguous
from studies.intake.values import as_floats, as_ids, enumerated, is_within, narrowest, read_numbers
from studies.protocol.roles import Roles
from studies.record.digests import canonical, table_digest
from studies.record.events import Exclusion


@dataclass(frozen=True)
class Intake:
    baseline: pl.DataFrame
    outcomes: dict[str, Floats]  # each laid out as a `Sample` takes it
    traces: dict[str, list[bytes]]  # unkeyed digests, which must never be stored as they are
    screened: int
    exclusions: list[Exclusion]


def numeric_covariate(column: pl.Series, rows: pl.Series | None = None) -> pl.Series:
    """`rows` says where in the source each unit was, if that is known."""
    numbers, strange = read_numbers(column)
    if numbers.dtype.is_float() and not is_within(numbers, -LARGEST_NUMBER, LARGEST_NUMBER):
        strange |= (numbers.abs() > LARGEST_NUMBER).fill_null(False)
    if strange.any():
        first = strange.arg_true()[0]
        where = "" if rows is None else f" in data row {rows[first] + 1:,}"
        raise InputError(
            f"`{column.name}` is declared numeric, but is no finite number for {count(int(strange.sum()), 'unit')}, "
            f"such as `{str(column[first])[:40]}`{where}. Correct the data, list the code under "
            "`data.missing_values`, set a text file's `data.decimal`, or declare it categorical."
        )
    return narrowest(numbers)


def trace(column: pl.Series) -> bytes:
    """What recognises a whole source column later, however its rows are then ordered or restricted."""
    numbers, strange = read_numbers(column)
    values = column.sort() if strange.any() else pl.Series(np.sort(as_floats(numbers)))
    content = table_digest(pl.DataFrame({"values": values}))
    # The counts of a few values could agree by chance, so those need the name to agree too.
    telling = values[:: max(1, values.len() // 1000)].n_unique() >= FEWEST_TELLING_VALUES
    return canonical(["column", "" if telling else column.name.casefold(), content])


def _layers(table: Table, outcome: Outcome, roles: Roles) -> Floats:
    companions = roles.protocol.companions(outcome)
    coded = [
        *outcome.columns[-1:] * bool(outcome.event_value),
        *(name for name, kind in companions if kind != "numeric"),
    ]
    for name in coded:
        require_unambiguous(table.columns[name], roles)
    own = read_outcome(table.columns, outcome)
    later = [read_companion(table.columns[name], kind) for name, kind in companions]
    return np.vstack([own, *later]) if later else own


def _needed(roles: Roles) -> list[str]:
    protocol = roles.protocol
    return roles.with_inputs(
        [*roles.baseline, *(name for one in protocol.trial.outcomes for name in protocol.sealed_with(one))]
    )


def _separate(table: Table, secrets: Mapping[str, Sequence[str]]) -> Intake:
    """Its traces are only those of the outcomes as they are sealed."""
    roles, protocol, data = table.roles, table.roles.protocol, table.roles.protocol.data
    screened, traces = table.rows.len(), {name: list[bytes]() for name in secrets}
    if data.period:
        table, by_period, outcomes, screened, exclusions = fold_periods(table)
        inputs = []
    else:
        exclusions, by_period = table.restrict(protocol.trial.eligibility), []
        table.require(_needed(roles))
        outcomes = {one.column: _layers(table, one, roles) for one in protocol.trial.outcomes}
        inputs = [
            SealedRow(name, one, "outcome", seen)
            for name in secrets
            for one in secrets[name]
            if one not in outcomes and (seen := comparable(table.columns[one])) is not None
        ]

    def stored_form(name: str) -> pl.Series:
        column = table.columns[name]
        if protocol.covariates.get(name) == "numeric":
            return numeric_covariate(column, table.rows)
        return as_ids(column) if name == data.id else column

    columns = {column.name: column for column in in_parallel(stored_form, sorted(roles.baseline))}
    table.columns.clear()
    sealed = list(sealed_rows(outcomes, roles))
    refuse_baseline_copies(columns.values(), [*inputs, *sealed], roles)
    refuse_copies_among_controls(sealed, roles)
    columns |= {column.name: column for column in by_period}

    every_row = [row for rows in outcomes.values() for row in rows]
    order = order_by_id(columns[data.id]) if data.id else order_by_values([*columns.values()], every_row)
    reordering = Reordering(order)
    del every_row, sealed, inputs

    # Each column is let go as soon as it is reordered, so the cohort is never held twice.
    def reordered(name: str) -> pl.Series:
        is_code = protocol.covariates.get(name) == "categorical" and name not in roles.structural
        return reordering.of(enumerated(columns.pop(name)) if is_code else columns.pop(name))

    def reorder_outcome(name: str) -> None:
        outcomes[name] = rows = outcomes[name].take(order, axis=1)
        if data.id and rows[0].min() != rows[0].max():
            traces[name].append(canonical(["outcome", table_digest(pl.DataFrame({"values": rows[0]}))]))

    baseline = pl.DataFrame(list(in_parallel(reordered, list(columns))))
    list(in_parallel(reorder_outcome, outcomes))
    return Intake(baseline, outcomes, traces, screened, exclusions)


def split_source(path: Origin, roles: Roles) -> Intake:
    protocol, data = roles.protocol, roles.protocol.data
    announce(f"Reading {path.name}")
    table = Table(
        read_source(
            path,
            [name for name in _needed(roles) if name not in data.derive],
            present=[name for name in protocol.covariates if name not in data.derive],
            derived=data.derive,
            settings=data,
            labelled=columns_to_label(roles),
        ),
        roles,
    )
    announce("Separating the outcomes from the baseline data")
    secrets = {name: roles.secret_inputs(name) for name in protocol.outcome_columns}
    whole = [[table.columns[one].clone() for one in inputs] for inputs in secrets.values()]
    intake, traces = at_once(
        lambda: _separate(table, secrets), lambda: list(in_parallel(lambda some: list(map(trace, some)), whole))
    )
    return replace(intake, traces={name: own + intake.traces[name] for name, own in zip(secrets, traces, strict=True)})
