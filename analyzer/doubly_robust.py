"""Cross-fitted predictions, corrected by their weighted residuals."""

from weakref import WeakKeyDictionary

import numpy as np

from analyzer.inference import ArmMeans, Fitted
from analyzer.learned_models import CrossFitted, ModelName, cross_fitted
from analyzer.refined_scores import refined_weights
from analyzer.sample import Sample
from prespec_core.terms import Terms

_PREDICTED: WeakKeyDictionary[Sample, dict[tuple[Terms, ModelName], CrossFitted]] = WeakKeyDictionary()


def shared_predictions(sample: Sample, terms: Terms, model: ModelName) -> CrossFitted:
    """Fitted once, however many of a plan's analyses need them."""
    known = _PREDICTED.setdefault(sample, {})
    if (terms, model) not in known:
        known[terms, model] = cross_fitted(sample, terms, model, sample.model_weights, by_arm=True)
    return known[terms, model]


def doubly_robust(sample: Sample, predictions: Fitted) -> ArmMeans:
    """Each arm's weights are normalised, so that no weight can take the correction beyond the residuals' range."""
    (weights, notes), population = refined_weights(sample), sample.population
    shares, arm_shares = population.values / population.values.sum(), sample.arms * weights.values
    arm_shares /= arm_shares.sum(axis=1, keepdims=True)
    residuals = sample.values - predictions.values
    predicted, corrections = predictions.values @ shares, np.sum(arm_shares * residuals, axis=1)
    return ArmMeans(
        predicted + corrections,
        [
            (weights, arm_shares * (residuals - corrections[:, None])),
            (population, shares * (predictions.values - predicted[:, None])),
        ],
        details=lambda: {"notes": notes},
    )
