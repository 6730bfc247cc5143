"""Outcomes that the measured covariates confound, and nothing else does."""

import numpy as np

from analyzer.simulation.base import EXPLAINED, Expected, Scenario, Simulated, Simulator, offset_for
from prespec_core.arrays import expit


class Confounded(Simulator):
    def draw(self, expected: Expected, scenario: Scenario, random: np.random.Generator) -> Simulated:
        risk, modifier = self.risk_and_modifier(scenario, random)
        # A dose's truth is the mean slope, taken close around each unit's own dose.
        width = self.step / 100 if self.frozen.is_dose else 1
        arms = [self.exposure - width / 2, self.exposure + width / 2] if self.frozen.is_dose else [0.0, 1.0]
        if self.outcome.type == "binary":
            base = risk + offset_for(expected.level, risk, np.ones(risk.size))
            slope = modifier * offset_for(expected.level + expected.effect * self.step, base, modifier) / self.step
            means = [expit(base + slope * arm) for arm in arms]
            values = (random.random(risk.size) < expit(base + slope * self.exposure)).astype(float)
        else:
            base, slope = expected.level + expected.spread * EXPLAINED**0.5 * risk, expected.effect * modifier
            means = [base + slope * arm for arm in arms]
            values = (
                base
                + slope * self.exposure
                + expected.spread * (1 - EXPLAINED) ** 0.5 * random.standard_normal(risk.size)
            )
        truth = np.array([np.average(mean, weights=self.frozen.population.values) for mean in means]) / width
        return Simulated(values, lambda _: truth)
