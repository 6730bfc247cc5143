"""What exact matching and stratification share: groups in which each arm stands for the population."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from designer.adjustment.base import Adjusted, Adjustment, Dependence, Settled
from designer.design import NO_SET, Design, Fate
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats, Integers


def arm_counts(stratum: Integers, treated: Flags) -> Integers:
    """A row a stratum: its controls, then its treated."""
    return np.bincount(2 * stratum + treated, minlength=2 * int(stratum.max(initial=0)) + 2).reshape(-1, 2)


def weigh_strata(stratum: Integers, treated: Flags, estimand: Estimand) -> Adjusted:
    counts = arm_counts(stratum, treated)
    two_armed = counts.min(axis=1) > 0
    population = counts.sum(axis=1) if estimand.focal_arm is None else counts[:, int(estimand.focal_arm)]
    weight = (population * two_armed)[stratum] / counts.ravel()[2 * stratum + treated]
    return Adjusted(weight, two_armed[stratum], np.where(two_armed, np.cumsum(two_armed) - 1, NO_SET)[stratum])


@dataclass(frozen=True)
class SaturatedEquations:
    """A propensity model with one parameter for each stratum."""

    design: Design
    treated: Flags
    estimand: Estimand

    def correction(self, slopes: Floats) -> Floats:
        rows = np.flatnonzero(self.design.kept)
        stratum, treated = self.design.set[rows], self.treated[rows]
        counts = arm_counts(stratum, treated)
        cell, size = 2 * stratum + treated, counts.sum(axis=1)
        share = (counts[:, 1] / size)[stratum]
        log_weight_slope = self.estimand.log_weight_slope(treated, share)
        leverage = (treated - share) / (size[stratum] * share * (1 - share))
        # The plain sandwich lacks w(w-1) outcome variances for each cell of weight w, which matters
        # when cells are small. Stretching the cell's residuals restores them in expectation.
        cell_size = counts.ravel()[cell]
        stretch = np.sqrt(
            1
            + (1 - 1 / self.design.weight[rows])
            / np.where(cell_size > 1, cell_size - 1, np.inf)
            * (counts.min(axis=1) > 1)[stratum]
        )
        influence = np.zeros_like(slopes)
        for result, slope in zip(influence, slopes[:, rows], strict=True):
            residual = slope - np.bincount(cell, slope)[cell] / cell_size
            result[rows] = np.bincount(stratum, slope * log_weight_slope)[stratum] * leverage + (stretch - 1) * residual
        return influence


class Stratified(Adjustment):
    drops_as: ClassVar[Fate] = Fate.ONE_ARMED_SET

    def dependence(self, frozen: Settled) -> Dependence:
        design, treated, estimand = frozen.design, frozen.units.cohort.treated, frozen.units.estimand
        # An arm of one has no residual to show its noise, so its whole stratum becomes a cluster.
        kept = design.kept
        thin = arm_counts(design.set[kept], treated[kept]).min(axis=1) == 1
        clusters = np.where(kept & thin[design.set], design.set, NO_SET) if thin.any() else None
        return Dependence(SaturatedEquations(design, treated, estimand), clusters)
