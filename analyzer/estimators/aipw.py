"""Augmented inverse-probability weighting, which is right if either of its two models is."""

from typing import ClassVar, Literal

import numpy as np

from analyzer.estimators.base import Predicting
from analyzer.inference import ArmMeans
from analyzer.population import averaged_outside
from analyzer.sample import Sample
from designer.plan import TreatmentKind


class Aipw(Predicting):
    estimator: Literal["aipw"]
    needs_propensity: ClassVar[bool] = True
    with_population: ClassVar[tuple[str, ...]] = ("terms", "by_arm")
    takes_learners: ClassVar[bool] = True
    references: ClassVar[tuple[str, ...]] = (
        "Robins JM, Rotnitzky A, Zhao LP (1994). Estimation of regression coefficients when some regressors are not "
        "always observed. Journal of the American Statistical Association 89:846-866.",
    )

    def arm_means(self, sample: Sample) -> ArmMeans:
        weights, population = sample.propensity_weights, sample.population
        predictions = self.predict(sample, sample.model_weights)
        size = population.values.sum()
        shares, arm_shares = population.values / size, sample.arms * (weights.values / size)
        residuals = sample.values - predictions.values
        residuals *= arm_shares
        means = predictions.values @ shares + residuals.sum(axis=1)
        deviations = predictions.values - means[:, None]
        deviations *= shares
        by_prediction = np.subtract(shares, arm_shares, out=arm_shares)
        in_study = ArmMeans(means, [(weights, residuals), (population, deviations)], [(predictions, by_prediction)])
        return averaged_outside(in_study, predictions, sample)

    def describe(self, kind: TreatmentKind) -> str:
        return (
            f"The outcome was modelled by {self.describe_models()}. Its average predictions were corrected by the "
            "inverse-probability weighted residuals (the doubly robust AIPW estimator)."
        )
