"""Standardised mean differences, before and after adjustment."""

import numpy as np
from pydantic import BaseModel

from designer.cohort import Cohort
from designer.estimand import Estimand
from prespec_core.arrays import Floats
from prespec_core.columns import Categorical, Numeric
from prespec_core.model_matrix import ModelMatrix
from prespec_core.parallel import in_parallel
from prespec_core.terms import main_effects


class Balance(BaseModel):
    smd_before: float
    smd_after: float
    treated_before: float
    control_before: float
    treated_after: float
    control_after: float
    is_share: bool  # the means are shares of units


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _row(means: Floats, variances: Floats, estimand: Estimand, is_share: bool, origin: float = 0.0) -> Balance:
    """`means` are the controls' and the treated's, before and then after."""
    # Where the reference arm does not vary, the next yardstick that exists keeps the difference finite.
    yardsticks = [variances.mean(), (means[1] - means[0]) ** 2 / 4, np.inf]
    if estimand.focal_arm is not None:
        yardsticks.insert(0, variances[int(estimand.focal_arm)])
    spread = np.sqrt(next(variance for variance in yardsticks if variance > 0))
    control_before, treated_before, control_after, treated_after = means + origin
    return Balance(
        smd_before=(means[1] - means[0]) / spread,
        smd_after=(means[3] - means[2]) / spread,
        treated_before=treated_before,
        control_before=control_before,
        treated_after=treated_after,
        control_after=control_after,
        is_share=is_share,
    )


def _numeric_rows(cohort: Cohort, weight: Floats, estimand: Estimand) -> dict[str, Balance]:
    columns = {name: column for name, column in cohort.covariates.items() if isinstance(column, Numeric)}
    matrix = ModelMatrix.of(main_effects(columns), columns, cohort.size)

    def moments(block: Floats, rows: slice) -> tuple[Floats, Floats]:
        treated = cohort.treated[rows]
        arms = np.stack([~treated, treated, ~treated * weight[rows], treated * weight[rows]])
        return block @ arms.T, np.square(block, out=block) @ arms[:2].T

    sums, squares = matrix.total(moments)
    sizes, means = sums[0, :2], sums / sums[0]
    spreads = squares / sizes - means[:, :2] ** 2
    spreads[spreads < 1e-13 * squares / sizes] = 0  # what rounding leaves of a constant
    return {
        name: _row(
            means[row],
            spreads[row] * (1 if column.two_values else sizes / np.maximum(sizes - 1, 1)),
            estimand,
            column.two_values == (0, 1),
            origin,
        )
        for row, ((name, column), origin) in enumerate(zip(columns.items(), matrix.origins, strict=True), 1)
    }


def measure_balance(cohort: Cohort, weight: Floats, estimand: Estimand) -> dict[str, Balance]:
    """A row for each numeric column and each level, on the scale of the whole cohort before adjustment."""
    numeric = _numeric_rows(cohort, weight, estimand)

    def rows_of(name: str) -> dict[str, Balance]:
        column = cohort.covariates[name]
        if not isinstance(column, Categorical):
            return {name: numeric[name]}
        cell = 2 * column.codes.astype(np.intp) + cohort.treated
        totals = np.hstack([np.bincount(cell, w, 2 * len(column.levels)).reshape(-1, 2) for w in (None, weight)])
        return {
            f"{name}={level}": _row(shares, shares[:2] * (1 - shares[:2]), estimand, is_share=True)
            for level, shares in zip(column.levels, totals / totals.sum(axis=0), strict=True)
        }

    return {label: row for rows in in_parallel(rows_of, cohort.covariates) for label, row in rows.items()}
