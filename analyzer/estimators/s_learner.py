"""Conditional effects from a single model, in which the treatment is one more column."""

from typing import ClassVar, Literal

from analyzer.estimators.effect_learner import EffectLearner, difference_of
from analyzer.learned_models import Learning
from analyzer.sample import Sample
from prespec_core.arrays import Integers
from prespec_core.terms import Terms, main_effects
from prespec_core.training import ForUnits


class Pooling(EffectLearner):
    """One model for both arms, whose first column is the treatment."""

    def columns(self, sample: Sample) -> Terms:
        return main_effects([sample.frozen.treatment]) + super().columns(sample)

    def learn(self, learning: Learning, units: Integers, seed: int) -> ForUnits:
        return difference_of(learning.pooled(units, seed))


class SLearner(Pooling):
    estimator: Literal["s_learner"]
    method_in_words: ClassVar[str] = (
        "A unit's conditional effect is the change in one outcome model's prediction when its treatment is switched "
        "(the S-learner)."
    )
