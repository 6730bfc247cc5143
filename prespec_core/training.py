"""Fits a regressor to chosen units, on the response's own scale, and predicts units from fits that never saw them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from prespec_core.arrays import Flags, Floats, Integers, Numbers, expit, random_keys
from prespec_core.cross_fitting import (
    assign_folds,
    capped,
    log_odds_of,
    over_folds,
    seed_for,
    shifted,
    shuffled,
)
from prespec_core.errors import Refusal
from prespec_core.features import Features
from prespec_core.learners import Predictor
from prespec_core.model_matrix import BLOCK_ROWS
from prespec_core.regressors import Examples, Regressor

PARTS, MOST_REPEATS = 5, 3  # a fit sets one part aside, and each repeat another
FEWEST_TO_LEARN_FROM = 10

ForUnits = Callable[[Integers], Floats]
Split = tuple[Flags, Flags]
"""The units to learn from, and the units to predict."""


@dataclass(frozen=True)
class Recipe:
    regressor: Regressor
    in_words: str
    most_rows: int  # that one model is trained on
    rows_in_all: int  # fits are repeated and averaged until they have used this many between them


@dataclass(frozen=True)
class Trainer:
    recipe: Recipe
    features: Features
    clusters: Integers | None

    def means(self, units: Integers, response: Numbers, weights: Floats, seed: int) -> Predictor:
        """The response (flags, if it is binary) and the weights are those of `units`."""
        predictor = self.fit(units, response, weights, np.zeros(units.size), seed)
        return (lambda table: expit(predictor(table))) if response.dtype == bool else predictor

    def fit(self, units: Integers, response: Numbers, weights: Floats, offset: Floats, seed: int) -> Predictor:
        """What to add to the offset: to log odds, if the response is binary."""
        if not units.size:
            raise Refusal("A fold has no unit to learn from: an arm lies in too few clusters. Use `aipw`.")
        if is_binary := response.dtype == bool:
            chosen = capped(shuffled(units.size, seed), response, self.recipe.most_rows)
        else:
            chosen = self.at_most(np.arange(units.size), seed)
        own = response[chosen]
        if own.size < FEWEST_TO_LEARN_FROM or own.min() == own.max() or not self.features.labels:
            return _constant(response, weights / weights.mean(), offset)  # the chosen are richer in a rare response
        weights = weights[chosen] / weights[chosen].mean()
        centre, scale = (0.0, 1.0) if is_binary else (float(np.average(own, weights=weights)), float(own.std()))
        if is_binary:  # sampling by the response moves the log odds by a known amount
            centre = log_odds_of(response) - log_odds_of(own)
        target = own if is_binary else (own - centre) / scale
        examples = Examples(self.features.of_units(units[chosen]), target, weights, offset[chosen] / scale)
        fits = self._repeated(examples, units[chosen], seed)
        return shifted(lambda table: scale * np.mean([fit(table) for fit in fits], axis=0), centre)

    def at_most(self, units: Integers, seed: int) -> Integers:
        """As many as one model is trained on."""
        keys, most = random_keys(seed, units.size), min(self.recipe.most_rows, units.size)
        return units[keys <= np.partition(keys, most - 1)[most - 1]] if most else units

    def _repeated(self, examples: Examples, units: Integers, seed: int) -> list[Predictor]:
        part, fits = self.parts(units, examples.response * examples.is_binary, PARTS, seed), []
        for aside in range(min(MOST_REPEATS, -(-self.recipe.rows_in_all // units.size))):
            training = examples.take(part != aside)
            if training.response.min() == training.response.max():
                fits.append(_constant(examples.response, examples.weights, examples.offset))
            else:
                fits.append(self.recipe.regressor.fit(training, examples.take(part == aside), seed_for(seed, aside)))
        return fits

    def parts(self, units: Integers, alike_in: Numbers, number: int, seed: int) -> Integers:
        """Divides the units that a model learns from. Clusters stay whole where there are enough of them."""
        clusters = None if self.clusters is None else self.clusters[units]
        if clusters is not None and np.unique(clusters).size < 2 * number:
            clusters = None
        return assign_folds(alike_in, clusters, number, seed)

    def held_out(self, learn: Callable[[Integers, int], ForUnits], splits: Sequence[Split], seed: int) -> Floats:
        """A column for each unit, with what its split's model says of it: 0 if no split predicts it."""

        def predictions(number: int) -> tuple[Integers, Floats]:
            known, units = map(np.flatnonzero, splits[number])
            with np.errstate(all="ignore"):  # as on any other thread
                predict, step = learn(known, seed_for(seed, number)), 4 * BLOCK_ROWS
                return units, np.hstack([predict(units[start : start + step]) for start in range(0, units.size, step)])

        needed = [number for number, (_, units) in enumerate(splits) if units.any()]
        found = over_folds(self.recipe.regressor.module, predictions, needed)
        values = np.zeros((*found[0][1].shape[:-1], self.features.matrix.size))
        for units, predicted in found:
            values[..., units] = predicted
        if not np.isfinite(values).all():
            raise Refusal("A learner's arithmetic failed. Rescale extreme values.")
        return values


def _constant(response: Numbers, weights: Floats, offset: Floats) -> Predictor:
    """Where there is nothing to learn from. Half an event keeps a risk off 0 and 1."""
    total = float(weights @ response)
    level = np.log((total + 0.5) / (weights.sum() - total + 0.5)) if response.dtype == bool else total / weights.sum()
    return lambda table: np.full(len(table), 0.0 if offset.any() else level)
