"""Regressions of the outcome, and each arm's predictions from them."""

from dataclasses import dataclass

import numpy as np

from analyzer.sample import Sample, Weights
from prespec_core.arrays import Flags, Floats, expit
from prespec_core.columns import Columns, Rows, rows_where, take
from prespec_core.errors import Refusal
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import Fit, fit_linear, fit_logistic
from prespec_core.terms import Terms
from prespec_core.wording import count, names


@dataclass(frozen=True)
class Model:
    fit: Fit
    rows: Rows
    logistic: bool
    residuals: Floats  # weighted

    def mean(self, matrix: ModelMatrix) -> Floats:
        linear = matrix.combine(self.fit.coefficients)
        return expit(linear) if self.logistic else linear

    def influence(self, matrix: ModelMatrix, mean: Floats, slope: Floats) -> Floats:
        """That of its own units, on a sum with these slopes in its predictions for the matrix's units."""
        gradient = matrix.project(slope * mean * (1 - mean) if self.logistic else slope)
        return self.residuals * self.fit.matrix.combine(self.fit.bread @ gradient)


def fit_outcome(sample: Sample, terms: Terms, units: Flags, weights: Weights | None, logistic: bool) -> Model:
    return fit_model(sample.values, sample.frozen.columns, terms, units, weights, logistic)


def fit_model(
    values: Floats, columns: Columns, terms: Terms, units: Flags, weights: Weights | None, logistic: bool
) -> Model:
    rows = rows_where(units)
    response = values[rows]
    matrix = ModelMatrix.of(terms, take(columns, rows), response.size)
    weight = None if weights is None else weights.values[rows]
    fit = (fit_logistic if logistic else fit_linear)(matrix, response, weight)
    if not fit.converged:
        raise Refusal(f"The outcome model does not converge; see {names(fit.runaway_columns())}. Use fewer terms.")
    if fit.used.sum() >= response.size:
        raise Refusal(
            f"The outcome model has as many columns as units ({response.size:,}), so it leaves no residual "
            "to measure the uncertainty by. Give the analysis fewer `terms`."
        )
    fitted = Model(fit, rows, logistic, response).mean(matrix)
    return Model(fit, rows, logistic, (response - fitted) * (1 if weight is None else weight))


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
            model = shared or fit_outcome(sample, terms, sample.observed & sample.arms[arm], weights, logistic)
            matrix = model.fit.matrix.on({**columns, frozen.assigned: assigned}, size)
            require_determined(
                model.fit,
                matrix,
                needed,
                "another dose" if frozen.is_dose else f"the arm `{frozen.cohort.arm_names[arm]}`",
            )
            self.values[arm, self.rows] = model.mean(matrix)
            self.models.append((model, matrix))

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
