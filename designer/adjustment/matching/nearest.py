"""Greedy nearest-neighbour matching on the propensity score, without replacement."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from designer.adjustment.base import Adjusted, Adjustment, Candidates, Dependence, Settled
from designer.design import NO_SET
from designer.estimand import Estimand
from prespec_core.arrays import Floats, Integers, random_keys
from prespec_core.columns import patterns
from prespec_core.errors import Problem
from prespec_core.settings import Text
from prespec_core.wording import did_you_mean, join


class Nearest(Adjustment):
    method: Literal["nearest"]
    distance: Literal["logit", "propensity"] = "logit"
    caliper: float | None = Field(None, gt=0)
    ratio: int = Field(1, ge=1, le=1000)
    replace: bool = False
    exact: tuple[Text, ...] = ()

    matches: ClassVar[bool] = True

    @property
    def estimands(self) -> tuple[Estimand, ...]:
        return Estimand.ATT, Estimand.ATC

    def adjust(self, units: Candidates) -> Adjusted:
        cohort = units.cohort
        score = units.log_odds if self.distance == "logit" else units.propensity
        width = None if self.caliper is None else self.caliper * float(score.std(ddof=1))
        group: Integers = np.zeros(cohort.size, np.int64)
        if self.exact:
            group = patterns({name: cohort.covariates[name] for name in self.exact}, cohort.size)
        seekers, matches = self._pairs(units, score, group, np.inf if width is None else width)

        found = np.bincount(seekers, minlength=cohort.size)
        weight = (found > 0).astype(float)
        weight[matches] = 1 / found[seekers]
        sets = np.where(found > 0, np.cumsum(found > 0) - 1, NO_SET)
        sets[matches] = sets[seekers]
        total = float(np.abs(score[seekers] - score[matches]).sum())
        return Adjusted(weight, weight > 0, sets, total_distance=total, caliper_width=width)

    def _pairs(self, units: Candidates, score: Floats, group: Integers, width: float) -> tuple[Integers, Integers]:
        from designer.adjustment.matching.greedy import match_greedily

        focal = units.estimand.members(units.cohort.treated)
        keys = random_keys(units.seed, focal.size)
        # A shuffle before each stable sort settles ties by the seed, and never by row or id.
        shuffled = np.argsort(keys)
        ranked = shuffled[np.argsort(score[shuffled], kind="stable")]
        seekers = ranked[focal[ranked]][:: -1 if units.estimand.focal_arm else 1]
        line = ranked[np.argsort(group[ranked], kind="stable")]
        pool = line[~focal[line]]
        place = np.empty(focal.size, np.int64)
        place[line] = np.cumsum(~focal[line]) + 1
        owner = match_greedily(
            score[seekers],
            group[seekers],
            place[seekers],
            keys[seekers] % 2 == 0,
            np.pad(score[pool], 1),
            np.pad(group[pool], 1, constant_values=-1),
            width,
            self.ratio,
        )[1:-1]
        return seekers[owner[owner >= 0]], pool[owner >= 0]

    def describe(self, estimand: Estimand) -> str:
        focal, other = ("treated unit", "controls") if estimand.focal_arm else ("control", "treated units")
        scale = "the logit of the propensity score" if self.distance == "logit" else "the propensity score"
        limits = [f"within {self.caliper:g} standard deviations of it"] if self.caliper else []
        limits += [f"equal on {join(self.exact)}"] if self.exact else []
        return (
            f"Each {focal}, from the likeliest to be one, was matched 1:{self.ratio} without replacement to the "
            f"nearest {other} on {', '.join([scale, *limits])}. Ties were broken at random by the protocol's seed."
        )

    def dependence(self, frozen: Settled) -> Dependence:
        return Dependence(clusters=frozen.design.set)

    def problems(self, adjustment_set: Mapping[str, str]) -> Iterator[Problem]:
        if self.replace:
            yield Problem(("replace",), "Matching with replacement is not available. Set `replace: false`.")
        for name in self.exact:
            if name not in adjustment_set:
                offer = did_you_mean(name, adjustment_set) or " List it under `covariates`."
                yield Problem(("exact",), f"`{name}` is not in the adjustment set.{offer}")
