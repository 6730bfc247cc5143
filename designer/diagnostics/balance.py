"""Standardised mean differences before and after adjustment; for a dose, correlations."""

import numpy as np
from pydantic import BaseModel

from designer.cohort import Cohort
from designer.estimand import Estimand
from prespec_core.arrays import Floats
from prespec_core.blocks import Block, squared
from prespec_core.columns import Categorical, Numeric
from prespec_core.model_matrix import ModelMatrix
from prespec_core.parallel import in_parallel
from prespec_core.terms import main_effects


class Balance(BaseModel):
    """With several levels, a difference is the largest between two of them."""

    smd_before: float
    smd_after: float
    means_before: list[float]  # by arm, the control first
    means_after: list[float]
    is_share: bool  # the means are shares of units
    spread: float  # the standard deviation that the differences are measured in
    shift: float  # of the kept population's mean from the eligible one's, in those
    variance_ratio: float | None = None  # after adjustment: treated over control, or largest over smallest
    ks: float | None = None  # after adjustment
    sds_before: list[float] = []  # by arm, for a column with more than two values
    sds_after: list[float] = []


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def centred_dose(dose: Floats, weight: Floats) -> Floats:
    """Its product with a column sums to their weighted covariance, over the dose's standard deviation."""
    centred = dose - np.average(dose, weights=weight)
    scaled: Floats = weight * centred / np.sqrt(weight @ centred**2 * weight.sum())
    return scaled


class _Weighings:
    """The ways in which a column is averaged: by arm before and after, and over the two populations."""

    def __init__(self, cohort: Cohort, weight: Floats, population: Floats, estimand: Estimand) -> None:
        self.cohort, self.weight, self.population, self.estimand = cohort, weight, population, estimand
        self.arms = len(cohort.arm_names)
        self.doses: list[Floats] = []
        if isinstance(cohort.treatment, Numeric):
            self.doses = [centred_dose(cohort.treatment.values, each) for each in (np.ones(cohort.size), weight)]

    def block(self, rows: slice) -> Floats:
        arms = self.cohort.arm[rows] == np.arange(self.arms)[:, None]
        return np.vstack([arms, arms * self.weight[rows], self.population[rows], *(dose[rows] for dose in self.doses)])

    def of_levels(self, column: Categorical) -> Floats:
        """What `block` would give for each level's indicator, without building those."""
        levels, cell = len(column.levels), self.arms * column.codes.astype(np.intp) + self.cohort.arm
        by_arm = [np.bincount(cell, each, self.arms * levels).reshape(levels, -1) for each in (None, self.weight)]
        return np.column_stack(
            [*by_arm, *(np.bincount(column.codes, one, levels) for one in (self.population, *self.doses))]
        )

    def row(
        self, sums: Floats, squares: Floats, totals: Floats, origin: float, two_valued: bool, is_share: bool
    ) -> Balance:
        arms, focal = self.arms, self.estimand.focal_arm
        means, sizes = sums[: 2 * arms + 1] / totals[: 2 * arms + 1], totals[:arms]
        variances = squares[: 2 * arms] / totals[: 2 * arms] - means[:-1] ** 2
        variances[variances < 1e-13 * squares[: 2 * arms] / totals[: 2 * arms]] = (
            0  # what rounding leaves of a constant
        )
        before, after = means[:arms], means[arms:-1]
        reference = variances[:arms] * (1 if two_valued else sizes / np.maximum(sizes - 1, 1))
        # Where the reference arm does not vary, the next yardstick that exists keeps the difference finite.
        yardsticks = [*([] if focal is None else [reference[int(focal)]]), reference.mean(), np.ptp(before) ** 2 / 4, 1]
        spread = np.sqrt(next(variance for variance in yardsticks if variance > 0))
        if self.doses:
            smds = [
                total / np.sqrt(variance) if variance else 0
                for total, variance in zip(sums[-2:], variances, strict=True)
            ]
        else:
            smds = [(part[1] - part[0] if arms == 2 else np.ptp(part)) / spread for part in (before, after)]
        spreads = variances[arms:] if arms == 2 else np.sort(variances[arms:])
        sds = [] if two_valued else np.sqrt([*reference, *variances[arms:]]).tolist()
        return Balance(
            smd_before=smds[0],
            smd_after=smds[1],
            means_before=(before + origin).tolist(),
            means_after=(after + origin).tolist(),
            is_share=is_share,
            spread=spread,
            shift=(means[-1] - (before @ sizes / sizes.sum() if focal is None else before[int(focal)])) / spread,
            variance_ratio=None
            if two_valued or arms == 1 or not spreads.any()
            else min(spreads[-1] / max(spreads[0], 1e-300), 1e9),
            ks=np.ptp(after) if is_share and arms > 1 else None,
            sds_before=sds[:arms],
            sds_after=sds[arms:],
        )


def measure_balance(cohort: Cohort, weight: Floats, population: Floats, estimand: Estimand) -> dict[str, Balance]:
    """A row for each numeric column and each level, on the scale of the whole cohort before adjustment.

    `population` says how much each unit counts in the population that the design kept.
    """
    weighings = _Weighings(cohort, weight, population, estimand)
    numeric = {name: column for name, column in cohort.covariates.items() if isinstance(column, Numeric)}
    matrix = ModelMatrix.of(main_effects(numeric), numeric, cohort.size)

    def moments(block: Block, rows: slice) -> tuple[Floats, Floats]:
        weights = weighings.block(rows)
        return block @ weights.T, squared(block) @ weights.T

    sums, squares = matrix.total_of_products(moments)
    place, origins = {name: index for index, name in enumerate(numeric)}, matrix.origins

    def rows_of(name: str) -> dict[str, Balance]:
        column = cohort.covariates[name]
        if isinstance(column, Numeric):
            at, two_values = place[name], column.two_values
            return {
                name: weighings.row(
                    sums[at + 1], squares[at + 1], sums[0], origins[at], bool(two_values), two_values == (0, 1)
                )
            }
        totals = weighings.of_levels(column)
        return {
            f"{name}={level}": weighings.row(own, own, totals.sum(axis=0), 0, True, True)
            for level, own in zip(column.levels, totals, strict=True)
        }

    return {label: row for rows in in_parallel(rows_of, cohort.covariates) for label, row in rows.items()}


def largest_smd(balance: dict[str, Balance]) -> float:
    return max((abs(row.smd_after) for row in balance.values()), default=0.0)
