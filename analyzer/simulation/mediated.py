"""Mediators that carry the whole effect, and outcomes that an unmeasured cause of the treatment confounds."""

from collections.abc import Sequence

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.simulation.base import EXPLAINED, Expected, Scenario, Simulated, Simulator, offset_for
from designer.diagnostics.positivity import as_levels
from prespec_core.arrays import Floats, expit
from prespec_core.columns import patterns

CHANCES = (0.3, 0.7)  # of a discrete mediator's higher level, by arm
CONFOUNDING = 0.5  # the arms' difference with no effect at all: in standard deviations, or in log odds


class Mediated(Simulator):
    """A mediator is two-valued unless it is declared numeric, since its real values are sealed."""

    @property
    def _are_numeric(self) -> list[bool]:
        return [kind == "numeric" for kind in self.frozen.brief.plan.sealed_columns.values()]

    def _mediators(self, random: np.random.Generator) -> Floats:
        """By arm, mediator and unit. Treatment raises each by 0.4, or by 0.8 of its standard deviation."""
        size, chances = self.frozen.size, np.array(CHANCES)[:, None]
        drawn = [
            5 + chances + 0.5 * random.standard_normal(size) if is_numeric else random.random(size) < chances
            for is_numeric in self._are_numeric
        ]
        return np.stack(drawn, axis=1, dtype=float)

    def draw(self, expected: Expected, scenario: Scenario, random: np.random.Generator) -> Simulated:
        (risk, modifier), mediators = self.risk_and_modifier(scenario, random), self._mediators(random)
        population, units, arm = self.frozen.population.values, np.arange(risk.size), self.frozen.cohort.arm
        door = mediators.mean(axis=1)
        door = modifier * (door - door[0].mean()) / (CHANCES[1] - CHANCES[0])  # treatment raises it by 1
        hidden = CONFOUNDING * (self.exposure - np.average(self.exposure, weights=population))
        if self.outcome.type == "binary":
            means = _risks(expected, risk + hidden, door, modifier)
            values = (random.random(risk.size) < means[arm, units]).astype(float)
        else:
            means = expected.level + expected.spread * (EXPLAINED**0.5 * risk + hidden) + expected.effect * door
            values = means[arm, units] + expected.spread * (1 - EXPLAINED) ** 0.5 * random.standard_normal(risk.size)
        truth = np.average(means, axis=1, weights=population)
        return Simulated(np.vstack([values, mediators[arm, :, units].T]), lambda _: truth)

    def harmless(self, analyses: Sequence[Estimator], random: np.random.Generator) -> Floats:
        """Levels alternate among like units, so that no cell is empty by the luck of the draw."""
        cohort = self.frozen.cohort
        coded = {name: levels for name, column in cohort.covariates.items() if (levels := as_levels(column))}
        rank = np.empty(cohort.size)
        rank[np.lexsort((patterns(coded, cohort.size), cohort.arm))] = np.arange(cohort.size)
        mediators = (1 + random.random(cohort.size) if is_numeric else rank % 2 for is_numeric in self._are_numeric)
        return np.vstack([super().harmless(analyses, random), *mediators])


def _risks(expected: Expected, base: Floats, door: Floats, rise: Floats) -> Floats:
    """By arm and unit. The level and the slope each move the other's target, so they are set in turn."""
    slope, ones = 0.0, np.ones(base.size)
    for _ in range(3):
        untreated = base + slope * door[0]
        untreated = untreated + offset_for(expected.level, untreated, ones)
        slope = offset_for(expected.level + expected.effect, untreated, rise)
    return expit(untreated + slope * (door - door[0]))
