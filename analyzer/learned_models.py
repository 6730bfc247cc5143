"""Machine-learned models of the outcome, which predict each unit from the other folds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from analyzer.sample import FrozenDesign, Sample, Weights
from prespec_core.arrays import Floats, Integers, Numbers
from prespec_core.boosting import Boosting, BoostingByArm
from prespec_core.columns import rows_where, take
from prespec_core.cross_fitting import assign_folds
from prespec_core.errors import Refusal
from prespec_core.features import Features
from prespec_core.learners import Forest, LogisticLasso, Perceptron, Predictor
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regressors import BestTuning, Ridge
from prespec_core.terms import Terms, main_effects
from prespec_core.training import ForUnits, Recipe, Split, Trainer
from prespec_core.wording import count

ModelName = Literal["linear", "gradient_boosting", "random_forest", "lasso", "neural_network"]
FOLDS, FEWEST_IN_AN_ARM = 5, 20
RECIPES: dict[ModelName, Recipe] = {
    "linear": Recipe(Ridge((0.01, 3, 30, 300), bound=np.inf), "ridge regression", 200_000, 30_000),
    "gradient_boosting": Recipe(Boosting(), "gradient-boosted trees", 100_000, 10_000),
    "random_forest": Recipe(BestTuning(Forest(35, (3, 30), 0.5)), "a random forest", 30_000, 90_000),
    "lasso": Recipe(BestTuning(LogisticLasso((4, 2, 1, 0.5, 0.25, 0.1), True)), "a lasso", 40_000, 5000),
    "neural_network": Recipe(BestTuning(Perceptron((32,), (16, 2), 100)), "a neural network", 30_000, 5000),
}
TOKEN = Recipe(Ridge((30,)), "a token", 200, 1)  # for a dry run


def describe_recipe(recipe: Recipe, terms_in_words: str) -> str:
    return (
        f"{recipe.in_words} on {terms_in_words}, cross-fitted in {FOLDS} folds that the design and the seed fixed, "
        f"and tuned within each fold's training units (at most {recipe.most_rows:,} for one model)"
    )


def folds_of(frozen: FrozenDesign) -> Integers:
    """They share out the arms evenly, keep clusters whole, and owe nothing to any outcome."""
    return assign_folds(frozen.cohort.arm, frozen.clusters, FOLDS, frozen.brief.seed)


def _require_enough(sample: Sample) -> None:
    frozen = sample.frozen
    for name, units in zip(frozen.cohort.arm_names, sample.arms & sample.observed, strict=True):
        needs = [(int(units.sum()), FEWEST_IN_AN_ARM, "unit")]
        if frozen.clusters is not None:
            needs.append((np.unique(frozen.clusters[units]).size, FOLDS, "cluster"))
        for found, fewest, noun in needs:
            if found < fewest:
                raise Refusal(
                    f"Cross-fitting needs the outcomes of {fewest} {noun}s in each arm, and `{name}` has "
                    f"{count(found, noun)}. Use `aipw` with `model: linear` and few `terms`."
                )


class Learning:
    """A sample's members as learners take them. Units are numbered among the members."""

    def __init__(self, sample: Sample, terms: Terms, recipe: Recipe, weights: Weights | None) -> None:
        _require_enough(sample)
        frozen, rows = sample.frozen, rows_where(sample.members)
        self.sample, self.rows, self.size = sample, rows, int(sample.members.sum())
        self.arm, self.observed, self.fold = frozen.cohort.arm[rows], sample.observed[rows], folds_of(frozen)[rows]
        self.response: Numbers = sample.values[rows].astype(bool if sample.outcome.type == "binary" else float)
        self.weights = np.ones(self.size) if weights is None else weights.values[rows]
        self.features = Features.of(ModelMatrix.of(terms, take(frozen.columns, rows), self.size))
        clusters = None if frozen.clusters is None else frozen.clusters[rows]
        self.trainer = Trainer(TOKEN if sample.is_dry_run else recipe, self.features, clusters)

    def outcome_model(self, units: Integers, seed: int) -> Predictor:
        return self.trainer.means(units, self.response[units], self.weights[units], seed)

    def arm_models(self, units: Integers, seed: int) -> list[Predictor]:
        return [self.outcome_model(units[self.arm[units] == arm], seed) for arm in range(len(self.sample.arms))]

    def by_arm(self, units: Integers, seed: int) -> ForUnits:
        """Each arm's expected outcomes, from a model of its own."""
        return self.stacked(self.arm_models(units, seed))

    def pooled(self, units: Integers, seed: int) -> ForUnits:
        """Each arm's expected outcomes, from one model whose terms name the treatment."""
        model, frozen, matrix = self.outcome_model(units, seed), self.sample.frozen, self.features.matrix
        worlds = [
            replace(self.features, matrix=matrix.on({**matrix.columns, frozen.assigned: assigned}, self.size))
            for assigned in frozen.assignments(self.size)
        ]
        return lambda others: np.array([model(world.of_units(others)) for world in worlds])

    def stacked(self, predictors: list[Predictor]) -> ForUnits:
        def predict(units: Integers) -> Floats:
            table = self.features.of_units(units)
            return np.array([predictor(table) for predictor in predictors])

        return predict

    def held_out(self, learn: Callable[[Integers, int], ForUnits], splits: list[Split] | None = None) -> Floats:
        """A column for each of the frozen design's units, 0 for those that are no members."""
        splits = splits or [(self.fold != fold, self.fold == fold) for fold in range(FOLDS)]
        known = [(earlier & self.observed, later) for earlier, later in splits]
        found = self.trainer.held_out(learn, known, self.sample.frozen.brief.seed)
        values = np.zeros((*found.shape[:-1], self.sample.frozen.size))
        values[..., self.rows] = found
        return values


class CrossFitted:
    """Predictions whose errors a doubly robust estimate does not feel, to first order. No other may use them."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.weights: Weights | None = None

    def correction(self, slopes: Floats) -> Floats:
        return np.zeros_like(slopes)


def cross_fitted(sample: Sample, terms: Terms, model: ModelName, weights: Weights | None, by_arm: bool) -> CrossFitted:
    recipe = RECIPES[model]
    if by_arm and model == "gradient_boosting":
        recipe = replace(recipe, regressor=BoostingByArm(len(sample.arms) - 1))
        terms, by_arm = main_effects([sample.frozen.treatment]) + terms, False
    learning = Learning(sample, terms, recipe, weights)
    return CrossFitted(learning.held_out(learning.by_arm if by_arm else learning.pooled))
