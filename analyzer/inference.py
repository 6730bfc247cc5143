"""The one path from arm means to an estimate with its interval: the sandwich of the stacked equations.

An estimator says how its means depend on each fitted thing. The chain rule then carries that
back through the outcome models to the weights, and through the weights to their own models.
"""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Literal

import numpy as np
from pydantic import BaseModel

from analyzer.outcome_model import Predictions
from analyzer.sample import FrozenDesign, Sample, Weights
from designer.design import NO_SET
from designer.equations import Equations
from prespec_core.arrays import Floats, Integers
from prespec_core.errors import Refusal

Measure = Literal["difference", "ratio", "odds_ratio"]
MANY_CLUSTERS = 50
Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class ArmMeans:
    """Every array has a row an arm, the controls' first.

    The means are ratios of sums, so a unit's influence with all models held fixed is the sum of
    the slopes in its log weights.
    """

    values: Floats
    by_log_weight: list[tuple[Weights, Floats]]
    by_prediction: list[tuple[Predictions, Floats]] = field(default_factory=list)
    are_weighted_means: bool = False  # of the outcomes, under the design's weights and nothing else


class Estimate(BaseModel):
    estimate: float
    se: float
    lower: float
    upper: float
    p_value: float


def influence_values(means: ArmMeans) -> Floats:
    """Scaled so that a mean's variance is the sum of their squares."""
    by_log_weight = list(means.by_log_weight)
    for predictions, slopes in means.by_prediction:
        # A regression's units enter it as their weights do.
        by_log_weight.append((predictions.weights or Weights(np.ones(0)), predictions.correction(slopes)))
    influence = np.zeros_like(by_log_weight[0][1])
    by_model: dict[int, tuple[Equations, Floats]] = {}
    for weights, slopes in by_log_weight:
        influence += slopes
        for equations in weights.equations:
            earlier = by_model.get(id(equations))
            by_model[id(equations)] = equations, earlier[1] + slopes if earlier else slopes
    for equations, slopes in by_model.values():
        influence += equations.correction(slopes)
    return influence


def _clustered(influence: Floats, clusters: Integers) -> float:
    totals = np.bincount(clusters, influence)[np.bincount(clusters) > 0]
    if totals.size < 2:
        raise Refusal("The units form a single cluster or matched set, so no variance can be estimated.")
    return float(totals @ totals) * totals.size / (totals.size - 1)


def variance(influence: Floats, frozen: FrozenDesign) -> float:
    sets, clusters = frozen.dependence.clusters, frozen.clusters
    if sets is None:
        return float(influence @ influence) if clusters is None else _clustered(influence, clusters)
    sets = np.where(sets == NO_SET, sets.max() + np.cumsum(sets == NO_SET), sets)
    if clusters is None:
        return _clustered(influence, sets)
    # Matched sets cross the clusters (Cameron, Gelbach and Miller 2011); the floor keeps it positive.
    both = np.unique(sets * (int(clusters.max()) + 1) + clusters, return_inverse=True)[1]
    one_way = _clustered(influence, sets), _clustered(influence, clusters)
    return max(sum(one_way) - _clustered(influence, both), *one_way)


def on_scale(means: Floats, measure: Measure) -> tuple[Floats, Floats]:
    """The means on the scale where the measure is a difference, and the slopes of that change."""
    if measure == "difference":
        return means, np.ones(2)
    if means.min() <= 0 or (measure == "odds_ratio" and means.max() >= 1):
        raise Refusal(
            f"The arms' estimated means are {means[0]:.4g} and {means[1]:.4g}, which have no "
            f"{measure.replace('_', ' ')}. Use `measure: difference`."
        )
    if measure == "ratio":
        return np.log(means), 1 / means
    return np.log(means / (1 - means)), 1 / (means * (1 - means))


def _tails(statistic: float, sample: Sample) -> tuple[float, float]:
    """How many standard errors a 95% interval reaches, and the p-value. Few clusters need Student's t."""
    clusters = sample.frozen.clusters
    fewest = (
        math.inf if clusters is None else min(np.unique(clusters[arm & sample.observed]).size for arm in sample.arms)
    )
    if fewest >= MANY_CLUSTERS:
        return Z_95, math.erfc(statistic / math.sqrt(2))
    if fewest < 2:
        raise Refusal("An arm lies within one cluster, so the treatment's effect cannot be told from that cluster's.")
    from scipy.special import stdtr, stdtrit

    return float(stdtrit(fewest - 1, 0.975)), float(2 * stdtr(fewest - 1, -statistic))


def _contrast(means: ArmMeans, influence: Floats, arm: int, measure: Measure, sample: Sample) -> Estimate:
    frozen, values = sample.frozen, means.values[[0, arm]]
    scaled, slopes = on_scale(values, measure)
    estimate, own = float(scaled[1] - scaled[0]), frozen.dependence.variance
    if own and means.are_weighted_means and frozen.clusters is None and not np.isnan(sample.candidates_values).any():
        se = math.sqrt(own(sample.candidates_values, slopes * [-1, 1]))
    else:
        se = math.sqrt(variance(slopes[1] * influence[arm] - slopes[0] * influence[0], frozen))
    reach, p_value = _tails(abs(estimate) / se if se else 0, sample)
    if not (math.isfinite(estimate) and 1e-12 * np.abs(slopes * values).max() < se < math.inf):
        raise Refusal("The variance is zero or could not be computed, so there is no interval.")
    ends = np.array([estimate, estimate - reach * se, estimate + reach * se])
    middle, lower, upper = ends if measure == "difference" else np.exp(np.clip(ends, -700, 700))
    return Estimate(estimate=middle, se=se, lower=lower, upper=upper, p_value=p_value)


def contrasts(means: ArmMeans, measure: Measure, sample: Sample) -> list[Estimate]:
    """Each later arm against the first."""
    influence = influence_values(means)
    return [_contrast(means, influence, arm, measure, sample) for arm in range(1, means.values.size)]
