"""Checks that outcomes are valid and complete. No message here says more about them than that."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from analyzer.outcome import Outcome
from prespec_core.arrays import Floats
from prespec_core.columns import Kind
from prespec_core.errors import InputError
from prespec_core.model_matrix import LARGEST_NUMBER
from studies.intake.values import among, as_categorical, as_floats, read_numbers


def _events(column: pl.Series, outcome: Outcome, event: str) -> Floats:
    coded = as_categorical(column)
    is_event = np.array([*among(coded.levels, event), False])
    others = len(coded.levels) - is_event.sum()
    if others > 1:
        raise InputError(
            f"The binary outcome `{outcome.column}` must hold `{event}` and one other value, and it does not. "
            "Check `event_value`, list codes for gaps under `data.missing_values`, or recode it under `data.derive`."
        )
    return np.where(coded.codes < 0, np.nan, is_event[coded.codes])


def _numbers(column: pl.Series, outcome: Outcome) -> Floats:
    numbers, strange = read_numbers(column)
    values = as_floats(numbers)
    if outcome.type == "binary" and (strange.any() or not np.isin(values[~np.isnan(values)], (0, 1)).all()):
        raise InputError(
            f"The binary outcome `{outcome.column}` holds something other than 0 and 1. Name the event with "
            "`event_value`, list codes for gaps under `data.missing_values`, or recode it under `data.derive`."
        )
    if strange.any() or np.isinf(values).any():
        raise InputError(
            f"The outcome `{outcome.column}` holds something that is not a finite number. Write numbers "
            "with no unit, set a text file's `data.decimal`, and list codes for gaps under `data.missing_values`."
        )
    return values


def _endings(column: pl.Series, outcome: Outcome) -> Floats:
    """0 where follow-up ended without an event, 1 for the event, and 2 for a competing one."""
    numbers, strange = read_numbers(column)
    coded = as_categorical(column if outcome.event_value or strange.any() else numbers)
    event = outcome.event_value or "1"
    is_event = np.array(among(coded.levels, event), bool)
    competes = np.zeros(is_event.size, bool)
    for value in outcome.competing:
        competes |= among(coded.levels, value)
    others = [level for level, named in zip(coded.levels, is_event | competes, strict=True) if not named]
    if len(others) > 1 or (is_event & competes).any() or not (outcome.event_value or all(among(others, "0"))):
        raise InputError(
            f"The event column `{column.name}` must hold `{event}` for the event, "
            f"{'one other value' if outcome.event_value else '`0`'} for none, and any `competing` values, and it does "
            "not. Set `event_value` and `competing`, or list codes for gaps under `data.missing_values`."
        )
    return np.where(coded.codes < 0, np.nan, np.append(is_event + 2 * competes, 0)[coded.codes])


def _own_rows(columns: Mapping[str, pl.Series], outcome: Outcome) -> Floats:
    column = columns[outcome.column]
    if outcome.event is None:
        return (_events(column, outcome, outcome.event_value) if outcome.event_value else _numbers(column, outcome))[
            None
        ]
    times = _numbers(column, outcome)
    if (times < 0).any():
        raise InputError(f"The time `{outcome.column}` is negative for some units. Count it from time zero.")
    return np.stack([times, _endings(columns[outcome.event], outcome)])


def read_companion(column: pl.Series, kind: Kind | None) -> Floats:
    """A column that is sealed with an outcome. A category becomes a code, and where no kind is given text is one."""
    numbers, strange = read_numbers(column)
    if column.null_count():
        raise InputError(
            f"`{column.name}`, which is sealed with the outcomes, is missing for some eligible units. Complete it, or "
            "give its gaps a value of their own under `data.derive`."
        )
    if kind == "categorical" or (kind is None and strange.any()):
        return as_categorical(column).codes.astype(float)
    if strange.any() or not (np.abs(values := as_floats(numbers)) <= LARGEST_NUMBER).all():
        raise InputError(
            f"`{column.name}`, which is sealed with the outcomes, holds something that is not a finite number. "
            "Correct the data, or declare it categorical."
        )
    return values + 0.0


def read_outcome(columns: Mapping[str, pl.Series], outcome: Outcome) -> Floats:
    """A row for each of the outcome's own columns. NaN marks a gap."""
    values = _own_rows(columns, outcome)
    gaps = np.isnan(values).any(axis=0)
    if gaps.all():
        raise InputError(f"The outcome `{outcome.column}` is missing for every eligible unit. Check the column.")
    if gaps.any() and outcome.missing is None:
        raise InputError(
            f"The outcome `{outcome.column}` is missing for some eligible units. Give it `missing: exclude` (leave "
            "them out after the unlock) or `missing: weight` (weight the others by their chance of being observed)."
            + (" If a blank means no event, derive the outcome with COALESCE." if outcome.type == "binary" else "")
        )
    values = values + 0.0  # one bit pattern for zero, and one for a gap
    values[:, gaps] = np.nan
    return values
