"""Who is at risk at each time when an event occurs, under the design's weights."""

from dataclasses import dataclass

import numpy as np

from analyzer.sample import Sample
from prespec_core.arrays import Floats, Integers

CENSORED, EVENT, COMPETING = 0, 1, 2


def sums_from(values: Floats) -> Floats:
    """The sum of each value and all that follow it."""
    return np.cumsum(values[::-1])[::-1]


@dataclass(frozen=True)
class Followed:
    """An arm's units, in order of time."""

    units: Integers
    time: Floats
    ending: Integers
    weight: Floats

    def at_risk(self, times: Floats) -> Floats:
        """The weight of those followed at least so long. One censored at an event's time was at risk of it."""
        return np.append(sums_from(self.weight), 0)[np.searchsorted(self.time, times)]

    def steps(self, times: Floats) -> Integers:
        """How many of the times each unit was at risk at."""
        return np.searchsorted(times, self.time, side="right")

    def ended(self, steps: Integers, size: int, ending: int) -> Floats:
        """The weight that ended so at each of `size` times, which must include all such endings."""
        return np.bincount(steps, self.weight * (self.ending == ending), size + 1)[1:].astype(float)


def follow(sample: Sample) -> list[Followed]:
    weight, arms = sample.design_weights.values, []
    for arm in sample.arms:
        units = np.flatnonzero(arm & sample.observed & (weight > 0))
        units = units[np.argsort(sample.values[units], kind="stable")]
        arms.append(Followed(units, sample.values[units], sample.layers[1, units].astype(np.int8), weight[units]))
    return arms
