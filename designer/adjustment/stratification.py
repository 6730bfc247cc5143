"""Strata of the propensity score."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from designer.adjustment.base import Adjusted, Candidates
from designer.adjustment.strata import Stratified, weigh_strata
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats

FEWEST_BY_DEFAULT = 5


def _cuts(ordered: Floats, strata: int) -> Floats:
    """Type 7 quantiles, placed in whole numbers so that a cut which falls on a score equals it."""
    below, part = np.divmod(np.arange(1, strata) * (ordered.size - 1), strata)
    low, high = ordered[below], ordered[np.minimum(below + 1, ordered.size - 1)]
    cuts: Floats = low + (high - low) * (part / strata)
    return cuts


def _default_strata(population: Floats, propensity: Floats, treated: Flags) -> int:
    """The root of the smaller arm's size, or as many as leave two units of each arm in every stratum.

    The bias that strata leave must shrink as fast as the standard error does, or intervals stop covering.
    """
    arms = np.sort(propensity[~treated]), np.sort(propensity[treated])
    for strata in range(math.isqrt(min(arm.size for arm in arms)), FEWEST_BY_DEFAULT, -1):
        cuts = _cuts(population, strata)
        control, case = (np.diff(np.searchsorted(arm, cuts), prepend=0, append=arm.size) for arm in arms)
        if (np.minimum(control, case)[control + case > 0] >= 2).all():
            return strata
    return FEWEST_BY_DEFAULT


class Stratification(Stratified):
    method: Literal["stratification"]
    strata: int | None = Field(None, ge=2, le=1_000_000)

    references = (
        "Rosenbaum PR, Rubin DB (1984). Reducing bias in observational studies using subclassification on the "
        "propensity score. Journal of the American Statistical Association 79:516-524.",
    )

    def adjust(self, units: Candidates) -> Adjusted:
        treated = units.cohort.treated
        population = np.sort(units.propensity[units.estimand.members(treated)])
        cuts = _cuts(population, self.strata or _default_strata(population, units.propensity, treated))
        return weigh_strata(np.searchsorted(cuts, units.propensity, side="right"), treated, units.estimand)

    def describe(self, estimand: Estimand) -> str:
        number = f"{self.strata} strata" if self.strata else "strata, whose number grows with the sample,"
        return (
            f"Units were cut into {number} at quantiles of the propensity score in the estimand's population. "
            "Strata that lacked an arm were dropped, and in the others each arm was weighted to the stratum's "
            "share of the population."
        )
