"""What the learners of conditional effects share: out-of-fold effects, their average, and the check of them."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np

from analyzer.doubly_robust import shared_predictions
from analyzer.estimators.base import Context, ModelBased
from analyzer.heterogeneity import CHECK_IN_WORDS, CHECK_REFERENCES, heterogeneity
from analyzer.inference import ArmMeans, Measure
from analyzer.learned_models import RECIPES, Learning, ModelName, describe_recipe
from analyzer.refined_scores import REFINING_IN_WORDS, refined_weights
from analyzer.sample import Sample
from designer.plan import TreatmentKind
from prespec_core.arrays import Floats, Integers
from prespec_core.errors import Problem
from prespec_core.formula import parse_formula
from prespec_core.terms import Terms, variables_in
from prespec_core.training import ForUnits, Recipe

META_LEARNERS = (
    "Künzel SR, Sekhon JS, Bickel PJ, Yu B (2019). Metalearners for estimating heterogeneous treatment effects using "
    "machine learning. Proceedings of the National Academy of Sciences 116:4156-4165.",
    *CHECK_REFERENCES,
)


def difference_of(means: ForUnits) -> ForUnits:
    return lambda units: np.diff(means(units), axis=0)[0]


class EffectLearner(ModelBased):
    model: ModelName = "gradient_boosting"

    measures: ClassVar[tuple[Measure, ...]] = ("difference",)
    needs_propensity: ClassVar[bool] = True
    takes_learners: ClassVar[bool] = True
    takes_levels: ClassVar[bool] = False
    takes_subgroups: ClassVar[bool] = False
    takes_bootstrap: ClassVar[bool] = False
    gives_interval: ClassVar[bool] = False
    references: ClassVar[tuple[str, ...]] = META_LEARNERS
    method_in_words: ClassVar[str]

    @abstractmethod
    def learn(self, learning: Learning, units: Integers, seed: int) -> ForUnits:
        """Other units' effects, from these units' outcomes alone."""

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.model]

    @property
    def is_cross_fitted(self) -> bool:
        return True

    def columns(self, sample: Sample) -> Terms:
        return sample.frozen.terms(self.terms)

    def learning(self, sample: Sample) -> Learning:
        return Learning(sample, self.columns(sample), self.recipe, sample.model_weights)

    def _out_of_fold(self, learning: Learning) -> Floats:
        return learning.held_out(partial(self.learn, learning))

    def unit_effects(self, sample: Sample) -> Floats:
        """Each unit's conditional effect, learned from the other folds. NaN for a unit that is no member."""
        return np.where(sample.members, self._out_of_fold(self.learning(sample)), np.nan)

    def checked(self, learning: Learning, effects: Floats) -> dict[str, Any]:
        """Every learner is held to the same scores."""
        sample = learning.sample
        predictions = shared_predictions(sample, sample.frozen.terms(self.terms), "gradient_boosting")
        found = heterogeneity(learning, partial(self.learn, learning), predictions, effects)
        return {"heterogeneity": found, "notes": refined_weights(sample)[1]}

    def arm_means(self, sample: Sample) -> ArmMeans:
        learning = self.learning(sample)
        effects = self._out_of_fold(learning)
        means = np.array([0, np.average(effects, weights=sample.population.values)])
        return ArmMeans(means, [], are_levels=False, details=partial(self.checked, learning, effects))

    def reading(self, sample: Sample) -> str | None:
        return (
            "This is the mean of the learner's conditional effects. It has no valid interval, since a learner's bias "
            "can exceed its standard error; `dml` and `dr_learner` give one."
        )

    def describe(self, kind: TreatmentKind) -> str:
        return (
            f"{self.method_in_words} The models came from {describe_recipe(self.recipe, self.terms_in_words)}. "
            f"{CHECK_IN_WORDS} {REFINING_IN_WORDS}"
        )

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        if self.terms and context.treatment in variables_in(parse_formula(self.terms)):
            yield Problem(
                ("terms",),
                f"`{self.estimator}` handles the treatment itself. Remove `{context.treatment}` from `terms`.",
            )
