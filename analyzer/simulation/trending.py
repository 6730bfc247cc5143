"""Later outcomes that carry on from the real earlier ones, along trends that only the covariates decide."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.estimators.did import panel_in
from analyzer.simulation.base import EXPLAINED, Expected, Scenario, Simulated, Simulator
from designer.panel.layout import Panel, as_sealed
from prespec_core.arrays import Floats


class Trending(Simulator):
    """The estimator is linear in the changes, so a binary outcome's are drawn as numbers with the same spread."""

    @cached_property
    def panel(self) -> Panel:
        return panel_in(self.frozen, self.outcome.column)

    def expect(self, analyses: Sequence[Estimator]) -> Expected:
        """What the protocol does not assume is taken from the last period of baseline data."""
        last, outcome = self.panel.earlier[-1], self.outcome
        seen = {"mean": float(last.mean()), "spread": float(last.std()) or None}
        if outcome.type == "binary":
            seen = {"event_rate": float(last.mean()) if last.std() else None}
        assume = outcome.assume.model_copy(update=seen | outcome.assume.model_dump(exclude_none=True))
        return Expected.of(outcome.model_copy(update={"assume": assume}), self.frozen, False)

    def draw(self, expected: Expected, scenario: Scenario, random: np.random.Generator) -> Simulated:
        panel, (risk, modifier) = self.panel, self.risk_and_modifier(scenario, random)
        last, later = panel.earlier[-1], np.arange(len(panel.earlier), len(panel.periods))[:, None]
        # With one earlier period no change has been seen; this spread is that of a correlation of a half.
        spread = (float(np.std(last - panel.earlier[-2])) if len(panel.earlier) > 1 else 0) or expected.spread
        explained = EXPLAINED if self.frozen.cohort.covariates else 0
        trend = explained**0.5 * risk * (later - later[0] + 1) / later.size
        noise = ((1 - explained) / 2) ** 0.5 * random.standard_normal((later.size + 1, last.size))
        effect = expected.effect * modifier
        values = last + spread * (trend + noise[1:] - noise[0]) + effect * (later >= panel.start)
        exposure = panel.end - np.where(self.frozen.cohort.treated, panel.start, panel.cohorts[0])
        truth = np.array([0, np.average(effect, weights=self.frozen.population.values * exposure)])
        return Simulated(as_sealed(values), lambda _: truth)

    def harmless(self, analyses: Sequence[Estimator], random: np.random.Generator) -> Floats:
        last = self.panel.earlier[-1]
        return as_sealed(last + (1 + np.abs(last).max()) * random.random((self.panel.sealed_periods, last.size)))
