"""The regression of the treatment on the instruments, with the covariates taken out of both."""

from functools import cached_property

import numpy as np

from designer.cohort import Cohort
from designer.diagnostics.positivity import as_levels
from prespec_core.arrays import Flags, Floats
from prespec_core.columns import Categorical, Column, Numeric
from prespec_core.errors import Refusal
from prespec_core.linear_algebra import REDUNDANT_BELOW, independent_columns, inverse
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import fit_linear
from prespec_core.sandwich import freedom_among, spread_of
from prespec_core.terms import main_effects
from prespec_core.wording import count

MOST_INSTRUMENTS = 50
WEAK_BELOW = 10.0
LARGEST_F = 1e9  # stands for the infinite F of an instrument that decides the treatment


def as_instrument(column: Column) -> Column:
    """A two-valued column becomes two levels, and levels that no unit has are dropped."""
    levels = as_levels(column)
    if levels is None:
        return column
    present = np.bincount(levels.codes, minlength=len(levels.levels)) > 0
    if present.all():
        return levels
    kept = tuple(level for level, found in zip(levels.levels, present, strict=True) if found)
    return Categorical((np.cumsum(present) - 1)[levels.codes], kept)


def as_number(column: Column) -> Floats:
    """A dose, or the codes of levels."""
    return (column.values if isinstance(column, Numeric) else column.codes).astype(np.float64)


def _columns_of(name: str, column: Column) -> list[Floats]:
    if isinstance(column, Numeric):
        return [as_number(column)]
    if (sizes := np.bincount(column.codes)).min() < 2:
        raise Refusal(
            f"One unit alone has `{name}` = `{column.levels[sizes.argmin()]}`, too few for a variance. "
            "Merge rare levels of the instrument."
        )
    return [(column.codes == code).astype(np.float64) for code in range(1, len(column.levels))]


class FirstStage:
    """Every unit of the cohort has a positive weight. Arrays have a row for each of the instruments' columns."""

    def __init__(self, cohort: Cohort, weights: Floats | None = None) -> None:
        self.cohort, self.weights = cohort, weights
        self.instruments = {name: as_instrument(column) for name, column in cohort.auxiliary.items()}
        width = sum(len(one.levels) - 1 if isinstance(one, Categorical) else 1 for one in self.instruments.values())
        if width > MOST_INSTRUMENTS:
            raise Refusal(
                f"The instruments make {width:,} columns, and the limit is {MOST_INSTRUMENTS}: with many, two-stage "
                "least squares is biased. Merge levels, or combine the instruments into one score."
            )
        self._matrix = ModelMatrix.of(main_effects(cohort.covariates), cohort.covariates, cohort.size)
        treatment = as_number(cohort.treatment)
        self._fit = fit_linear(self._matrix, treatment, weights)
        self.covariate_columns = int(self._fit.used.sum())
        if cohort.size <= self.covariate_columns + width:
            raise Refusal("The first stage has as many columns as units, so it has no variance. Use fewer covariates.")
        self.treatment: Floats = treatment - self._matrix.combine(self._fit.coefficients)
        if not self.is_left(self.treatment, treatment):
            raise Refusal("The covariates decide the treatment, so an instrument has nothing to move. Drop those.")
        self.columns = self._residual_instruments()
        self._bread = inverse(self.weigh(self.columns) @ self.columns.T)
        self.smoother: Floats = self._bread @ self.weigh(self.columns)
        self.slopes, self.slope_influence = self.regress(self.treatment)

    def weigh(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def residual(self, values: Floats) -> Floats:
        """What the covariates leave of the values."""
        return values - self._matrix.combine(fit_linear(self._matrix, values, self.weights).coefficients)

    @staticmethod
    def is_left(residual: Floats, whole: Floats) -> bool:
        return bool(np.ptp(whole) > 0 and residual.var() > REDUNDANT_BELOW * whole.var())

    def _residual_instruments(self) -> Floats:
        owners, rows = [], []
        for name, column in self.instruments.items():
            for whole in _columns_of(name, column):
                if self.is_left(residual := self.residual(whole), whole):
                    owners.append(name)
                    rows.append(residual)
        columns = np.array(rows).reshape(len(rows), self.cohort.size)
        used = independent_columns(columns @ columns.T)
        for name in self.instruments:
            if not used[[owner == name for owner in owners]].any():
                raise Refusal(
                    f"The instrument `{name}` does not vary once the covariates and any earlier instruments are "
                    "fixed. Remove it, or the covariate that decides it."
                )
        return columns if used.all() else columns[used]

    def stretch(self, further_columns: int) -> float:
        """Makes up for the residuals' loss to a fit of the covariates and so many more columns (HC1)."""
        size = self.cohort.size
        left = size - self.covariate_columns - further_columns
        return float(((size - (self.cohort.clusters is not None)) / left) ** 0.5)

    def regress(self, residual: Floats) -> tuple[Floats, Floats]:
        """The instruments' coefficients for what the covariates left of a column, and the influence on each."""
        slopes = self.smoother @ residual
        return slopes, self.smoother * ((residual - slopes @ self.columns) * self.stretch(slopes.size))

    @cached_property
    def _ratio_weights(self) -> Floats:
        fitted = self.slopes @ self.columns
        if not self.is_left(fitted, self.treatment):
            raise Refusal("The instruments do not move the treatment at all, so they identify no effect.")
        return self.weigh(fitted) / float(self.weigh(fitted) @ fitted)

    def two_stage(self, residual: Floats) -> tuple[float, Floats]:
        """The treatment's coefficient for what the covariates left of an outcome, and the influence on it."""
        effect = float(self._ratio_weights @ residual)
        return effect, self._ratio_weights * (residual - effect * self.treatment) * self.stretch(1)

    @cached_property
    def freedom(self) -> float:
        """The units are compared across the instruments' levels, so those are the arms whose clusters count."""
        if self.cohort.clusters is None:
            return np.inf
        groups: list[Flags] = [np.ones(self.cohort.size, bool)]
        for column in self.instruments.values():
            if isinstance(column, Categorical):
                groups += [column.codes == code for code in range(len(column.levels))]
        alone = "A level of an instrument lies within one cluster, so its effect cannot be told from that cluster's."
        freedom = freedom_among(self.cohort.clusters, groups, alone)
        if freedom < self.slopes.size:
            raise Refusal(
                f"{count(int(freedom) + 1, 'cluster')} cannot give a variance for {self.slopes.size} instruments' "
                "columns. Use fewer instruments, or merge their levels."
            )
        return freedom

    @cached_property
    def f_statistic(self) -> float:
        """The instruments' robust Wald statistic, over their number."""
        spread = spread_of(self.slope_influence, self.cohort.clusters)
        floor = 1e-12 * self.treatment.var() * self._bread  # where nobody at some level strays, a variance is 0
        return min(float(self.slopes @ np.linalg.solve(spread + floor, self.slopes)) / self.slopes.size, LARGEST_F)
