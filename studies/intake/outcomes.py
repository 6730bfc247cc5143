"""Checks that outcomes are valid and complete. No message here says more about them than that."""

import numpy as np
import polars as pl

from analyzer.outcome import Outcome
from prespec_core.arrays import Floats
from prespec_core.errors import InputError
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
            f"The continuous outcome `{outcome.column}` holds something that is not a finite number. Write numbers "
            "with a decimal point and no unit, and list codes for gaps under `data.missing_values`."
        )
    return values


def read_outcome(column: pl.Series, outcome: Outcome) -> Floats:
    """NaN marks a gap."""
    values = _events(column, outcome, outcome.event_value) if outcome.event_value else _numbers(column, outcome)
    gaps = np.isnan(values)
    if gaps.all():
        raise InputError(f"The outcome `{outcome.column}` is missing for every eligible unit. Check the column.")
    if gaps.any() and outcome.missing is None:
        raise InputError(
            f"The outcome `{outcome.column}` is missing for some eligible units. Give it `missing: exclude` (leave "
            "them out after the unlock) or `missing: weight` (weight the others by their chance of being observed)."
            + (" If a blank means no event, derive the outcome with COALESCE." if outcome.type == "binary" else "")
        )
    return np.where(gaps, np.nan, values + 0.0)  # one bit pattern for a gap, and one for zero
