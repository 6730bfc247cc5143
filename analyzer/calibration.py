"""Systematic error, as estimates of effects that are known to be null show it (Schuemie and others 2014, 2018)."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from analyzer.inference import Estimate, Measure, interval
from prespec_core.arrays import Floats

FEWEST_CONTROLS = 5


@dataclass(frozen=True)
class SystematicError:
    """A normal distribution of bias, on the log scale for a ratio and in standard deviations for a difference."""

    mean: float
    spread: float
    mean_se: float
    controls: int

    @classmethod
    def fit(cls, estimates: Floats, errors: Floats) -> "SystematicError":
        """By maximum likelihood. It can have two peaks in the spread, so a grid narrows in on the higher."""
        low, high = 0.0, float(np.ptp(estimates))
        for _ in range(5):
            spreads = np.linspace(low, high, 201)
            precision = 1 / (spreads[:, None] ** 2 + errors**2)
            means = precision @ estimates / precision.sum(axis=1)
            best = int((np.log(precision) - precision * (estimates - means[:, None]) ** 2).sum(axis=1).argmax())
            low, high = spreads[max(best - 1, 0)], spreads[min(best + 1, 200)]
        spread = 0.0 if spreads[best] < 1e-3 * errors.min() else float(spreads[best])  # where the peak is flat
        return cls(float(means[best]), spread, float(precision[best].sum() ** -0.5), estimates.size)

    @property
    def expected_absolute(self) -> float:
        """The EASE."""
        if not self.spread:
            return abs(self.mean)
        distance, normal = self.mean / self.spread, NormalDist()
        return 2 * self.spread * normal.pdf(distance) + self.mean * (2 * normal.cdf(distance) - 1)

    def calibrate(self, effect: float, se: float, scale: float, measure: Measure) -> Estimate:
        """Allows for the bias, and for how little a few controls say of it. `scale` is the outcome's unit of bias."""
        left, spread, of_mean = self.controls - 1, (scale * self.spread) ** 2, (scale * self.mean_se) ** 2
        # The likelihood's spread is too small by the share that fitting the mean took up.
        total = se**2 + spread + of_mean * (1 + self.controls / left)
        estimated = of_mean * self.controls * (self.controls + 1) / left
        freedom = left * max(total / estimated, 1) ** 2  # Satterthwaite's
        return interval(effect - scale * self.mean, math.sqrt(total), measure, freedom)
