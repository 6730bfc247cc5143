"""Cox's model with the arms as its only terms, under weights and with Breslow's ties."""

from collections.abc import Sequence

import numpy as np

from analyzer.survival.risk_sets import EVENT, Followed
from prespec_core.arrays import Floats
from prespec_core.errors import Refusal
from prespec_core.linear_algebra import independent_columns, inverse
from prespec_core.regression import RUNAWAY_STEP, Likelihood, maximize


class PartialLikelihood:
    """Arrays over times have a row an arm. The controls' log hazard ratio stays at 0."""

    def __init__(self, arms: Sequence[Followed], size: int) -> None:
        self.arms, self.size = arms, size
        times = np.unique(np.concatenate([arm.time[arm.ending == EVENT] for arm in arms]))
        self.steps = [arm.steps(times) for arm in arms]
        self.at_risk = np.stack([arm.at_risk(times) for arm in arms])
        self.events = np.stack([arm.ended(own, times.size, EVENT) for arm, own in zip(arms, self.steps, strict=True)])
        self.all_events: Floats = self.events.sum(axis=0)

        start, free = np.zeros(len(arms)), np.arange(len(arms)) > 0
        here = self._likelihood(start)
        self.log_ratios, _, step = maximize(self._likelihood, start, here, free, self.all_events.sum())
        if step is None or np.abs(step).max() > RUNAWAY_STEP or not independent_columns(here.information[1:, 1:]).all():
            raise Refusal(
                "The hazard ratio is 0 or infinite: an arm's events all come after the follow-up of another has ended."
            )
        self.shares, self.total = self._shares(self.log_ratios)
        self.bread = inverse(self._information(self.shares, self.all_events), free)
        self.slopes: Floats = self.bread @ self._score_slopes(np.ones(times.size))

    def _shares(self, log_ratios: Floats) -> tuple[Floats, Floats]:
        """Each arm's expected share of the events at each time, and the total that they are shares of."""
        tilted = self.at_risk * np.exp(log_ratios)[:, None]
        total = tilted.sum(axis=0)
        return tilted / total, total

    @staticmethod
    def _information(shares: Floats, events: Floats) -> Floats:
        information: Floats = np.diag(shares @ events) - (shares * events) @ shares.T
        return information

    def _likelihood(self, log_ratios: Floats) -> Likelihood:
        (shares, total), observed = self._shares(np.clip(log_ratios, -100, 100)), self.events.sum(axis=1)
        return Likelihood(
            log_ratios @ observed - self.all_events @ np.log(total),
            observed - shares @ self.all_events,
            self._information(shares, self.all_events),
        )

    def _score_slopes(self, worth: Floats) -> Floats:
        """Of the score with each time at its worth, in every unit's log weight."""
        slopes, hazard = np.zeros((len(self.arms), self.size)), self.all_events / self.total
        for index, (arm, steps) in enumerate(zip(self.arms, self.steps, strict=True)):
            surprise = np.zeros((len(self.arms), worth.size + 1))
            surprise[:, 1:] = (np.eye(len(self.arms))[:, [index]] - self.shares) * worth
            expected = np.cumsum(surprise * np.append(0, hazard), axis=1) * np.exp(self.log_ratios[index])
            slopes[:, arm.units] = arm.weight * (surprise[:, steps] * (arm.ending == EVENT) - expected[:, steps])
        return slopes

    def trend(self) -> tuple[Floats, Floats] | None:
        """The score for log hazard ratios that change with time, and its slopes, allowing for the fitted ratios.

        Time is measured by the pooled Kaplan-Meier curve, so that a few late events cannot decide it.
        There is none unless the arms can be compared at two times.
        """
        if (np.count_nonzero((self.shares > 0) & (self.shares < 1), axis=1) < 2).any():
            return None
        clock = 1 - np.cumprod(np.append(1, 1 - self.all_events / self.at_risk.sum(axis=0)))[:-1]
        score = (self.events - self.shares * self.all_events) @ clock
        slopes = self._score_slopes(clock) - self._information(self.shares, self.all_events * clock) @ self.slopes
        return score[1:], slopes[1:]
