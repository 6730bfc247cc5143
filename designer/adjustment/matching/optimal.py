"""Optimal k:1 matching: the most focal units matched, then the most pairs, then the least total distance."""

from typing import Literal

import numpy as np
from pydantic import Field

from designer.adjustment.base import Adjusted, Candidates
from designer.adjustment.matching.by_distance import ByDistance, arms_in_words, weigh_pairs
from designer.adjustment.matching.kernels.line import choose_suppliers
from designer.adjustment.matching.solvers import align_in_band, assign_points
from designer.adjustment.matching.space import Pairs, Space
from designer.adjustment.strata import arm_counts
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Integers
from prespec_core.errors import Refusal

MOST_DEMANDS = 50_000_000


def _copies(units: Integers, times: Integers) -> tuple[Integers, Flags]:
    """Each unit repeated, and which of the copies is its first."""
    copies = np.repeat(units, times)
    return copies, np.diff(copies, prepend=-1) != 0


def _without_caliper(space: Space, focal: Flags, wanted: Integers) -> Pairs:
    units, is_first = _copies(space.line, np.where(focal, wanted, 1)[space.line])
    others, seekers = arm_counts(space.group, focal)[space.group[units]].T
    # Where the pool is short, all of it is used, and the choice is of whom it serves.
    supplies = focal[units] == (others < seekers * wanted[units])
    optional = supplies & ~(focal[units] & is_first & (others >= seekers))
    taken = units[choose_suppliers(space.score[units], space.group[units], supplies, optional)]
    return taken[focal[taken]], taken[~focal[taken]]


def _within_caliper(space: Space, focal: Flags, wanted: Integers) -> Pairs:
    seekers, pool = space.lined_up(focal), space.lined_up(~focal)
    seekers, is_first = _copies(seekers, wanted[seekers])
    low, high = space.windows(seekers, pool)
    # No seeker passes a free unit, so it goes only as far as the seekers beside it can push it.
    place, rank = space.places(seekers, ~focal), np.arange(seekers.size)
    low = np.maximum(low, np.minimum.accumulate((place - 1 - rank)[::-1])[::-1] + rank)
    high = np.minimum(high, np.maximum.accumulate(place + 1 - rank) + rank)
    return align_in_band(space, seekers, pool, (low, high), 1 + is_first, np.zeros(focal.size))


def pair_optimally(space: Space, focal: Flags, ratio: int) -> Pairs:
    others, seekers = arm_counts(space.group, focal)[space.group].T
    wanted = np.clip(others - seekers + 1 if space.width == np.inf else others, 1, ratio)
    if (demands := int(wanted[focal].sum())) > MOST_DEMANDS:
        raise Refusal(f"`ratio: {ratio}` asks for {demands:,} matches, which needs too much memory. Lower it.")
    if space.points is None:
        return (_without_caliper if space.width == np.inf else _within_caliper)(space, focal, wanted)
    # Leaving a place empty costs more than any saving of distance, and a unit's first place twice that.
    dearer_than_all = 1 + 2 * np.linalg.norm(space.points, axis=1).max() * min(demands, np.sum(~focal))
    penalty = np.full((wanted[focal].max(), focal.sum()), dearer_than_all)
    penalty[0] *= 2
    return assign_points(space, space.lined_up(focal), space.lined_up(~focal), penalty, np.zeros(focal.size))


class Optimal(ByDistance):
    method: Literal["optimal"]
    ratio: int = Field(1, ge=1, le=1000)

    references = (
        "Rosenbaum PR (1989). Optimal matching for observational studies. Journal of the American Statistical "
        "Association 84:1024-1032.",
    )

    @property
    def estimands(self) -> tuple[Estimand, ...]:
        return Estimand.ATT, Estimand.ATC

    def match(self, space: Space, units: Candidates) -> Adjusted:
        focal = units.estimand.members(units.cohort.treated)
        return weigh_pairs(space, pair_optimally(space, focal, self.ratio), focal, self.ratio, units.estimand)

    def describe(self, estimand: Estimand) -> str:
        focal, other = arms_in_words(estimand)
        return (
            f"Each {focal} was matched 1:{self.ratio} without replacement to {other} on {self.describe_distance()}, "
            "so that as many as possible were matched and the total distance was least."
        )
