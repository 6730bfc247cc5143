"""The unpenalised logistic model."""

from typing import Literal

import numpy as np

from designer.equations import LogisticEquations
from designer.propensity.base import PropensityModel, Scores, Task
from prespec_core.arrays import Floats
from prespec_core.errors import Refusal
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import Fit, fit_chances
from prespec_core.wording import names


def require_convergence(fit: Fit) -> None:
    if not fit.converged:
        raise Refusal(
            f"The propensity model does not converge; its largest terms are {names(fit.runaway_columns())}. "
            "Transform or remove them in `design.propensity.terms`."
        )


class Logistic(PropensityModel):
    model: Literal["logistic"] = "logistic"

    references = (
        "Rosenbaum PR, Rubin DB (1983). The central role of the propensity score in observational studies for causal "
        "effects. Biometrika 70:41-55.",
    )

    def describe(self) -> str:
        return f"Propensity scores came from an unpenalised logistic regression of treatment on {self.terms_in_words}."

    def fit(self, task: Task) -> Scores:
        cohort = task.cohort
        matrix = ModelMatrix.of(task.terms, cohort.covariates, cohort.size)
        fit = fit_chances(matrix, cohort.treated)
        require_convergence(fit)
        separated = fit.separated()
        separating = fit.runaway_columns() if separated.any() else []
        log_odds = matrix.combine_keeping_ties(fit.coefficients)
        if separated.any() and np.array_equal(log_odds > 0, cohort.treated):
            raise Refusal(
                f"Positivity fails for everyone: treatment is perfectly predicted by {names(separating)}, so no "
                "unit has a counterpart in the other arm. If the column records the treatment itself, remove it "
                "from `covariates`. If it confounds, these data cannot separate its effect from the treatment's."
            )
        return Scores(log_odds, separated, separating, fit.redundant)

    def equations(self, task: Task, propensity: Floats) -> LogisticEquations:
        cohort = task.cohort
        matrix = ModelMatrix.of(task.terms, cohort.covariates, cohort.size)
        slope = task.estimand.log_weight_slope(cohort.treated, propensity)
        if self.clip is None:
            return LogisticEquations(matrix, cohort.treated, propensity, slope, slice(None))
        scores = self.fit(task)  # the design holds only the clipped scores
        held = self.clipped(scores)[1]
        return LogisticEquations(matrix, cohort.treated, scores.propensity, slope * ~held, slice(None))
