"""Each estimand's population, as a tilt of the eligible one (Li, Morgan and Zaslavsky 2018)."""

from enum import StrEnum

import numpy as np

from prespec_core.arrays import Flags, Floats


class Estimand(StrEnum):
    ATE = "ATE"
    ATT = "ATT"
    ATC = "ATC"
    ATO = "ATO"
    ITT = "ITT"
    LATE = "LATE"

    @property
    def focal_arm(self) -> bool | None:
        """The arm that is the population, if one is."""
        return {Estimand.ATT: True, Estimand.ATC: False}.get(self)

    @property
    def description(self) -> str:
        return {
            Estimand.ATE: "the average effect in all eligible units",
            Estimand.ATT: "the average effect in the treated",
            Estimand.ATC: "the average effect in the controls",
            Estimand.ATO: "the average effect in the overlap population, where either arm was likely",
            Estimand.ITT: "the average effect of assignment in all eligible units",
            Estimand.LATE: "the local average effect, in the units whose treatment an instrument or a cutoff decides",
        }[self]

    def members(self, treated: Flags) -> Flags:
        return np.ones(treated.size, bool) if self.focal_arm is None else treated == self.focal_arm

    def population(self, treated: Flags, propensity: Floats) -> Floats:
        """How much each unit counts in the population."""
        return propensity * (1 - propensity) if self is Estimand.ATO else self.members(treated).astype(float)

    def weights(self, treated: Flags, propensity: Floats) -> Floats:
        """Makes each arm stand for the population."""
        own: Floats = np.where(treated, propensity, 1 - propensity)
        other: Floats = np.where(treated, 1 - propensity, propensity)
        if self is Estimand.ATO:
            return other
        return 1 / own if self.focal_arm is None else np.where(self.members(treated), 1.0, other / own)

    def log_weight_slope(self, treated: Flags, propensity: Floats) -> Floats:
        """The derivative of a unit's log weight with respect to its log odds of treatment."""
        if self is Estimand.ATO:
            return 1 - propensity - treated
        slope: Floats = (propensity if self.focal_arm is None else float(self.focal_arm)) - treated.astype(float)
        return slope


AVERAGES = (Estimand.ATE, Estimand.ATT, Estimand.ATC, Estimand.ATO)
