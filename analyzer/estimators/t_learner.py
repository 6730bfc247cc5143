"""Conditional effects from two models, one for each arm."""

from typing import ClassVar, Literal

from analyzer.estimators.effect_learner import EffectLearner, difference_of
from analyzer.learned_models import Learning
from prespec_core.arrays import Integers
from prespec_core.training import ForUnits


class TLearner(EffectLearner):
    estimator: Literal["t_learner"]
    method_in_words: ClassVar[str] = (
        "A unit's conditional effect is the difference between the predictions of an outcome model for each arm "
        "(the T-learner)."
    )

    def learn(self, learning: Learning, units: Integers, seed: int) -> ForUnits:
        return difference_of(learning.by_arm(units, seed))
