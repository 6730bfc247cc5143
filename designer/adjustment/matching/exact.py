"""Exact matching on every column of the adjustment set."""

from typing import ClassVar, Literal

from designer.adjustment.base import Adjusted, Candidates
from designer.adjustment.strata import Stratified, weigh_strata
from designer.estimand import Estimand
from prespec_core.columns import patterns


class Exact(Stratified):
    method: Literal["exact"]
    matches: ClassVar[bool] = True

    references = (
        "Stuart EA (2010). Matching methods for causal inference: a review and a look forward. Statistical Science "
        "25:1-21.",
    )

    @property
    def needs_propensity(self) -> bool:
        return False

    def adjust(self, units: Candidates) -> Adjusted:
        cohort = units.cohort
        return weigh_strata(patterns(cohort.covariates, cohort.size), cohort.treated, units.estimand)

    def describe(self, estimand: Estimand) -> str:
        return (
            "Units were matched exactly on every column of the adjustment set. Groups that lacked an arm were "
            "dropped, and in the others each arm was weighted to the group's share of the population."
        )
