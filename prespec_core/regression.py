"""Least squares and unpenalised logistic regression, by Newton's method over row blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from prespec_core.arrays import Flags, Floats, Numbers, expit, spread_sample
from prespec_core.blocks import Block, cross_products
from prespec_core.linear_algebra import independent_columns, inverse, null_directions, solve
from prespec_core.model_matrix import ModelMatrix

MOST_PASSES = 100
FEWEST_PILOT_ROWS, PILOT_EVENTS_A_COLUMN = 5000, 25
# Newton's decrement a unit. The step that falls below it is still taken, which squares the error.
CONVERGED_BELOW = 1e-11
SETTLED_BELOW = CONVERGED_BELOW**2  # what Newton's method leaves; any more would show in who is matched to whom
FAR_FROM_THE_MAXIMUM = 0.1
# At a finite maximum the last step moves no unit this far; a separated unit's log odds move by about 1.
RUNAWAY_STEP = 0.1


@dataclass(frozen=True)
class Fit:
    matrix: ModelMatrix
    coefficients: Floats
    used: Flags
    bread: Floats  # the inverse of the information
    undetermined: Floats  # a row for each redundant column: a direction in which the data are silent
    last_step: Floats | None = None  # kept only where the fit may be running off to infinity
    converged: bool = True

    @property
    def redundant(self) -> list[str]:
        return [label for label, used in zip(self.matrix.labels, self.used, strict=True) if not used]

    def separated(self) -> Flags:
        """The units whose response the model predicts perfectly."""
        if self.last_step is None:
            return np.zeros(self.matrix.size, bool)
        return np.abs(self.matrix.combine(self.last_step)) > RUNAWAY_STEP

    def runaway_columns(self) -> list[str]:
        """The columns whose coefficients grow without bound, the fastest first."""
        step = self.coefficients if self.last_step is None else self.last_step
        sums, squares = self.matrix.moments()
        reach = np.abs(step) * np.sqrt(np.maximum(squares - sums * sums / self.matrix.size, 0))
        order = np.argsort(-reach, kind="stable")
        return [self.matrix.labels[column] for column in order if reach[column] > 0.05 * reach.max()]


class LeastSquares:
    """The normal equations of one matrix and one set of weights, which any number of responses share."""

    def __init__(self, matrix: ModelMatrix, weights: Floats | None = None) -> None:
        self.matrix, self.weights = matrix, weights
        self._solved: tuple[Flags, Floats, Floats, bool] | None = None

    def fit(self, response: Floats) -> Fit:
        matrix, weights, level, solved = self.matrix, self.weights, response.mean(), self._solved
        target = response - level if weights is None else (response - level) * weights

        def of_block(block: Block, rows: slice) -> tuple[Floats, ...]:
            moments, weight = block @ target[rows], None if weights is None else weights[rows]
            return (moments,) if solved else (moments, cross_products(block, weight))

        moments, *grams = matrix.total_of_products(of_block)
        self._solved = used, bread, undetermined, is_delicate = solved or self._solve(*grams)
        coefficients = bread @ moments
        if is_delicate:  # nearly collinear columns cost the normal equations digits, which one more step wins back
            fitted = matrix.combine(coefficients) * (1 if weights is None else weights)
            coefficients += bread @ matrix.project(target - fitted)
        coefficients[0] += level
        return Fit(matrix, coefficients, used, bread, undetermined)

    @staticmethod
    def _solve(gram: Floats) -> tuple[Flags, Floats, Floats, bool]:
        used = independent_columns(gram)
        bread = inverse(gram, used)
        return used, bread, null_directions(gram, used), (np.diag(bread) * np.diag(gram)).max() > 1e6


def fit_linear(matrix: ModelMatrix, response: Floats, weights: Floats | None = None) -> Fit:
    return LeastSquares(matrix, weights).fit(response)


class Likelihood(NamedTuple):
    value: Floats
    score: Floats
    information: Floats


def _likelihood(matrix: ModelMatrix, response: Numbers, weights: Floats | None, at: Floats) -> Likelihood:
    def of_block(block: Block, rows: slice) -> tuple[Floats, ...]:
        weight = 1 if weights is None else weights[rows]
        log_odds = at @ block
        chance = expit(log_odds)
        surprise = np.maximum(log_odds, 0) - np.log(np.maximum(chance, 1 - chance)) - response[rows] * log_odds
        score = block @ (weight * (response[rows] - chance))
        return -np.sum(weight * surprise), score, cross_products(block, weight * chance * (1 - chance))

    return Likelihood(*matrix.total_of_products(of_block))


def _pilot(matrix: ModelMatrix, response: Numbers, weights: Floats | None) -> Fit | None:
    """A fit on a sample, which saves half of the passes over a large cohort."""
    share = float(np.mean(response[spread_sample(matrix.size, 100_000)]))
    enough = PILOT_EVENTS_A_COLUMN * len(matrix.labels) / max(min(share, 1 - share), 1 / matrix.size)
    size = max(int(enough), FEWEST_PILOT_ROWS, matrix.size // 16)
    if matrix.size < 3 * size:
        return None
    rows = spread_sample(matrix.size, size)
    pilot = fit_logistic(matrix.take(rows), response[rows], None if weights is None else weights[rows])
    return pilot if pilot.converged and not pilot.separated().any() else None


def _refined(matrix: ModelMatrix, response: Numbers, pilot: Fit) -> Floats | None:
    """The maximum, by steps that mostly reuse an earlier information matrix. None if they make poor progress."""
    at, bread = pilot.coefficients, pilot.bread * (pilot.matrix.size / matrix.size)
    previous, is_stale = np.inf, False

    def of_block(block: Block, rows: slice) -> tuple[Floats, ...]:
        chance = expit(at @ block)
        score = block @ (response[rows] - chance)
        return (score, cross_products(block, chance * (1 - chance))) if is_stale else (score,)

    for number in range(MOST_PASSES):
        score, *information = matrix.total_of_products(of_block)
        bread = inverse(information[0]) if information else bread
        step = bread @ score
        decrement, at = float(step @ score) / matrix.size, at + step
        if not decrement < min(previous / 2, FAR_FROM_THE_MAXIMUM):
            return None
        # The step that was just taken shrinks the decrement about as much as the one before it did.
        if number > 1 and decrement * decrement / previous < SETTLED_BELOW:
            return at
        previous, is_stale = decrement, not number or decrement > previous / 30
    return None


def fit_chances(matrix: ModelMatrix, response: Numbers) -> Fit:
    """A logistic fit whose `bread` is not to be used, which lets a large cohort's take less time."""
    pilot = _pilot(matrix, response, None)
    # If a sample has a finite maximum and no redundant column, so has the whole.
    if pilot and pilot.used.all() and (coefficients := _refined(matrix, response, pilot)) is not None:
        return Fit(matrix, coefficients, pilot.used, np.zeros((0, 0)), pilot.undetermined)
    return _by_newton(matrix, response, None, pilot)


def fit_logistic(matrix: ModelMatrix, response: Numbers, weights: Floats | None = None) -> Fit:
    return _by_newton(matrix, response, weights, _pilot(matrix, response, weights))


def _by_newton(matrix: ModelMatrix, response: Numbers, weights: Floats | None, pilot: Fit | None) -> Fit:
    coefficients = np.zeros(len(matrix.labels))
    if pilot and pilot.used.all():
        used, undetermined, here = pilot.used, pilot.undetermined, None
    else:
        here = _likelihood(matrix, response, weights, coefficients)
        used = independent_columns(here.information)
        undetermined = null_directions(here.information, used)
    if pilot:
        coefficients = pilot.coefficients * used
    if pilot or here is None:
        here = _likelihood(matrix, response, weights, coefficients)

    size = matrix.size if weights is None else weights.sum()
    coefficients, bread, step = maximize(
        partial(_likelihood, matrix, response, weights), coefficients, here, used, size
    )
    return Fit(matrix, coefficients, used, bread, undetermined, step, converged=step is not None)


def maximize(
    likelihood: Callable[[Floats], Likelihood], at: Floats, here: Likelihood, used: Flags, size: float
) -> tuple[Floats, Floats, Floats | None]:
    """Newton's method on a concave function of `size` units, from a point where it has been evaluated.

    Returns the maximum, the inverse of the information there, and the last step: None if it did not converge.
    """
    tolerance, shrink = CONVERGED_BELOW * size, 1.0
    for _ in range(MOST_PASSES):
        step = solve(here.information, here.score, used)
        if step @ here.score < tolerance:
            return at + step, inverse(here.information, used), step
        there = likelihood(at + shrink * step)
        if there.value >= here.value - tolerance:
            at, here, shrink = at + shrink * step, there, 1.0
        else:
            shrink /= 2
    return at, inverse(here.information, used), None


def logistic_bread(matrix: ModelMatrix, chance: Floats) -> Floats:
    """The inverse of a fitted model's information, from its probabilities alone."""
    (information,) = matrix.total_of_products(
        lambda block, rows: (cross_products(block, chance[rows] * (1 - chance[rows])),)
    )
    return inverse(information, independent_columns(information))
