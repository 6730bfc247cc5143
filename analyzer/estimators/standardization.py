"""The parametric g-formula: predict everyone under each arm, and average."""

from typing import ClassVar, Literal

import numpy as np

from analyzer.estimators.base import Predicting
from analyzer.inference import ArmMeans, Fitted
from analyzer.population import averaged_outside
from analyzer.sample import Sample, Weights
from designer.plan import TreatmentKind


def average(predictions: Fitted, population: Weights) -> ArmMeans:
    shares = population.values / population.values.sum()
    means = predictions.values @ shares
    return ArmMeans(
        means,
        [(population, shares * (predictions.values - means[:, None]))],
        [(predictions, np.broadcast_to(shares, predictions.values.shape))],
    )


class Standardization(Predicting):
    estimator: Literal["standardization"]
    weighted: bool = True
    with_population: ClassVar[tuple[str, ...]] = ("terms", "by_arm", "weighted")
    references: ClassVar[tuple[str, ...]] = (
        "Robins JM (1986). A new approach to causal inference in mortality studies with a sustained exposure period. "
        "Mathematical Modelling 7:1393-1512.",
    )

    def arm_means(self, sample: Sample) -> ArmMeans:
        weights = sample.design_weights if self.weighted else sample.observation_weights
        predictions = self.predict(sample, weights)
        return averaged_outside(average(predictions, sample.population), predictions, sample)

    def describe(self, kind: TreatmentKind) -> str:
        return (
            f"The outcome was modelled by {self.describe_models()}, {'under' if self.weighted else 'without'} the "
            "design's weights. Its predictions under each arm were averaged over the population."
        )
