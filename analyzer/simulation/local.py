"""Outcomes with unmeasured confounding, which an instrument or a cutoff gets round.

The confounder is the part of the real treatment that they do not explain. Their true pull on it is drawn around the
estimated one each time; otherwise the confounder would be balanced exactly, and the intervals would look too wide.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from analyzer.at_cutoff import all_sides, plan_of
from analyzer.estimators.base import Estimator
from analyzer.simulation.base import EXPLAINED, Expected, Scenario, Simulated, Simulator, standardise
from designer.cutoff.bandwidth import pilot_bandwidth
from designer.cutoff.sides import Window
from designer.first_stage import FirstStage, as_number
from prespec_core.arrays import Floats
from prespec_core.sandwich import spread_of

HIDDEN = 0.2  # the share of a continuous outcome's variance that the unmeasured confounder explains


def _within_one(values: Floats) -> Floats:
    scaled: Floats = values / (np.abs(values).max() or 1)
    return scaled


class _Hidden(Simulator):
    @abstractmethod
    def causes(self, scenario: Scenario, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """A standardised function of what is measured, the confounder, and the effect's multiplier."""

    @abstractmethod
    def truth(self, expected: Expected, means: Floats, gain: Floats, hidden: Floats) -> Callable[[Estimator], Floats]:
        """`means` are the expected outcomes, and `gain` the part of them that the treatment brings."""

    def draw(self, expected: Expected, scenario: Scenario, random: np.random.Generator) -> Simulated:
        risk, hidden, modifier = self.causes(scenario, random)
        gain, confounder = expected.effect * modifier * self.exposure, standardise(hidden)
        if self.outcome.type == "binary":
            # Risks are linear in the confounder: a curve would tie it to the instrument again.
            ends = expected.level + np.array([0, gain.min(), gain.max()])
            room = max(min(ends.min(), 1 - ends.max()), 0)
            base = expected.level + room * (_within_one(risk) + _within_one(confounder)) / 2
            means = np.clip(base + gain, 0, 1)
            values = (random.random(risk.size) < means).astype(float)
        else:
            base = expected.level + expected.spread * (EXPLAINED**0.5 * risk + HIDDEN**0.5 * confounder)
            means = base + gain
            values = means + expected.spread * (1 - EXPLAINED - HIDDEN) ** 0.5 * random.standard_normal(risk.size)
        return Simulated(values, self.truth(expected, means, means - base, hidden))


class Instrumental(_Hidden):
    @cached_property
    def _stage(self) -> FirstStage:
        return FirstStage(self.frozen.cohort)

    @cached_property
    def _slope_spread(self) -> Floats:
        return spread_of(self._stage.slope_influence, self.frozen.clusters)

    def causes(self, scenario: Scenario, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        stage, (risk, modifier) = self._stage, self.risk_and_modifier(scenario, random)
        pull = random.multivariate_normal(stage.slopes, self._slope_spread, check_valid="ignore")
        hidden = stage.treatment - pull @ stage.columns
        return risk, hidden * stage.is_left(hidden, stage.treatment), modifier

    def truth(self, expected: Expected, means: Floats, gain: Floats, hidden: Floats) -> Callable[[Estimator], Floats]:
        stage = self._stage
        # The instruments' columns are already free of the covariates, so the gain need not be.
        late = stage.two_stage(gain)[0]
        itt = late * float(stage.smoother[0] @ (stage.treatment - hidden))
        unassigned = means.mean() - itt * as_number(next(iter(stage.instruments.values()))).mean()
        return lambda one: np.array([unassigned, unassigned + itt] if one.estimator == "itt" else [0, late])


class Discontinuous(_Hidden):
    @cached_property
    def _running(self) -> tuple[Floats, Floats]:
        """The offset from the cutoff in standard deviations, and 1 for the units above it."""
        plan = plan_of(self.frozen)
        offset = plan.offset(self.frozen.cohort)
        return offset / offset.std(), plan.is_above(offset).astype(float)

    @cached_property
    def _uptake(self) -> tuple[float, float] | None:
        """The jump in the share treated, and its standard error. A sharp design leaves nothing to confound."""
        if plan_of(self.frozen).is_sharp(self.frozen.cohort):
            return None
        sides = all_sides(self.frozen)
        window = Window(sides, *[pilot_bandwidth(sides)] * 2)
        jump = window.jump(self.exposure)
        return jump.plain, window.variance(jump.plain_influence, self.frozen.clusters) ** 0.5

    def causes(self, scenario: Scenario, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        (offset, above), modifier = self._running, np.ones(self.frozen.size)
        trend = offset
        if scenario == "non-linear":
            trend = standardise(offset + np.sin(1.5 * offset + random.uniform(0, 2 * np.pi)))
        if scenario == "heterogeneous":
            modifier += np.tanh(offset)
        hidden = self.exposure - above * random.normal(*self._uptake) if self._uptake else np.zeros(offset.size)
        return standardise(trend + self.risk_and_modifier(scenario, random)[0]), hidden, modifier

    def truth(self, expected: Expected, means: Floats, gain: Floats, hidden: Floats) -> Callable[[Estimator], Floats]:
        return lambda _: np.array([0, expected.effect])
