"""Times to an event that the measured covariates confound, with constant hazards in the estimand's population."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.estimators.kaplan_meier import KaplanMeier
from analyzer.simulation.base import EXPLAINED, Expected, Scenario, Simulated, Simulator
from analyzer.survival.risk_sets import CENSORED, COMPETING, EVENT
from prespec_core.arrays import Floats, expit

LOST = 0.2  # the share whose follow-up would end early, at an even rate
COMPETING_SHARE = 0.1  # of those who escape the event
_NOISE = ((1 - EXPLAINED) * 3) ** 0.5 / np.pi  # the scale of logistic noise with the unexplained variance


def _horizons(analyses: Sequence[Estimator]) -> list[float]:
    """The times' own scale is sealed, so the plan's stands in for it."""
    return [one.horizon for one in analyses if isinstance(one, KaplanMeier)] or [1.0]


class EventTimes(Simulator):
    def expect(self, analyses: Sequence[Estimator]) -> Expected:
        """The event rate and the effect are risks by the longest horizon."""
        by_the_end = self.outcome.model_copy(update={"type": "binary"})
        return replace(Expected.of(by_the_end, self.frozen, False), follow_up=max(_horizons(analyses)))

    def _exponential(self, prognosis: Floats, random: np.random.Generator) -> Floats:
        """Times that are shorter with a higher prognosis, and standard exponential over the population."""
        counts, edges = np.histogram(prognosis, 100, weights=self.frozen.population.values)
        latent = prognosis + random.logistic(0, _NOISE, prognosis.size)
        grid = np.linspace(latent.min(), latent.max(), 400)
        below = expit((grid[:, None] - (edges[1:] + edges[:-1]) / 2) / _NOISE) @ (counts / counts.sum())
        times: Floats = -np.log(np.interp(latent, grid, below))
        return times

    def draw(self, expected: Expected, scenario: Scenario, random: np.random.Generator) -> Simulated:
        risk, modifier = self.risk_and_modifier(scenario, random)
        arm, size, end = self.frozen.cohort.treated.astype(int), risk.size, expected.follow_up or 1.0
        own = np.array([expected.level, expected.level + expected.effect])
        either = own + (1 - own) * COMPETING_SHARE * bool(self.outcome.competing)
        hazard, share = -np.log1p(-either) / end, own / either
        # Where the effect is heterogeneous, prognosis counts for more under treatment.
        times = [self._exponential(EXPLAINED**0.5 * one, random) for one in (risk, risk + modifier - 1)]
        time = np.choose(arm, times) / hazard[arm]
        stop = end * np.minimum(random.random(size) / LOST, 1)
        ending = np.where(time > stop, CENSORED, np.where(random.random(size) < share[arm], EVENT, COMPETING))

        def truth(analysis: Estimator) -> Floats:
            found: Floats = share * hazard
            if isinstance(analysis, KaplanMeier):
                found = -share * np.expm1(-hazard * analysis.horizon)
                if analysis.measure == "rmst_difference":
                    found = analysis.horizon * (1 - share) + found / hazard
            return found

        return Simulated(np.stack([np.minimum(time, stop), ending]), truth)

    def harmless(self, analyses: Sequence[Estimator], random: np.random.Generator) -> Floats:
        """Half of each arm has the event before the first horizon, and the others outlast the last."""
        horizons, drawn = _horizons(analyses), random.random(self.frozen.size)
        early = np.zeros(drawn.size, bool)
        for arm in self.frozen.arms:
            units = arm & self.frozen.design.kept
            early[units] = drawn[units] < np.median(drawn[units])
        return np.stack([np.where(early, drawn * min(horizons), (1 + drawn) * max(horizons)), early * float(EVENT)])
