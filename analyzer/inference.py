"""The one path from arm means to an estimate with its interval: the sandwich of the stacked equations.

An estimator says how its means depend on each fitted thing. The chain rule then carries that
back through the outcome models to the weights, and through the weights to their own models.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from statistics import NormalDist
from typing import Any, Literal, Protocol

import numpy as np
from pydantic import BaseModel

from analyzer.sample import FrozenDesign, Sample, Weights
from designer.design import NO_SET
from designer.equations import Equations
from prespec_core.arrays import Floats
from prespec_core.errors import Refusal
from prespec_core.sandwich import freedom_among, joint_test, spread_of

Measure = Literal["difference", "ratio", "odds_ratio", "hazard_ratio", "rmst_difference"]
MOST_UNITS_DRY_IN_FULL = 50_000
Z_95 = NormalDist().inv_cdf(0.975)


def is_ratio(measure: str) -> bool:
    return measure.endswith("ratio")


class Fitted(Protocol):
    """Each unit's expected outcome in each arm."""

    values: Floats
    weights: Weights | None

    def correction(self, slopes: Floats) -> Floats:
        """Each unit's influence, through the fitting, on arm means with these slopes in the predictions."""


@dataclass(frozen=True)
class ArmMeans:
    """Every array has a row an arm, the controls' first.

    The means are ratios of sums, so a unit's influence with all models held fixed is the sum of
    the slopes in its log weights. Without any, the estimate has no interval.
    """

    values: Floats
    by_log_weight: list[tuple[Weights, Floats]]
    by_prediction: list[tuple[Fitted, Floats]] = field(default_factory=list)
    by_log_odds: Floats | None = None  # where the propensity score enters otherwise than as a weight
    are_weighted_means: bool = False  # of the outcomes, under the design's weights and nothing else
    are_levels: bool = True  # False where only their contrast has a meaning
    bias: float = 0.0  # the interval is centred on the estimate less this
    freedom: float | None = None  # where the groups whose clusters count are not the treatment's arms
    details: Callable[[], dict[str, Any]] = dict  # further fields of the Result; resamples never ask for them

    @classmethod
    def of_effect(cls, effect: float, influence: Floats, weights: Weights, base: float = 0.0) -> "ArmMeans":
        """An effect that is no contrast of means. A ratio has a base of 1."""
        slopes = np.stack([np.zeros_like(influence), influence])
        return cls(np.array([base, effect]), [(weights, slopes)], are_levels=False)


class Estimate(BaseModel):
    estimate: float
    se: float
    lower: float
    upper: float
    p_value: float
    adjusted_p_value: float | None = None  # by the protocol's multiplicity rule


def influence_values(means: ArmMeans, frozen: FrozenDesign, combinations: Floats | None = None) -> Floats:
    """Of the means, or of these linear combinations of them. A variance is the sum of their squares."""

    def combined(slopes: Floats) -> Floats:  # done first, so that fewer rows are carried through the models
        return slopes if combinations is None else combinations @ slopes

    # A regression's units enter it as their weights do. Each part is made when its turn comes, to spare memory.
    through_predictions = (
        (fitted.weights or Weights(np.ones(0)), fitted.correction(slopes)) for fitted, slopes in means.by_prediction
    )
    rows, units = means.by_log_weight[0][1].shape
    influence = np.zeros((rows if combinations is None else len(combinations), units + frozen.outside_size))

    def add(part: Floats) -> None:
        influence[:, : part.shape[1]] += part  # an outside sample's units come after the study's

    by_model: dict[int, tuple[Equations, Floats]] = {}
    for weights, slopes in chain(means.by_log_weight, through_predictions):
        add(slopes := combined(slopes))
        for equations in weights.equations:
            earlier = by_model.get(id(equations))
            by_model[id(equations)] = equations, earlier[1] + slopes if earlier else slopes
    for equations, slopes in by_model.values():
        add(equations.correction(slopes))
    if means.by_log_odds is not None:
        add(frozen.through_scores(combined(means.by_log_odds)))
    return influence


def covariance(influence: Floats, frozen: FrozenDesign) -> Floats:
    """Of estimates with these influence values, a row each."""
    if influence.shape[1] > frozen.size:  # an outside sample's units are independent
        own, outside = np.hsplit(influence, [frozen.size])
        return covariance(own, frozen) + outside @ outside.T
    sets, clusters = frozen.dependence.clusters, frozen.clusters
    if sets is None:
        return spread_of(influence, clusters)
    sets = np.where(sets == NO_SET, sets.max() + np.cumsum(sets == NO_SET), sets)
    if clusters is None:
        return spread_of(influence, sets)
    # Matched sets cross the clusters (Cameron, Gelbach and Miller 2011); the floor keeps it positive.
    both = np.unique(sets * (int(clusters.max()) + 1) + clusters, return_inverse=True)[1]
    one_way = spread_of(influence, sets), spread_of(influence, clusters)
    two_way = one_way[0] + one_way[1] - spread_of(influence, both)
    return max(*one_way, *[two_way] * bool(np.linalg.eigvalsh(two_way).min() > 0), key=np.trace)


def on_scale(means: Floats, measure: Measure) -> tuple[Floats, Floats]:
    """The means on the scale where the measure is a difference, and the slopes of that change."""
    if not is_ratio(measure):
        return means, np.ones(2)
    if means.min() <= 0 or (measure == "odds_ratio" and means.max() >= 1):
        raise Refusal(
            f"The arms' estimated means are {means[0]:.4g} and {means[1]:.4g}, which have no "
            f"{measure.replace('_', ' ')}. Use `measure: difference`."
        )
    if measure == "odds_ratio":
        return np.log(means / (1 - means)), 1 / (means * (1 - means))
    return np.log(means), 1 / means


def degrees_of_freedom(sample: Sample) -> float:
    """Infinite, unless an arm has few clusters."""
    alone = "An arm lies within one cluster, so the treatment's effect cannot be told from that cluster's."
    return freedom_among(sample.frozen.clusters, (arm & sample.observed for arm in sample.arms), alone)


def interval(effect: float, se: float, measure: Measure, freedom: float, bias: float = 0.0) -> Estimate:
    """`effect` is on the scale where the measure is a difference."""
    if not (math.isfinite(effect) and 0 < se < math.inf):
        raise Refusal("The variance is zero or could not be computed, so there is no interval.")
    centre = effect - bias
    if math.isinf(freedom):
        reach, p_value = Z_95, math.erfc(abs(centre) / se / math.sqrt(2))
    else:
        from scipy.special import stdtr, stdtrit

        reach, p_value = float(stdtrit(freedom, 0.975)), float(2 * stdtr(freedom, -abs(centre) / se))
    ends = np.array([effect, centre - reach * se, centre + reach * se])
    middle, lower, upper = np.exp(np.clip(ends, -700, 700)) if is_ratio(measure) else ends
    return Estimate(estimate=middle, se=se, lower=lower, upper=upper, p_value=p_value)


def estimate_of(
    effect: float, influence: Floats, sample: Sample, measure: Measure = "difference", freedom: float | None = None
) -> Estimate:
    """For any one figure whose influence values have been carried through the fitted models."""
    se = math.sqrt(covariance(influence[None], sample.frozen)[0, 0])
    return interval(effect, se, measure, freedom or degrees_of_freedom(sample))


def joint_p_value(effects: Floats, influence: Floats, sample: Sample, freedom: float | None = None) -> float | None:
    """Wald's test that the effects are all 0: None where the clusters are too few for so many."""
    return joint_test(effects, covariance(influence, sample.frozen), freedom or degrees_of_freedom(sample))


def effects_of(means: ArmMeans, measure: Measure) -> tuple[Floats, Floats]:
    """Each later arm against the first, on the measure's scale, and the slopes of those in the arms' means."""
    effects, slopes = np.zeros(means.values.size - 1), np.zeros((means.values.size - 1, means.values.size))
    for row in range(effects.size):
        scaled, slope = on_scale(means.values[[0, row + 1]], measure)
        effects[row], slopes[row, [0, row + 1]] = scaled[1] - scaled[0], slope * [-1, 1]
    return effects, slopes


def contrasts(means: ArmMeans, measure: Measure, sample: Sample) -> list[Estimate]:
    """Each later arm against the first."""
    if sample.is_dry_run and sample.frozen.size > MOST_UNITS_DRY_IN_FULL:
        # Every model has been fitted by now. Their share of the error matters only if the rest of it is nothing.
        fixed = [(Weights(one.values), by) for one, by in means.by_log_weight]
        with suppress(Refusal):
            return _contrasts(replace(means, by_log_weight=fixed, by_prediction=[]), measure, sample)
    return _contrasts(means, measure, sample)


def _contrasts(means: ArmMeans, measure: Measure, sample: Sample) -> list[Estimate]:
    frozen, (effects, slopes) = sample.frozen, effects_of(means, measure)
    own, everyone = frozen.dependence.variance, sample.layers[0]
    whole = own and frozen.clusters is None and not np.isnan(everyone).any()
    if own and whole and means.are_weighted_means and np.array_equal(sample.members, frozen.design.kept):
        variances = [own(everyone, slopes[0])]
    else:
        variances = [covariance(row[None], frozen)[0, 0] for row in influence_values(means, frozen, slopes)]
    errors = np.sqrt(variances)
    errors[errors <= 1e-12 * np.abs(slopes * means.values).max(axis=1)] = 0  # rounding alone
    freedom = means.freedom or degrees_of_freedom(sample)
    return [interval(effect, se, measure, freedom, means.bias) for effect, se in zip(effects, errors, strict=True)]
