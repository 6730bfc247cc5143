"""Conditional effects from each arm's outcomes, set against the other arm's model."""

from typing import ClassVar, Literal

import numpy as np

from analyzer.estimators.effect_learner import EffectLearner
from analyzer.learned_models import Learning
from prespec_core.arrays import Floats, Integers
from prespec_core.training import ForUnits


class XLearner(EffectLearner):
    estimator: Literal["x_learner"]
    method_in_words: ClassVar[str] = (
        "Each unit's effect was imputed from its outcome and the other arm's outcome model. The imputed effects were "
        "modelled in each arm, and the two models were averaged by the propensity score (the X-learner)."
    )

    def learn(self, learning: Learning, units: Integers, seed: int) -> ForUnits:
        outcomes, effects = learning.arm_models(units, seed), []
        for arm, sign in enumerate((-1, 1)):
            own = learning.trainer.at_most(units[learning.arm[units] == arm], seed)
            imputed = sign * (learning.response[own] - outcomes[1 - arm](learning.features.of_units(own)))
            effects.append(learning.trainer.means(own, imputed, learning.weights[own], seed))
        models = learning.stacked(effects)
        propensity = learning.sample.frozen.design.propensity[learning.rows]

        def predict(others: Integers) -> Floats:
            from_controls, from_treated = models(others)
            chance = propensity[others]
            return np.asarray(chance * from_controls + (1 - chance) * from_treated)

        return predict
