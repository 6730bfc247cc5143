"""An arm's cumulative incidence (Aalen and Johansen 1978). With no competing event it is 1 less Kaplan-Meier's."""

import numpy as np

from analyzer.survival.risk_sets import CENSORED, COMPETING, EVENT, Followed, sums_from
from prespec_core.arrays import Floats


class Incidence:
    def __init__(self, arm: Followed) -> None:
        self.arm = arm
        self.times: Floats = np.unique(arm.time[arm.ending != CENSORED])
        self._steps, self._at_risk = arm.steps(self.times), arm.at_risk(self.times)
        self._own, competing = (
            arm.ended(self._steps, self.times.size, ending) / self._at_risk for ending in (EVENT, COMPETING)
        )
        self._either = np.minimum(self._own + competing, 1)
        self._free_before = np.cumprod(np.append(1, 1 - self._either))[:-1]
        self.jumps: Floats = self._free_before * self._own

    def risk(self, by: float) -> tuple[float, Floats]:
        """Events at that very time count."""
        return self._total((self.times <= by).astype(float))

    def time_without(self, until: float) -> tuple[float, Floats]:
        """The area above the curve."""
        lost, slopes = self._total(np.maximum(until - self.times, 0))
        return until - lost, -slopes

    def _total(self, worth: Floats) -> tuple[float, Floats]:
        """The sum of the jumps, each at its worth, and its slope in each of the arm's log weights."""
        parts, stay = worth * self.jumps, 1 - self._either
        later = np.append(sums_from(parts), 0)[1:]
        # An event adds its own jump, and either kind of ending shrinks all later ones.
        gain = worth * self._free_before / self._at_risk
        loss = np.divide(later, stay * self._at_risk, out=np.zeros_like(later), where=stay > 0)
        by_ending = np.zeros((3, self.times.size + 1))
        by_ending[EVENT, 1:], by_ending[COMPETING, 1:] = gain - loss, -loss
        by_ending[:, 1:] -= np.cumsum(gain * self._own - loss * self._either)
        return float(parts.sum()), self.arm.weight * by_ending[self.arm.ending, self._steps]
