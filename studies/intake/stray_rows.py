"""Rows that people add to a table, and that would pass for a unit."""

import math

import polars as pl

from prespec_core.errors import InputError
from studies.intake.values import read_numbers

_ROWS_COMPARED = 50
_FEWEST_COLUMNS = 2  # one odd cell is named where its column is read


def _starts_with_a_word(column: pl.Series) -> bool:
    numbers, strange = read_numbers(column[:_ROWS_COMPARED])
    return bool(strange[0] and not strange[1:].any() and numbers.count() > 2)


def _last(column: pl.Series) -> float:
    return float(read_numbers(column[-1:])[0][0] or 0)


def _ends_far_above(column: pl.Series) -> bool:
    others = read_numbers(column[:-1][:_ROWS_COMPARED])[0].abs().drop_nulls()
    return abs(_last(column)) > 3 * max(others, default=math.inf)


def _ends_in_its_sum(column: pl.Series) -> bool:
    return math.isclose(_last(column), read_numbers(column[:-1])[0].sum(), rel_tol=1e-4)


def require_only_units(frame: pl.DataFrame, source: object) -> None:
    if sum(map(_starts_with_a_word, frame)) >= _FEWEST_COLUMNS:
        raise InputError(
            f"The row below the header of {source} has words above columns of numbers, as a row of units or labels "
            "has. Remove it or, if they are codes for gaps, list them under `data.missing_values`."
        )
    large = list(filter(_ends_far_above, frame))
    if len(large) >= _FEWEST_COLUMNS and sum(map(_ends_in_its_sum, large)) >= _FEWEST_COLUMNS:
        raise InputError(f"The last row of {source} holds the totals of the rows above it. Remove it.")
