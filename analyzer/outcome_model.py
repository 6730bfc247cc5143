"""Regressions of the outcome, and each arm's predictions from them."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from analyzer.sample import FrozenDesign, Sample, Weights
from prespec_core.arrays import Flags, Floats, expit
from prespec_core.columns import Columns, Rows, rows_where, take
from prespec_core.errors import Refusal
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import Fit, LeastSquares, fit_logistic
from prespec_core.terms import Term, Terms
from prespec_core.wording import count, names

REGRESSIONS_KEPT = 4


def _mean(fit: Fit, matrix: ModelMatrix, logistic: bool) -> Floats:
    linear = matrix.combine(fit.coefficients)
    return expit(linear) if logistic else linear


@dataclass(frozen=True)
class Model:
    fit: Fit
    rows: Rows
    logistic: bool
    residuals: Floats  # weighted

    def mean(self, matrix: ModelMatrix) -> Floats:
        return _mean(self.fit, matrix, self.logistic)

    def influence(self, matrix: ModelMatrix, mean: Floats, slope: Floats) -> Floats:
        """That of its own units, on a sum with these slopes in its predictions for the matrix's units."""
        gradient = matrix.project(slope * mean * (1 - mean) if self.logistic else slope)
        influence = self.fit.matrix.combine(self.fit.bread @ gradient)
        influence *= self.residuals
        return influence


def _as_written(terms: Terms) -> list[tuple[Term, str]]:
    return [(term, term.label) for term in terms]


class _Regression:
    """What the regressions of different outcomes on the same units have in common."""

    def __init__(self, columns: Columns, terms: Terms, units: Flags, weights: Weights | None) -> None:
        self.units, self.rows = units, rows_where(units)
        self.weight = None if weights is None else weights.values[self.rows]
        self.matrix = ModelMatrix.of(terms, columns, int(np.count_nonzero(units)), self.rows)
        self.least_squares = LeastSquares(self.matrix, self.weight)

    def is_for(self, terms: Terms, units: Flags, weights: Weights | None) -> bool:
        # `a:b` equals `b:a`, but orders its columns otherwise, and so rounds otherwise.
        if _as_written(terms) != _as_written(self.matrix.terms) or not np.array_equal(units, self.units):
            return False
        if weights is None or self.weight is None:
            return weights is None and self.weight is None
        return np.array_equal(weights.values[self.rows], self.weight)

    def fit(self, values: Floats, logistic: bool) -> Fit:
        response = values[self.rows]
        fit = fit_logistic(self.matrix, response, self.weight) if logistic else self.least_squares.fit(response)
        if not fit.converged:
            raise Refusal(f"The outcome model does not converge; see {names(fit.runaway_columns())}. Use fewer terms.")
        if fit.used.sum() >= response.size:
            raise Refusal(
                f"The outcome model has as many columns as units ({response.size:,}), so it leaves no residual "
                "to measure the uncertainty by. Give the analysis fewer `terms`."
            )
        return fit

    def model(self, fit: Fit, values: Floats, logistic: bool, fitted: Floats | None = None) -> Model:
        """`fitted` are the fit's predictions for all of the sample's units, if they are at hand."""
        own = _mean(fit, self.matrix, logistic) if fitted is None else fitted[self.rows]
        residuals = values[self.rows] - own
        return Model(fit, self.rows, logistic, residuals if self.weight is None else residuals * self.weight)


_RECENT: WeakKeyDictionary[FrozenDesign, list[_Regression]] = WeakKeyDictionary()


def _regression(frozen: FrozenDesign, terms: Terms, units: Flags, weights: Weights | None) -> _Regression:
    """The dry run, the rehearsals and each outcome would otherwise solve the same equations again."""
    recent = _RECENT.get(frozen, [])
    if known := next((one for one in recent if one.is_for(terms, units, weights)), None):
        return known
    regression = _Regression(frozen.columns, terms, units, weights)
    _RECENT[frozen] = [regression, *recent][:REGRESSIONS_KEPT]
    return regression


def fit_outcome(sample: Sample, terms: Terms, units: Flags, weights: Weights | None, logistic: bool) -> Model:
    regression = _regression(sample.frozen, terms, units, weights)
    return regression.model(regression.fit(sample.values, logistic), sample.values, logistic)


def fit_model(
    values: Floats, columns: Columns, terms: Terms, units: Flags, weights: Weights | None, logistic: bool
) -> Model:
    regression = _Regression(columns, terms, units, weights)
    return regression.model(regression.fit(values, logistic), values, logistic)


class Predictions:
    """Each unit's expected outcome in each arm: a row an arm, 0 where it is not needed."""

    def __init__(
        self, sample: Sample, terms: Terms, *, by_arm: bool, logistic: bool, weights: Weights | None = None
    ) -> None:
        frozen = sample.frozen
        self.weights: Weights | None = weights
        self.rows = rows_where(sample.members)
        self.models: list[tuple[Model, ModelMatrix]] = []
        columns, size = take(frozen.columns, self.rows), int(sample.members.sum())
        assignments = frozen.assignments(size)
        self.values: Floats = np.zeros((len(assignments), frozen.size))
        population = sample.population.values
        # Overlap weights all but remove the units that are separated, so those need no prediction.
        needed = (population > 1e-6 * population.max())[self.rows]
        shared = None if by_arm else fit_outcome(sample, terms, sample.observed, weights, logistic)
        for arm, assigned in enumerate(assignments):
            if shared is None:
                own = _regression(frozen, terms, sample.observed & sample.arms[arm], weights)
            fit = shared.fit if shared else own.fit(sample.values, logistic)
            matrix = fit.matrix.on({**columns, frozen.assigned: assigned}, size)
            under = "another dose" if frozen.is_dose else f"the arm `{frozen.cohort.arm_names[arm]}`"
            require_determined(fit, matrix, needed, under)
            self.values[arm, self.rows] = _mean(fit, matrix, logistic)
            self.models.append((shared or own.model(fit, sample.values, logistic, self.values[arm]), matrix))

    def correction(self, slopes: Floats) -> Floats:
        """Each unit's influence, through the fitting, on arm means with these slopes in the predictions."""
        influence = np.zeros_like(slopes)
        for arm, (model, matrix) in enumerate(self.models):
            influence[arm, model.rows] = model.influence(matrix, self.values[arm, self.rows], slopes[arm, self.rows])
        return influence


def require_determined(fit: Fit, matrix: ModelMatrix, needed: Flags, arm: str, fix: str | None = None) -> None:
    """Refuses a prediction that would depend on which redundant column happened to be dropped."""
    if not fit.undetermined.size:
        return
    directions = fit.undetermined

    def strays(block: Floats, rows: slice) -> tuple[Floats]:
        size = np.abs(block)
        rounding = 1e-6 * (np.abs(directions) @ size.max(axis=1))
        return (((np.abs(directions @ block) > rounding[:, None]) & needed[rows]).sum(axis=1),)

    (units,) = matrix.total(strays)
    if units.any():
        columns = [label for label, number in zip(fit.redundant, units, strict=True) if number]
        raise Refusal(
            f"The outcome model cannot predict under {arm} for {count(int(units.max()), 'unit')}: the units that it "
            f"is fitted on say nothing about {names(columns)}. Merge rare levels, leave the column out of the "
            f"analysis's `terms`, or {fix or 'fit one model with `by_arm: false`'}."
        )
