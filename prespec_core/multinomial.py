"""Unpenalised multinomial logistic regression, by Newton's method over row blocks."""

from dataclasses import dataclass

import numpy as np

from prespec_core.arrays import Floats, Integers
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
        def of_block(block: Floats, rows: slice) -> tuple[Floats, ...]:
            chances = _chances(at.reshape(-1, width) @ block)
            value = np.log(chances[response[rows], np.arange(block.shape[1])]).sum()
            score = ((response[rows] == later[:, None]) - chances[1:]) @ block.T
            spread = (chances[1:, None] * block).reshape(-1, block.shape[1])
            information = -(spread @ spread.T)
            for start in range(0, len(spread), width):
                information[start : start + width, start : start + width] += spread[start : start + width] @ block.T
            return value, score.ravel(), information

        return Likelihood(*matrix.total(of_block))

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
