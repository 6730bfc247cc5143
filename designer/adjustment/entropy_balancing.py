"""The weights nearest to equal ones that give each arm the population's means (Hainmueller 2012)."""

from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np

from designer.adjustment.base import Adjusted, Adjustment, Candidates, Dependence, Settled
from designer.adjustment.tilting import BalanceEquations, Conditions, frozen_matrix, notes_on
from designer.estimand import Estimand
from prespec_core.arrays import Flags
from prespec_core.model_matrix import ModelMatrix


def _conditions(matrix: ModelMatrix, treated: Flags, kept: Flags, estimand: Estimand) -> Iterator[Conditions]:
    """One set for each arm that is not itself the population."""
    population = (estimand.members(treated) & kept).astype(float)
    for arm in (False, True):
        if arm != estimand.focal_arm:
            yield Conditions(matrix, population, ((treated == arm) & kept).astype(float))


class EntropyBalancing(Adjustment):
    """The weights use no propensity score. One is still fitted, for the positivity gate and for `aipw`."""

    method: Literal["entropy_balancing"]
    fits_own_weights: ClassVar[bool] = True

    references = (
        "Hainmueller J (2012). Entropy balancing for causal effects: a multivariate reweighting method to produce "
        "balanced samples in observational studies. Political Analysis 20:25-46.",
    )

    def adjust(self, units: Candidates) -> Adjusted:
        cohort, weight = units.cohort, np.ones(units.cohort.size)
        matrix = ModelMatrix.of(units.terms, cohort.covariates, cohort.size)
        for arm in _conditions(matrix, cohort.treated, np.ones(cohort.size, bool), units.estimand):
            weight = np.where(arm.sign, arm.tilts(arm.solve(self.method)), weight)
        return Adjusted(weight, notes=notes_on(weight, cohort.treated))

    def describe(self, estimand: Estimand) -> str:
        weighted, population = {
            Estimand.ATT: ("The controls were", "the treated"),
            Estimand.ATC: ("The treated were", "the controls"),
        }.get(estimand, ("Each arm was", "both arms together"))
        return (
            f"{weighted} weighted by entropy balancing: the weights closest to equal ones under which the means of "
            f"the propensity terms are exactly those of {population}. These weights do not use the scores."
        )

    def dependence(self, frozen: Settled) -> Dependence:
        units, weight = frozen.units, frozen.design.weight
        arms = _conditions(frozen_matrix(frozen), units.cohort.treated, frozen.design.kept, units.estimand)
        return Dependence(BalanceEquations(tuple((arm, arm.sign * weight) for arm in arms), weight))
