"""Standardization over the propensity score alone."""

from typing import ClassVar, Literal

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.inference import ArmMeans
from analyzer.outcome_model import fit_model
from analyzer.sample import Sample
from designer.plan import TreatmentKind
from prespec_core.arrays import expit
from prespec_core.columns import Numeric
from prespec_core.terms import main_effects


class PropensityStandardization(Estimator):
    estimator: Literal["propensity_standardization"]
    needs_propensity: ClassVar[bool] = True
    takes_levels: ClassVar[bool] = False
    references: ClassVar[tuple[str, ...]] = (
        "Rosenbaum PR, Rubin DB (1983). The central role of the propensity score in observational studies for causal "
        "effects. Biometrika 70:41-55.",
    )

    def arm_means(self, sample: Sample) -> ArmMeans:
        frozen, weights, population = sample.frozen, sample.observation_weights, sample.population
        score, logistic = frozen.design.propensity, sample.outcome.type == "binary"
        columns, shares = {"score": Numeric(score)}, population.values / population.values.sum()
        means, (by_weight, by_share, by_score) = np.zeros(2), np.zeros((3, 2, frozen.size))
        for arm, units in enumerate(sample.arms & sample.observed):
            fit = fit_model(sample.values, columns, main_effects(columns), units, weights, logistic).fit
            matrix = fit.matrix.on(columns, frozen.size)
            linear = matrix.combine(fit.coefficients)
            predicted = expit(linear) if logistic else linear
            steepness = predicted * (1 - predicted) if logistic else np.ones(frozen.size)
            lever = fit.bread @ matrix.project(shares * steepness)
            pull, residuals = units * weights.values * matrix.combine(lever), sample.values - predicted
            means[arm] = predicted @ shares
            by_weight[arm], by_share[arm] = pull * residuals, shares * (predicted - means[arm])
            # The score is a regressor, so it moves both the fit and the predictions.
            by_score[arm] = (shares - pull) * steepness * fit.coefficients[1]
            by_score[arm] += units * weights.values * lever[1] * residuals
        return ArmMeans(
            means, [(weights, by_weight), (population, by_share)], by_log_odds=by_score * score * (1 - score)
        )

    def describe(self, kind: TreatmentKind) -> str:
        return (
            "In each arm the outcome was regressed on the propensity score (linearly, or by logistic regression for a "
            "binary outcome), and the predictions were averaged over the population."
        )
