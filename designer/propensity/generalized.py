"""Weights for a treatment with several levels, or a dose: the inverse of the generalised propensity score."""

from dataclasses import dataclass, field

import numpy as np

from designer.cohort import Cohort
from designer.equations import Equations
from designer.propensity.base import Scores
from designer.propensity.logistic import require_convergence
from prespec_core.arrays import Floats
from prespec_core.columns import Numeric
from prespec_core.errors import Refusal
from prespec_core.model_matrix import ModelMatrix
from prespec_core.multinomial import fit_multinomial
from prespec_core.regression import fit_linear
from prespec_core.terms import Terms

# Below this share of the dose's variance left unexplained, the covariates as good as determine it.
LEAST_UNEXPLAINED = 1e-3


@dataclass(frozen=True)
class Generalized:
    propensity: Floats  # the chance, or the density, of the treatment that the unit had
    weight: Floats
    equations: Equations
    redundant: list[str]
    against_the_rest: list[Scores] = field(default_factory=list)  # one for each level


@dataclass(frozen=True)
class _MultinomialEquations:
    matrix: ModelMatrix
    residuals: Floats  # a row for each level after the first
    bread: Floats

    def correction(self, slopes: Floats) -> Floats:
        influence = np.empty_like(slopes)
        for result, slope in zip(influence, slopes, strict=True):
            gradient = -np.concatenate([self.matrix.project(slope * residual) for residual in self.residuals])
            result[:] = (
                self.residuals * self.matrix.combine((self.bread @ gradient).reshape(len(self.residuals), -1))
            ).sum(axis=0)
        return influence


@dataclass(frozen=True)
class _NormalEquations:
    """The mean and the variance of a normal density."""

    matrix: ModelMatrix
    residuals: Floats
    variance: float
    bread: Floats

    def correction(self, slopes: Floats) -> Floats:
        """For estimates with these slopes in the log density."""
        excess = self.residuals**2 - self.variance
        gradients = np.array([self.matrix.project(slope * self.residuals / self.variance) for slope in slopes])
        by_variance = slopes @ excess / (2 * self.variance**2 * excess.size)
        influence: Floats = self.matrix.combine(gradients @ self.bread) * self.residuals + by_variance[:, None] * excess
        return influence

    @property
    def log_density(self) -> Floats:
        density: Floats = -(self.residuals**2 / self.variance + np.log(2 * np.pi * self.variance)) / 2
        return density


@dataclass(frozen=True)
class _RatioEquations:
    numerator: Equations
    denominator: Equations

    def correction(self, slopes: Floats) -> Floats:
        return self.numerator.correction(slopes) - self.denominator.correction(slopes)


def _normal(dose: Floats, terms: Terms, cohort: Cohort) -> tuple[_NormalEquations, list[str]]:
    matrix = ModelMatrix.of(terms, cohort.covariates, cohort.size)
    fit = fit_linear(matrix, dose)
    residuals = dose - matrix.combine(fit.coefficients)
    if residuals.var() < LEAST_UNEXPLAINED * dose.var():
        raise Refusal(
            f"Positivity fails for everyone: the dose all but follows from `{'`, `'.join(fit.runaway_columns())}`. "
            "If such a column records the treatment itself, remove it from `covariates`."
        )
    return _NormalEquations(
        matrix, residuals, residuals @ residuals / (dose.size - fit.used.sum()), fit.bread
    ), fit.redundant


def _weigh_dose(dose: Floats, terms: Terms, cohort: Cohort) -> Generalized:
    (overall, _), (given, redundant) = _normal(dose, (), cohort), _normal(dose, terms, cohort)
    weight = np.exp(np.clip(overall.log_density - given.log_density, -300, 300))
    return Generalized(np.exp(given.log_density), weight, _RatioEquations(overall, given), redundant)


def _weigh_levels(terms: Terms, cohort: Cohort) -> Generalized:
    matrix, levels = ModelMatrix.of(terms, cohort.covariates, cohort.size), len(cohort.arm_names)
    fit = fit_multinomial(matrix, cohort.arm, levels)
    separated, separating = np.zeros(cohort.size, bool), dict[str, None]()
    for level in fit.levels:
        require_convergence(level)
        if (units := level.separated()).any():
            separated |= units
            separating |= dict.fromkeys(level.runaway_columns())
    chances = np.minimum(fit.chances, 1 - 1e-16)
    scores = [
        Scores(np.log(chance / (1 - chance)), separated & (chance < 1e-4), list(separating)) for chance in chances
    ]
    own = fit.chances[cohort.arm, np.arange(cohort.size)]
    residuals = (cohort.arm == np.arange(1, levels)[:, None]) - fit.chances[1:]
    return Generalized(
        own, 1 / own, _MultinomialEquations(matrix, residuals, fit.bread), fit.levels[0].redundant, scores
    )


def weigh_generalized(cohort: Cohort, terms: Terms) -> Generalized:
    """A dose's weights are stabilised, since otherwise their variance is infinite."""
    if isinstance(cohort.treatment, Numeric):
        return _weigh_dose(cohort.treatment.values.astype(float), terms, cohort)
    return _weigh_levels(terms, cohort)
