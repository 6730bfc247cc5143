"""Balance within the strata of a design, and within declared subgroups."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from designer.cohort import Cohort
from designer.design import Design
from designer.diagnostics.balance import Balance
from designer.diagnostics.positivity import as_levels
from designer.missing import MISSING_LEVEL
from prespec_core.arrays import Floats, Integers
from prespec_core.columns import Categorical, Numeric
from prespec_core.errors import InputError
from prespec_core.parallel import in_parallel

MOST_GROUPS = 50


class GroupBalance(BaseModel):
    kept: list[int]  # by arm
    max_smd: float | None = None  # None where the group lacks an arm
    worst: str | None = None


def subgroup_levels(cohort: Cohort, name: str, indicators: Mapping[str, str]) -> Categorical:
    """Units whose value was filled in by `design.missing` are a level of their own."""
    column, marks = cohort.covariates[name], cohort.covariates[indicators[name]] if name in indicators else None
    levels = as_levels(column)
    if isinstance(column, Numeric) and isinstance(marks, Numeric):
        known = as_levels(Numeric(np.where(marks.values, column.values[marks.values.argmin()], column.values)))
        levels = known and Categorical(np.where(marks.values, 2, known.codes), (*known.levels, MISSING_LEVEL))
    if levels is None or len(levels.levels) > MOST_GROUPS:
        raise InputError(
            f"The subgroup `{name}` must be two-valued, or categorical with at most {MOST_GROUPS} levels. "
            "Derive bands of it."
        )
    return levels


def stratum_groups(design: Design) -> Categorical:
    """Many strata are taken in runs of neighbours."""
    strata = int(design.set.max()) + 1
    shown = min(strata, MOST_GROUPS // 2)
    starts = -(-np.arange(shown + 1) * strata // shown)
    labels = tuple(f"{low + 1}" if high == low + 1 else f"{low + 1} to {high}" for low, high in pairwise(starts))
    return Categorical(design.set.astype(np.intp) * shown // strata, labels)


def balance_within(
    cohort: Cohort, weight: Floats, balance: dict[str, Balance], groups: Categorical
) -> dict[str, GroupBalance]:
    """After adjustment, in the whole cohort's standard deviations. Only kept units need a valid code."""
    arms, count = len(cohort.arm_names), len(groups.levels)
    cell: Integers = arms * np.where(weight > 0, groups.codes, 0).astype(np.intp) + cohort.arm
    kept, totals = (np.bincount(cell, each, arms * count).reshape(count, arms) for each in (weight > 0, weight))
    totals[totals == 0] = np.nan

    def gaps(name: str) -> Iterator[tuple[str, Floats]]:
        column = cohort.covariates[name]
        if isinstance(column, Categorical):
            labels = [f"{name}={level}" for level in column.levels]
            sums = np.bincount(column.codes.astype(np.intp) * (arms * count) + cell, weight, len(labels) * arms * count)
        else:
            labels, sums = (
                [name],
                np.bincount(cell, weight * (column.values - balance[name].means_before[0]), arms * count),
            )
        differences = np.ptp(sums.reshape(-1, count, arms) / totals, axis=2)
        return ((label, own / balance[label].spread) for label, own in zip(labels, differences, strict=True))

    smds = dict(pair for pairs in in_parallel(gaps, cohort.covariates) for pair in pairs)
    table, labels = np.array(list(smds.values())).reshape(len(smds), count), list(smds)
    result = {}
    for level, sizes, own in zip(groups.levels, kept, table.T, strict=True):
        result[level] = GroupBalance(kept=sizes.astype(int).tolist())
        if labels and sizes.all():
            result[level].max_smd, result[level].worst = float(own.max()), labels[own.round(9).argmax()]
    return result
