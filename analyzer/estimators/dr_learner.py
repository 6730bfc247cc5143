"""Conditional effects from a regression of doubly robust scores on the covariates."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from analyzer.doubly_robust import doubly_robust, shared_predictions
from analyzer.estimators.effect_learner import EffectLearner
from analyzer.heterogeneity import CHECK_REFERENCES
from analyzer.inference import ArmMeans
from analyzer.learned_models import Learning
from analyzer.sample import Sample
from prespec_core.arrays import Integers
from prespec_core.cross_fitting import seed_for
from prespec_core.training import ForUnits

INNER_FOLDS = 3


class DrLearner(EffectLearner):
    estimator: Literal["dr_learner"]
    gives_interval: ClassVar[bool] = True
    method_in_words: ClassVar[str] = (
        "Conditional effects came from a model of the units' doubly robust scores, weighted by e(1 - e) for the "
        "propensity score e (the DR-learner). The average effect and its interval are those of double machine learning."
    )
    references: ClassVar[tuple[str, ...]] = (
        "Kennedy EH (2023). Towards optimal doubly robust estimation of heterogeneous causal effects. Electronic "
        "Journal of Statistics 17:3008-3049.",
        *CHECK_REFERENCES,
    )

    def learn(self, learning: Learning, units: Integers, seed: int) -> ForUnits:
        """The scores are cross-fitted again within these units, so that no held-out outcome enters them."""
        trainer, sample = learning.trainer, learning.sample
        fold = trainer.parts(units, learning.arm[units], INNER_FOLDS, seed)
        models = [learning.by_arm(units[fold != inner], seed_for(seed, inner)) for inner in range(INNER_FOLDS)]

        scored = trainer.at_most(np.arange(units.size), seed)
        own, means = units[scored], np.zeros((2, scored.size))
        for inner, model in enumerate(models):
            means[:, fold[scored] == inner] = model(own[fold[scored] == inner])
        treated, chance = learning.arm[own], sample.frozen.design.propensity[learning.rows][own]
        overlap, residuals = chance * (1 - chance), learning.response[own] - np.where(treated, means[1], means[0])
        scores = means[1] - means[0] + (treated - chance) / overlap * residuals
        weights = overlap * sample.observation_weights.values[learning.rows][own]
        effect = trainer.means(own, scores, weights, seed)
        return lambda others: effect(learning.features.of_units(others))

    def arm_means(self, sample: Sample) -> ArmMeans:
        means = doubly_robust(sample, shared_predictions(sample, self.columns(sample), self.model))
        return replace(means, details=lambda: self.checked(self.learning(sample), self.unit_effects(sample)))

    def reading(self, sample: Sample) -> str | None:
        return None
