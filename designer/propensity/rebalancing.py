"""Moves learned scores a little, so that their weights balance what the learner smoothed over.

A learner shrinks the confounding that it finds, and what it leaves biases a weighted mean by more than its standard
error. The correction maximises the estimand's tailored loss (Zhao 2019), whose gradient is the imbalance itself.
"""

import numpy as np

from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats, Integers, expit
from prespec_core.features import Expansion, Features
from prespec_core.model_matrix import BLOCK_ROWS
from prespec_core.parallel import in_parallel
from prespec_core.regression import Likelihood, maximize

PENALTY_A_COLUMN = 0.2  # so that the size of the correction does not grow with the number of columns
LARGEST_EXPONENT = 30


def _tailored(treated: Flags, log_odds: Floats, estimand: Estimand) -> tuple[Floats, ...]:
    """The objective, and each unit's first derivative (its signed weight) and curvature."""
    side, chance = np.where(treated, 1.0, -1.0), expit(log_odds)
    own = side * log_odds
    if estimand is Estimand.ATO:
        return -np.logaddexp(0, -own).sum(), treated - chance, chance * (1 - chance)
    member = estimand.members(treated)
    odds: Floats = np.exp(np.minimum(-own, LARGEST_EXPONENT)) * estimand.members(~treated)
    return own @ member - odds.sum(), side * (member + odds), odds


def rebalanced(
    log_odds: Floats, treated: Flags, features: Features, expansion: Expansion, estimand: Estimand
) -> Floats:
    size = treated.size
    blocks = [np.arange(start, min(start + BLOCK_ROWS, size)) for start in range(0, size, BLOCK_ROWS)]

    def columns(units: Integers) -> Floats:
        return np.concatenate([np.ones((units.size, 1)), expansion(features.of_units(units))], axis=1)

    # The ratio of the gradient's variance to the curvature puts the penalty on the scale of a likelihood's.
    width, share = columns(np.arange(1)).shape[1], treated.mean()
    _, signed, curvature = _tailored(treated, np.full(size, np.log(share / (1 - share))), estimand)
    penalty = np.full(width, PENALTY_A_COLUMN * width * (signed @ signed) / curvature.sum())
    penalty[0] = 0

    def objective(at: Floats) -> Likelihood:
        def of_block(units: Integers) -> tuple[Floats, ...]:
            block = columns(units)
            value, signed, curvature = _tailored(treated[units], log_odds[units] + block @ at, estimand)
            score = signed @ block
            block *= np.sqrt(curvature)[:, None]
            return value, score, block.T @ block

        total = Likelihood(-penalty @ at**2 / 2, -penalty * at, np.diag(penalty))
        for part in in_parallel(of_block, blocks):
            total = Likelihood(*(so_far + more for so_far, more in zip(total, part, strict=True)))
        return total

    start = np.zeros(width)
    shift = maximize(objective, start, objective(start), np.ones(width, bool), size)[0]
    # Summed without BLAS, so that equal rows keep equal scores.
    moves: Floats = np.concatenate(list(in_parallel(lambda units: (columns(units) * shift).sum(axis=1), blocks)))
    return log_odds + moves
