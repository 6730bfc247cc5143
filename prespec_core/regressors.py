"""Learners that tune themselves on units which they set aside, for a binary or a continuous response."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from prespec_core.arrays import Flags, Floats, Numbers, expit
from prespec_core.blocks import Block, block_of, copied, cross_products, squared
from prespec_core.features import FAR_OUT
from prespec_core.learners import Learner, Predictor
from prespec_core.regression import Likelihood, maximize

ROUGHLY = 1e8  # the size for which Newton's method stops within 0.001 of the greatest log likelihood


@dataclass(frozen=True)
class Examples:
    table: Numbers
    response: Numbers  # flags, whose predictors give log odds, or numbers with a spread of about 1
    weights: Floats  # with a mean of about 1
    offset: Floats  # what the predictor is added to

    @property
    def is_binary(self) -> bool:
        return bool(self.response.dtype == bool)

    def take(self, rows: Flags) -> "Examples":
        return Examples(self.table[rows], self.response[rows], self.weights[rows], self.offset[rows])

    def loss(self, predicted: Floats) -> float:
        fitted = self.offset + predicted
        if self.is_binary:
            return float(self.weights @ (np.logaddexp(0, fitted) - self.response * fitted))
        return float(self.weights @ (self.response - fitted) ** 2) / 2

    def best_of(self, predictors: Iterable[Predictor]) -> Predictor:
        return min(predictors, key=lambda predictor: self.loss(predictor(self.table)))

    def after(self, predictor: Predictor) -> "Examples":
        return replace(self, offset=self.offset + predictor(self.table))


class Regressor(ABC):
    module: str | None = None  # loaded before fitting, so that its native thread pools can be found and held

    @abstractmethod
    def fit(self, training: Examples, checking: Examples, seed: int) -> Predictor:
        """Learns from `training`, and makes its choices by `checking`."""


class BestTuning(Regressor):
    """One of the learners that the propensity models use. It takes no offset."""

    def __init__(self, learner: Learner) -> None:
        self.learner, self.module = learner, learner.module

    def fit(self, training: Examples, checking: Examples, seed: int) -> Predictor:
        return checking.best_of(self.learner.fit(training.table, training.response, seed, training.weights).values())


@dataclass(frozen=True)
class Ridge(Regressor):
    """Linear or logistic regression. A penalty counts units: it halves a slope fitted on that many."""

    penalties: tuple[float, ...]
    bound: float = FAR_OUT

    def fit(self, training: Examples, checking: Examples, seed: int) -> Predictor:
        block, others = (block_of(part.table, self.bound) for part in (training, checking))
        shares = np.full(len(training.table), 1 / len(training.table))
        spreads = np.maximum(squared(copied(block)) @ shares - (block @ shares) ** 2, 0.01)
        spreads[0] = 0
        slopes = _logistic_path if training.is_binary else _linear_path
        path = slopes(block, training, [penalty * spreads for penalty in sorted(self.penalties, reverse=True)])
        best = min(path, key=lambda at: checking.loss(at @ others))
        return lambda table: best @ block_of(table, self.bound)


def _linear_path(block: Block, examples: Examples, penalties: list[Floats]) -> list[Floats]:
    moments = block @ (examples.weights * (examples.response - examples.offset))
    gram = cross_products(block, examples.weights)
    return [np.linalg.solve(gram + np.diag(penalty), moments).astype(float) for penalty in penalties]


def _logistic_path(block: Block, examples: Examples, penalties: list[Floats]) -> list[Floats]:
    def objective(penalty: Floats) -> Callable[[Floats], Likelihood]:
        def at_point(at: Floats) -> Likelihood:
            chance = expit(examples.offset + (fitted := at @ block))
            return Likelihood(
                -examples.loss(fitted) - penalty @ at**2 / 2,
                block @ (examples.weights * (examples.response - chance)) - penalty * at,
                cross_products(copied(block), examples.weights * chance * (1 - chance)) + np.diag(penalty),
            )

        return at_point

    path = [np.zeros(penalties[0].size)]
    for penalty in penalties:  # each starts from the last
        likelihood = objective(penalty * examples.response.var())
        path.append(maximize(likelihood, path[-1], likelihood(path[-1]), np.ones(penalty.size, bool), ROUGHLY)[0])
    return path[1:]
