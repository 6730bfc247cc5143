"""The arms' means under the frozen design's weights."""

from dataclasses import replace
from typing import ClassVar, Literal

from analyzer.estimators.base import Estimator
from analyzer.estimators.regression import coefficient
from analyzer.imbalance import imbalance_reading
from analyzer.inference import ArmMeans
from analyzer.sample import Sample
from designer.plan import TreatmentKind


class Difference(Estimator):
    estimator: Literal["difference"]
    takes_doses: ClassVar[bool] = True
    with_population: ClassVar[tuple[str, ...]] = ()

    def arm_means(self, sample: Sample) -> ArmMeans:
        weights = sample.design_weights
        if sample.frozen.is_dose:
            return coefficient(sample, (), weights)
        shares = sample.arms * weights.values
        shares /= shares.sum(axis=1, keepdims=True)
        means = shares @ sample.values
        for own, mean in zip(shares, means, strict=True):
            own *= sample.values - mean
        plain = ArmMeans(means, [(weights, shares)], are_weighted_means=True)
        return replace(plain, details=lambda: {"reading": imbalance_reading(self, sample, plain)})

    def describe(self, kind: TreatmentKind) -> str:
        if kind == "continuous":
            return "The effect is the slope of the outcome on the dose, under the frozen design's weights."
        return "The arms' mean outcomes were compared under the frozen design's weights."
