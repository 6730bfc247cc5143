"""Unpenalised multinomial logistic regression, by Newton's method over row blocks."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from prespec_core.arrays import Floats, Integers
from prespec_core.blocks import Block, copied, cross_products
from prespec_core.linear_algebra import independent_columns
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import Fit, Likelihood, maximize


def _chances(log_odds: Floats) -> Floats:
    """A row a level, from the log odds of each later level against the first."""
    odds = np.vstack([np.zeros(log_odds.shape[1]), log_odds])
    odds = np.exp(np.maximum(odds - odds.max(axis=0), -700))
    chances: Floats = odds / odds.sum(axis=0)
    return chances


@dataclass(frozen=True)
class MultinomialFit:
    levels: list[Fit]  # each later level's coefficients against the first
    bread: Floats
    chances: Floats


def fit_multinomial(matrix: ModelMatrix, response: Integers, levels: int) -> MultinomialFit:
    width, later = len(matrix.labels), np.arange(1, levels)

    def likelihood(at: Floats) -> Likelihood:
        def of_block(block: Block, rows: slice) -> tuple[Floats, ...]:
            chances = _chances(at.reshape(-1, width) @ block)
            value = np.log(chances[response[rows], np.arange(chances.shape[1])]).sum()
            score = block @ ((response[rows] == later[:, None]) - chances[1:]).T
            information = np.empty((later.size, width, later.size, width))
            for one, other in combinations_with_replacement(range(later.size), 2):
                weights = chances[one + 1] * (1 - chances[one + 1] if one == other else chances[other + 1])
                part = cross_products(copied(block), weights)
                information[one, :, other] = information[other, :, one] = part if one == other else -part
            return value, score.T.ravel(), information.reshape(at.size, at.size)

        return Likelihood(*matrix.total_of_products(of_block))

    start = np.zeros(width * later.size)
    here = likelihood(start)
    used = independent_columns(here.information[:width, :width])
    coefficients, bread, step = maximize(likelihood, start, here, np.tile(used, later.size), matrix.size)
    steps = [None] * later.size if step is None else step.reshape(-1, width)
    fits = [
        Fit(matrix, own, used, np.zeros((0, 0)), np.zeros((0, width)), last, step is not None)
        for own, last in zip(coefficients.reshape(-1, width), steps, strict=True)
    ]
    return MultinomialFit(fits, bread, _chances(matrix.combine(coefficients.reshape(-1, width))))
