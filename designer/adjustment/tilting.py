"""Exponential tilts that meet balance conditions exactly: the solver and equations of entropy balancing and CBPS."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from designer.adjustment.base import Settled
from prespec_core.arrays import Flags, Floats, spread_sample
from prespec_core.blocks import Block, cross_products
from prespec_core.columns import Categorical, rows_where
from prespec_core.errors import Refusal
from prespec_core.linear_algebra import independent_columns, inverse, null_directions
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import Fit, Likelihood, maximize
from prespec_core.wording import count, join, names

PILOT_ROWS = 50_000
BALANCED_WITHIN = 1e-6  # standard deviations
# The objective's maximum is about the mean log weight, so one that climbs past this for each unit has none.
UNBOUNDED_ABOVE = 100
LARGEST_EXPONENT = 200
NEGLIGIBLE_SHARE = 1e-6  # of the arm's mean weight
ATTEMPTS = 3  # an exponential makes Newton's method overshoot, and each halved step uses up a pass


class _Unbounded(Exception):
    def __init__(self, at: Floats) -> None:
        self.at = at


@dataclass(frozen=True)
class Conditions:
    """sum (target - sign x tilt) x = 0, where a unit's tilt is exp(sign x'b), or 0 if its sign is 0.

    They are the gradient of the concave sum of target x'b - tilt.
    """

    matrix: ModelMatrix
    target: Floats
    sign: Floats

    def solve(self, method: str) -> Floats:
        """Each unit's x'b. Raises Refusal, naming the columns, where no weights meet the conditions."""
        fit = self._fit()
        log_tilt = self.matrix.combine_keeping_ties(fit.coefficients)
        unmet = self._unmet(self.tilts(log_tilt))
        if unmet.any():
            raise Refusal(
                f"`method: {method}` finds no weights that balance the arms exactly: {self._obstacle(fit, unmet)}. "
                "Merge rare levels, exclude the units without a counterpart under `trial.eligibility` or by "
                "`design.trim`, balance fewer `design.propensity.terms`, or choose another estimand."
            )
        return log_tilt

    def tilts(self, log_tilt: Floats, rows: slice = slice(None)) -> Floats:
        sign = self.sign[rows]
        tilts: Floats = np.abs(sign) * np.exp(np.clip(sign * log_tilt, -LARGEST_EXPONENT, LARGEST_EXPONENT))
        return tilts

    def _objective(self, at: Floats) -> Likelihood:
        def of_block(block: Block, rows: slice) -> tuple[Floats, ...]:
            log_tilt, target, sign = at @ block, self.target[rows], self.sign[rows]
            tilts = self.tilts(log_tilt, rows)
            return target @ log_tilt - tilts.sum(), block @ (target - sign * tilts), _information(block, tilts)

        here = Likelihood(*self.matrix.total_of_products(of_block))
        if here.value > UNBOUNDED_ABOVE * self.matrix.size:
            raise _Unbounded(at)
        return here

    def _pilot(self) -> Fit | None:
        """A solution on a sample, which saves most of the passes over a large cohort."""
        if self.matrix.size <= 2 * PILOT_ROWS:
            return None
        rows = spread_sample(self.matrix.size, PILOT_ROWS)
        if not (self.target[rows].any() and self.sign[rows].any()):
            return None
        pilot = Conditions(self.matrix.take(rows), self.target[rows], self.sign[rows])._fit()
        return pilot if pilot.converged and not pilot.separated().any() else None

    def _fit(self) -> Fit:
        at, total = np.zeros(len(self.matrix.labels)), np.abs(self.target).sum()
        if abs(side := self.sign.sum()) == np.count_nonzero(self.sign):
            at[0] = np.sign(side) * np.log(total / abs(side))  # one arm is tilted: start at its right total
        pilot = self._pilot()
        if pilot and pilot.used.all():
            used, undetermined, here = pilot.used, pilot.undetermined, None
        else:
            here = self._objective(at)
            used = independent_columns(here.information)
            undetermined = null_directions(here.information, used)
        if pilot:
            at, here = pilot.coefficients * used, None
        bread, step = np.zeros((at.size, at.size)), None
        try:
            for _ in range(ATTEMPTS):
                at, bread, step = maximize(self._objective, at, here or self._objective(at), used, total)
                if step is not None:
                    break
                here = None
        except _Unbounded as runaway:
            at = runaway.at
        return Fit(self.matrix, at, used, bread, undetermined, step, converged=step is not None)

    def _unmet(self, tilts: Floats) -> Flags:
        """Judges the weights themselves, on every column, so that nothing rests on the solver's own verdict."""
        residual, size = self.target - self.sign * tilts, self.matrix.size
        gaps, (sums, squares) = self.matrix.project(residual), self.matrix.moments()
        spread = np.sqrt(np.maximum(squares / size - (sums / size) ** 2, 1e-6 * squares / size))
        spread[0] = 1
        met: Flags = np.abs(gaps) <= BALANCED_WITHIN * spread * np.abs(self.target).sum()
        return ~met

    def _obstacle(self, fit: Fit, unmet: Flags) -> str:
        if levels := list(self._levels_without_counterparts()):
            return f"one arm has no unit with {names(levels, 'or')}"
        labels = np.array(self.matrix.labels)
        if (beyond := self._out_of_range()).any():
            return f"one arm's values of {names(labels[beyond])} all lie to one side of the mean that it must reach"
        if (unmet & ~fit.used).any():
            return f"in one arm, but not in the other, the remaining terms determine {names(labels[unmet & ~fit.used])}"
        columns = Fit(self.matrix, fit.coefficients, fit.used, fit.bread, fit.undetermined).runaway_columns()
        return f"the arms overlap too little in {names(columns or labels[unmet])}, taken together"

    def _levels_without_counterparts(self) -> Iterator[str]:
        """A level's condition has no solution if its target asks for a sign that none of its units has."""
        for name, column in self.matrix.columns.items():
            if isinstance(column, Categorical):
                target, up, down = (
                    np.bincount(column.codes, each, len(column.levels))
                    for each in (self.target, self.sign > 0, self.sign < 0)
                )
                lacking = ((target > 0) & (up == 0)) | ((target < 0) & (down == 0))
                if self.sign.min() < 0 < self.sign.max():  # each unit then weighs at least 1, against its own sign
                    lacking = (up == 0) != (down == 0)
                yield from (f"{name}={column.levels[code]}" for code in np.flatnonzero(lacking))

    def _out_of_range(self) -> Flags:
        """The columns that rule out balance by themselves."""

        def extremes(units: Flags) -> tuple[Floats, Floats]:
            blocks = (slice(start, min(start + PILOT_ROWS, units.size)) for start in range(0, units.size, PILOT_ROWS))
            parts = (self.matrix.block(rows)[:, units[rows]] for rows in blocks)
            ends = np.array([(part.min(axis=1), part.max(axis=1)) for part in parts if part.size])
            return ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)

        if self.sign.min() < 0 < self.sign.max():
            (low, high), (other_low, other_high) = extremes(self.sign > 0), extremes(self.sign < 0)
            varies = np.minimum(low, other_low) < np.maximum(high, other_high)
            apart: Flags = varies & ((low >= other_high) | (other_low >= high))
            return apart
        low, high = extremes(self.sign != 0)
        means = self.matrix.project(self.target) / self.target.sum()
        slack = 1e-9 * np.maximum(np.abs(low), np.abs(high))
        outside: Flags = (means < low - slack) | (means > high + slack)
        return outside


def _information(block: Block, tilts: Floats) -> Floats:
    if isinstance(block, np.ndarray) and not tilts.all():
        block, tilts = np.compress(tilts > 0, block, axis=1), tilts[tilts > 0]
    return cross_products(block, tilts)


@dataclass(frozen=True)
class BalanceEquations:
    """Weights that hold the tilts of one or more sets of conditions, which share no coefficient."""

    solved: tuple[tuple[Conditions, Floats], ...]  # each with its tilts
    weight: Floats

    def correction(self, slopes: Floats) -> Floats:
        by_weight = np.divide(slopes, self.weight, out=np.zeros_like(slopes), where=self.weight > 0)
        parts = (self._through(one, tilts, by_weight * one.sign * tilts) for one, tilts in self.solved)
        return sum(parts, np.zeros_like(slopes))

    def through_log_odds(self, slopes: Floats) -> Floats:
        """For one set of conditions, whose log tilts are a propensity score's log odds."""
        return self._through(*self.solved[0], slopes)

    def _through(self, conditions: Conditions, tilts: Floats, by_log_tilt: Floats) -> Floats:
        signed = conditions.sign * tilts
        gradients, information = conditions.matrix.total_of_products(
            lambda block, rows: (block @ by_log_tilt[:, rows].T, _information(block, tilts[rows]))
        )
        influence = conditions.matrix.combine(gradients.T @ inverse(information, independent_columns(information)))
        influence *= conditions.target - signed
        return influence


def frozen_matrix(frozen: Settled) -> ModelMatrix:
    """The columns that were balanced, for all of the analysis's units: without a refit it has trimmed ones too."""
    cohort = frozen.units.cohort
    balanced = cohort.take(rows_where(frozen.design.kept))
    matrix = ModelMatrix.of(frozen.units.terms, balanced.covariates, balanced.size)
    return matrix if balanced.size == cohort.size else matrix.on(cohort.covariates, cohort.size)


def notes_on(weight: Floats, treated: Flags) -> tuple[str, ...]:
    """Says how many units are kept in name only, such as those in a level that the population lacks."""
    counts = [
        count(number, noun)
        for noun, arm in (("treated unit", weight[treated]), ("control", weight[~treated]))
        if (number := int(np.sum(arm < NEGLIGIBLE_SHARE * arm.mean())))
    ]
    return (f"Exact balance left {join(counts)} with next to no weight.",) if counts else ()
