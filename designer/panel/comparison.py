"""One group's mean change less another's: with covariates, doubly robust (Sant'Anna and Zhao 2020)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prespec_core.arrays import Flags, Floats, expit
from prespec_core.columns import Columns, Rows, rows_where, take
from prespec_core.errors import Refusal
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import Fit, fit_linear, fit_logistic
from prespec_core.terms import Terms, variables_in
from prespec_core.wording import count, names

_FIX = "Merge rare levels, narrow the eligibility, or give the analysis fewer `terms`."
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Adjusters:
    """What all of an analysis's comparisons share."""

    terms: Terms
    columns: Columns
    weights: Floats  # 0 for a unit that is left out


class Comparison:
    """The other units are made to resemble the focal ones. Arrays hold only the units of those two groups."""

    def __init__(self, focal: Flags, other: Flags, adjusters: Adjusters, name: str) -> None:
        self.rows: Rows = rows_where((focal | other) & (adjusters.weights > 0))
        self.focal: Flags = focal[self.rows]
        self.weights: Floats = adjusters.weights[self.rows]
        self.adjusters, self.name = adjusters, name

    @cached_property
    def propensity(self) -> Fit:
        terms = self.adjusters.terms
        columns = {name: self.adjusters.columns[name] for name in variables_in(terms)}
        matrix = ModelMatrix.of(terms, take(columns, self.rows), self.focal.size)
        return fit_logistic(matrix, self.focal, self.weights)

    @cached_property
    def chance(self) -> Floats:
        """Of being a focal unit."""
        return expit(self.propensity.matrix.combine(self.propensity.coefficients))

    @cached_property
    def shares(self) -> tuple[Floats, Floats]:
        """Each unit's part in the focal mean, and in the other."""
        focal, other = self.weights * self.focal, self.weights * ~self.focal
        if self.adjusters.terms:
            other *= self.chance / (1 - self.chance)
        return focal / focal.sum(), other / other.sum()

    def _regression(self, changes: Floats, fitting: Floats) -> Fit:
        """Of the first change among the other units. The other changes share its cross products."""
        scores = self.propensity
        if not scores.converged or (scores.separated() & self.focal).any():
            raise Refusal(
                f"Some of {self.name} resemble none of the units that they are compared with "
                f"(see {names(scores.runaway_columns())}). {_FIX}"
            )
        fit = fit_linear(scores.matrix, changes[0], fitting)
        if unknown := [fit.matrix.labels[column] for column in np.flatnonzero(scores.used & ~fit.used)]:
            raise Refusal(f"The units that {self.name} are compared with say nothing about {names(unknown)}. {_FIX}")
        if fit.used.sum() >= (others := int(np.count_nonzero(fitting))):
            raise Refusal(f"There are {count(others, 'unit')} to compare {self.name} with, too few to model. {_FIX}")
        return fit

    def differences(self, changes: Floats) -> tuple[Floats, Floats]:
        """For each row of changes, the difference and each unit's influence on it, through both models too."""
        fitting, residuals, fit = self.weights * ~self.focal, changes, None
        if self.adjusters.terms:
            fit = self._regression(changes, fitting)
            residuals = changes - (changes @ fitting / fitting.sum())[:, None]
            residuals -= _through(fit, residuals * fitting)
            residuals[np.abs(residuals).max(axis=1) <= _ROUNDING * np.abs(changes).max(axis=1)] = 0
        focal, other = self.shares
        own, theirs = residuals @ focal, residuals @ other
        by_odds = other * (residuals - theirs[:, None])
        influence = focal * (residuals - own[:, None]) - by_odds
        if fit:
            influence -= residuals * (fitting * _through(fit, (focal - other)[None]))
            influence -= _through(self.propensity, by_odds) * (self.weights * (self.focal - self.chance))
        return own - theirs, influence


def _through(fit: Fit, values: Floats) -> Floats:
    """X B X' v for each row v, where B is the inverse of the fit's information."""
    moments = fit.matrix.project(values)
    return fit.matrix.combine(moments @ fit.bread)
