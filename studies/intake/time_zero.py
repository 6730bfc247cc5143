"""Checks that nothing in the design comes from after time zero."""

from collections.abc import Iterator, Mapping

import polars as pl

from designer.cohort import Cohort
from prespec_core.columns import Numeric
from prespec_core.errors import InputError
from prespec_core.wording import count
from studies.intake.readings import as_values
from studies.intake.values import spelt_out
from studies.protocol.model import Dates


def _times(column: pl.Series) -> pl.Series:
    column = spelt_out(column)
    times = as_values(column) if column.dtype == pl.String else column
    if times.dtype == pl.String:
        raise InputError(
            f"Not every cell of `{column.name}` is a date like 2020-12-31, or a number. "
            "Convert it under `data.derive`, with strptime."
        )
    return times


def _later(column: pl.Series, zero: pl.Series) -> pl.Series:
    """Null where the time is not known."""
    times = _times(column)
    if times.null_count() == times.len():
        return pl.repeat(None, times.len(), dtype=pl.Boolean, eager=True)
    if times.dtype.is_temporal() != zero.dtype.is_temporal():
        raise InputError(f"Of `{times.name}` and `{zero.name}`, one holds dates and one numbers. Make them alike.")
    if pl.Date in (times.dtype, zero.dtype):  # a day holds all of its hours
        return times.cast(pl.Date) > zero.cast(pl.Date)
    return times > zero


def _start_faults(later: pl.Series, start: str, noun: str) -> Iterator[str]:
    if late := int(later.sum()):
        yield (
            f"Treatment starts after time zero for {count(late, noun)} (see `{start}`). They had to survive until "
            "then, which is immortal time. Classify units by their treatment at time zero, or move time zero to a "
            "landmark after every start."
        )
    if later.null_count():
        yield f"`{start}` is missing for {count(later.null_count(), noun)}. Fill it in."


def check_time_zero(columns: Mapping[str, pl.Series], dates: Dates, cohort: Cohort) -> None:
    zero, faults = _times(columns[dates.time_zero]), []
    if zero.null_count():
        raise InputError(f"Time zero, `{zero.name}`, is missing for {count(zero.null_count(), 'unit')}. Fill it in.")
    for name, measured in dates.covariates.items():
        if name not in cohort.covariates:
            continue
        later = _later(columns[measured], zero)
        if late := int(later.sum()):
            faults.append(
                f"`{name}` was measured after time zero for {count(late, 'unit')} (see `{measured}`), so treatment "
                "may have changed it. Use the last value before time zero, or treat those values as missing."
            )
        if undated := int((later.is_null() & columns[name].is_not_null()).sum()):
            faults.append(
                f"`{name}` has a value, and no date in `{measured}`, for {count(undated, 'unit')}. Fill it in."
            )
    exposed = pl.Series(cohort.treatment.values != 0 if isinstance(cohort.treatment, Numeric) else cohort.treated)
    for start, arm, noun in (
        (dates.treatment_start, exposed, "treated unit"),
        (dates.comparator_start, ~exposed, "control"),
    ):
        if start:
            faults += _start_faults(_later(columns[start], zero).filter(arm), start, noun)
    start = dates.treatment_start if dates.treatment_start != dates.comparator_start else None
    # A control who starts later only deviates from the strategy, but one who has started is no control.
    if start and (early := int((~_later(columns[start], zero)).filter(~exposed).sum())):
        faults.append(
            f"By time zero, {count(early, 'control')} had started the treatment (see `{start}`). Exclude them. "
            "If the column also dates an active comparator, name it as `comparator_start` too."
        )
    if faults:
        raise InputError("\n".join(faults))
