"""The just-identified covariate-balancing propensity score (Imai and Ratkovic 2014)."""

from typing import ClassVar, Literal

import numpy as np

from designer.adjustment.base import Adjusted, Adjustment, Candidates, Dependence, Settled
from designer.adjustment.tilting import BalanceEquations, Conditions, frozen_matrix, notes_on
from designer.equations import Equations, LogisticEquations
from designer.estimand import AVERAGES, Estimand
from designer.propensity.base import Task
from designer.propensity.logistic import Logistic
from prespec_core.arrays import Flags, expit
from prespec_core.model_matrix import ModelMatrix


def _conditions(matrix: ModelMatrix, treated: Flags, kept: Flags, estimand: Estimand) -> Conditions:
    """The treated's weighted totals less the controls' are zero.

    A unit's weight is 1 if it is in the population, plus its odds of being in the other arm if that arm is.
    """
    side = np.where(treated, 1.0, -1.0) * kept
    return Conditions(matrix, side * estimand.members(treated), -side * estimand.members(~treated))


class Cbps(Adjustment):
    method: Literal["cbps"]
    fits_own_weights: ClassVar[bool] = True

    references = (
        "Imai K, Ratkovic M (2014). Covariate balancing propensity score. Journal of the Royal Statistical Society, "
        "Series B 76:243-263.",
    )

    @property
    def estimands(self) -> tuple[Estimand, ...]:
        return *AVERAGES, Estimand.ITT

    def adjust(self, units: Candidates) -> Adjusted:
        cohort, estimand = units.cohort, units.estimand
        if estimand is Estimand.ATO:  # the balance conditions of overlap weights are the likelihood equations
            propensity = Logistic().fit(Task(cohort, units.terms, estimand, units.seed)).propensity
        else:
            matrix = ModelMatrix.of(units.terms, cohort.covariates, cohort.size)
            conditions = _conditions(matrix, cohort.treated, np.ones(cohort.size, bool), estimand)
            propensity = expit(conditions.solve(self.method))
        weight = estimand.weights(cohort.treated, propensity)
        return Adjusted(weight, propensity=propensity, notes=notes_on(weight, cohort.treated))

    def describe(self, estimand: Estimand) -> str:
        return (
            "The final scores were covariate-balancing propensity scores: a logistic model of the same terms, with "
            f"the coefficients under which the {estimand}'s weights give both arms exactly the same means of them."
        )

    def dependence(self, frozen: Settled) -> Dependence:
        design, treated, estimand = frozen.design, frozen.units.cohort.treated, frozen.units.estimand
        matrix, kept = frozen_matrix(frozen), design.kept
        equations: Equations
        if estimand is Estimand.ATO:
            # A trimmed unit is given its own arm as its chance, which takes it out of the equations.
            slope = estimand.log_weight_slope(treated, design.propensity) * kept
            chance = np.where(kept, design.propensity, treated)
            equations = LogisticEquations(matrix, treated, chance, slope, slice(None))
        else:
            conditions = _conditions(matrix, treated, kept, estimand)
            equations = BalanceEquations(((conditions, design.weight - np.abs(conditions.target)),), design.weight)
        return Dependence(equations, score=equations)
