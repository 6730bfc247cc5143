"""The arms' means under the frozen design's weights."""

from typing import Literal

from analyzer.estimators.base import Estimator
from analyzer.inference import ArmMeans
from analyzer.sample import Sample


class Difference(Estimator):
    estimator: Literal["difference"]

    def arm_means(self, sample: Sample) -> ArmMeans:
        weights = sample.design_weights
        shares = sample.arms * weights.values
        shares /= shares.sum(axis=1, keepdims=True)
        means = shares @ sample.values
        shares *= sample.values - means[:, None]
        return ArmMeans(means, [(weights, shares)])

    def describe(self) -> str:
        return "The arms' mean outcomes were compared under the frozen design's weights."
