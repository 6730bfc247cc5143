"""Puts a long table's periods in order."""

import re

import numpy as np
import polars as pl

from prespec_core.arrays import Integers
from prespec_core.errors import InputError
from prespec_core.wording import count, names
from studies.intake.readings import as_values
from studies.intake.values import GAP_WORDS, as_text

MOST_PERIODS = 400


def _text_ranks(labels: pl.Series) -> pl.Series:
    """Labels of one pattern that starts with the year, such as 2020-01 or 2020Q1, go by their numbers."""
    patterns = {re.sub("[0-9]+", "0", label) for label in labels}
    if len(patterns) > 1 or not all(re.match(r"\D*[0-9]{4}(\D+[0-9]{1,9})*\D*$", label) for label in labels):
        raise InputError(
            f"The order of the periods in `{labels.name}` cannot be known from {names(labels.sort(), most=4)}. Use "
            "numbers, dates like 2020-12-31, or text that starts with the year, like 2020-01 or 2020Q1. Convert "
            "others under `data.derive`, with CASE WHEN or strptime."
        )
    numbers = [[int(digits) for digits in re.findall("[0-9]+", label)] for label in labels]
    return pl.Series(np.unique(numbers, axis=0, return_inverse=True)[1].ravel())


def read_periods(column: pl.Series) -> tuple[Integers, list[str]]:
    """Each row's period, counted from 0, and the periods' labels."""
    distinct = column.unique().sort()
    if column.null_count() or (column.dtype == pl.String and distinct.is_in(GAP_WORDS).any()):
        raise InputError(f"The period `{column.name}` is missing in some rows. Fill it in.")
    if not 2 <= distinct.len() <= MOST_PERIODS:
        raise InputError(
            f"`{column.name}` has {count(distinct.len(), 'period')}, and a panel takes from 2 to {MOST_PERIODS}. "
            "Check the column, and any criterion that chooses periods."
        )
    values = as_values(distinct) if distinct.dtype == pl.String else distinct
    ranks = _text_ranks(values) if values.dtype == pl.String else values.rank("dense") - 1
    labels = as_text(values).gather(np.unique(ranks.to_numpy(), return_index=True)[1])
    return column.replace_strict(distinct, ranks, return_dtype=pl.Int32).to_numpy(), labels.to_list()
