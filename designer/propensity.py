"""The propensity score: each unit's chance of treatment, given its covariates."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from designer.cohort import Cohort
from prespec_core.arrays import Flags, Floats, expit
from prespec_core.errors import Refusal
from prespec_core.formula import Formula
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import fit_logistic
from prespec_core.settings import Settings
from prespec_core.terms import Terms
from prespec_core.wording import names


@dataclass(frozen=True)
class Scores:
    log_odds: Floats
    separated: Flags  # the units whose arm the model predicts perfectly
    separating: list[str] = field(default_factory=list)
    redundant: list[str] = field(default_factory=list)

    @cached_property
    def propensity(self) -> Floats:
        return expit(self.log_odds)

    def take(self, chosen: Flags) -> "Scores":
        return Scores(self.log_odds[chosen], self.separated[chosen], self.separating, self.redundant)


class Logistic(Settings):
    model: Literal["logistic"] = "logistic"
    terms: Formula | None = None

    def describe(self) -> str:
        terms = f"`{self.terms}`" if self.terms else "the main effects of the adjustment set"
        return f"Propensity scores came from an unpenalised logistic regression of treatment on {terms}."

    def fit(self, cohort: Cohort, terms: Terms) -> Scores:
        matrix = ModelMatrix.of(terms, cohort.covariates, cohort.size)
        fit = fit_logistic(matrix, cohort.treated)
        if not fit.converged:
            raise Refusal(
                f"The propensity model does not converge; its largest terms are {names(fit.runaway_columns())}. "
                "Transform or remove them in `design.propensity.terms`."
            )
        separated = fit.separated()
        separating = fit.runaway_columns() if separated.any() else []
        log_odds = matrix.combine_keeping_ties(fit.coefficients)
        if np.array_equal(log_odds > 0, cohort.treated) and separated.any():
            raise Refusal(
                f"Positivity fails for everyone: treatment is perfectly predicted by {names(separating)}, so no "
                "unit has a counterpart in the other arm. If the column records the treatment itself, remove it "
                "from `covariates`. If it confounds, these data cannot separate its effect from the treatment's."
            )
        return Scores(log_odds, separated, separating, fit.redundant)
