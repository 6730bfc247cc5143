"""Splits a source into baseline data and outcomes, in an order that does not depend on the file's."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from prespec_core.arrays import Floats
from prespec_core.errors import InputError
from prespec_core.parallel import in_parallel
from prespec_core.progress import announce
from prespec_core.wording import count
from studies.intake.copies import is_copy
from studies.intake.outcomes import read_outcome
from studies.intake.source import read_source
from studies.intake.table import Table, require_unambiguous
from studies.intake.values import as_ids, narrowest, read_numbers
from studies.protocol.roles import Roles
from studies.record.events import Exclusion


@dataclass(frozen=True)
class Intake:
    baseline: pl.DataFrame
    outcomes: dict[str, Floats]
    screened: int
    exclusions: list[Exclusion]


def numeric_covariate(column: pl.Series, rows: pl.Series | None = None) -> pl.Series:
    """`rows` says where in the source each unit was, if that is known."""
    numbers, strange = read_numbers(column)
    if numbers.dtype.is_float():
        strange |= numbers.is_infinite().fill_null(False)
    if strange.any():
        first = strange.arg_true()[0]
        where = "" if rows is None else f" in data row {rows[first] + 1:,}"
        raise InputError(
            f"`{column.name}` is declared numeric, but is no finite number for {count(int(strange.sum()), 'unit')}, "
            f"such as `{str(column[first])[:40]}`{where}. Correct the data, list the code under "
            "`data.missing_values`, or declare it categorical."
        )
    return narrowest(numbers)


def _order_by(columns: list[pl.Series]) -> pl.Series:
    keys = pl.DataFrame({f"key {index}": column for index, column in enumerate(columns)})
    return keys.select(pl.arg_sort_by(keys.columns, maintain_order=len(columns) > 1)).to_series()


def _order_by_id(ids: pl.Series) -> pl.Series:
    if ids.null_count():
        raise InputError(f"The id `{ids.name}` is missing for {count(ids.null_count(), 'unit')}. Fill it in.")
    # Length first, so that integers take the same order whether they are held as text or not.
    keys = [ids.str.len_bytes(), ids] if ids.dtype == pl.String else [ids]
    order = _order_by(keys)
    ordered = ids.gather(order)
    if (repeats := ordered[1:].filter(ordered[1:] == ordered[:-1])).len():
        raise InputError(
            f"The id `{ids.name}` repeats in {count(repeats.len(), 'row')}, such as `{repeats[0]}`. Give each unit "
            "one row. If the rows are different units of one group, name the column as `data.cluster` instead."
        )
    return order


def _refuse_copies(baseline: pl.DataFrame, outcomes: dict[str, Floats], roles: Roles) -> None:
    for column in baseline:
        for name, values in outcomes.items():
            # Ids may well be dealt out in an outcome's order, and a treatment may well decide it.
            if is_copy(column, values, recoded=column.name not in roles.structural):
                raise InputError(
                    f"The baseline column `{column.name}` is a copy of the outcome `{name}`, perhaps rescaled or "
                    "relabelled, so the design would not be blind. Remove it from the protocol."
                )


def split_source(path: Path, roles: Roles) -> Intake:
    protocol, data = roles.protocol, roles.protocol.data
    announce(f"Reading {path.name}")
    needed = roles.with_inputs([*roles.baseline, *protocol.outcome_columns])
    table = Table(
        read_source(
            path,
            [name for name in needed if name not in data.derive],
            present=[name for name in protocol.covariates if name not in data.derive],
            derived=data.derive,
            missing=data.missing_values or (),
        ),
        roles,
    )
    screened = table.rows.len()
    exclusions = table.restrict(protocol.trial.eligibility)
    table.require(needed)

    def stored_form(name: str) -> pl.Series:
        column = table.columns[name]
        if protocol.covariates.get(name) == "numeric":
            return numeric_covariate(column, table.rows)
        return as_ids(column) if name == data.id else column

    announce("Separating the outcomes from the baseline data")
    for outcome in protocol.trial.outcomes:
        if outcome.event_value:
            require_unambiguous(table.columns[outcome.column], roles)
    outcomes = {one.column: read_outcome(table.columns[one.column], one) for one in protocol.trial.outcomes}
    columns = {column.name: column for column in in_parallel(stored_form, sorted(roles.baseline))}
    table.columns.clear()
    # Without an id, the units that tie are alike in every stored value, so their order shows nothing.
    order = _order_by_id(columns[data.id]) if data.id else _order_by(list(columns.values()))
    # Each column is let go as soon as it is reordered, so the cohort is never held twice.
    baseline = pl.DataFrame(list(in_parallel(lambda name: columns.pop(name).rechunk().gather(order), list(columns))))
    outcomes = {name: values[order.to_numpy()] for name, values in outcomes.items()}
    _refuse_copies(baseline, outcomes, roles)
    return Intake(baseline, outcomes, screened, exclusions)
