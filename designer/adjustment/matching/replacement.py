"""Matching with replacement: its weights, and the variance of Abadie and Imbens (2006)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from designer.adjustment.base import Adjusted
from designer.adjustment.matching.by_distance import shortfalls
from designer.adjustment.matching.neighbours import Links, link_with_ties
from designer.adjustment.matching.space import Space
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats


@dataclass(frozen=True)
class Reuse:
    space: Space
    treated: Flags
    estimand: Estimand
    ratio: int

    @cached_property
    def links(self) -> list[Links]:
        arms = [self.space.cells(self.treated == arm) for arm in (False, True)]
        seeking = (0, 1) if self.estimand.focal_arm is None else (int(self.estimand.focal_arm),)
        return [link_with_ties(self.space, arms[arm], arms[1 - arm], self.ratio) for arm in seeking]

    def _over_matches(self, values: Floats) -> Floats:
        return sum((links.gather(values) for links in self.links), np.zeros(values.size))

    def _received(self, values: Floats) -> Floats:
        return sum((links.scatter(values) for links in self.links), np.zeros(values.size))

    @cached_property
    def found(self) -> Floats:
        return self._over_matches(np.ones(self.treated.size))

    @cached_property
    def share(self) -> Floats:
        """What a unit gives to each of its matches."""
        return (self.found > 0) / np.maximum(self.found, 1)

    @cached_property
    def uses(self) -> Floats:
        return self._received(self.share)

    def adjusted(self) -> Adjusted:
        weight = (self.found > 0) + self.uses
        total = sum(
            float(np.sum(links.distance * links.seekers.sizes[links.source] * links.pool.sizes[links.target]))
            for links in self.links
        )
        notes = shortfalls(self.found[self.estimand.members(self.treated)].astype(int), self.ratio, self.estimand)
        return Adjusted(weight, weight > 0, total_distance=total, notes=notes)

    @cached_property
    def _excess(self) -> Floats:
        """How many times a unit's noise enters the variance, beyond what the matched differences show."""
        return self.uses * (self.uses + 2 * (self.found > 0)) - self._received(self.share**2)

    @cached_property
    def _own_arm(self) -> list[Links]:
        """Each reused unit with itself and its nearest in its own arm, whatever the constraints."""
        free = replace(self.space, group=np.zeros_like(self.space.group), width=np.inf)
        arms = [(arm & (self._excess > 1e-12), arm) for arm in (~self.treated, self.treated)]
        return [link_with_ties(free, free.cells(reused), free.cells(arm), 2) for reused, arm in arms if reused.any()]

    def variance(self, outcome: Floats, contrast: Floats) -> float:
        """Of contrast[0] x (the controls' mean) + contrast[1] x (the treated's mean)."""
        signed = (outcome - outcome.mean()) * contrast[self.treated.astype(int)]
        differences = (signed + self.share * self._over_matches(signed))[self.found > 0]
        total = float(np.sum((differences - differences.mean()) ** 2))
        for links in self._own_arm:
            size, first, second = (links.gather(signed**power) for power in range(3))
            noise = (second - first**2 / np.maximum(size, 1)) / np.maximum(size - 1, 1)
            total += float(self._excess @ np.maximum(noise, 0))
        return total / int(differences.size) ** 2
