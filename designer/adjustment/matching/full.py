"""Optimal full matching, as the cheapest set of pairs that covers every unit (Rosenbaum 1991).

Linking each unit to its nearest covers them all. Pairing two units instead saves both their nearest
distances, less their own, so the cheapest cover comes from the matching that saves the most.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from designer.adjustment.base import Adjusted, Candidates
from designer.adjustment.matching.by_distance import ByDistance, shortfalls
from designer.adjustment.matching.kernels.line import prune_to_stars
from designer.adjustment.matching.neighbours import nearest
from designer.adjustment.matching.solvers import align_in_band, assign_points, require_assignable
from designer.adjustment.matching.space import Pairs, Space
from designer.adjustment.strata import weigh_strata
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats, Integers


def _nearest_partners(space: Space, treated: Flags) -> tuple[Integers, Floats]:
    """-1 and 0 for a unit that has none. Equal units are dealt out evenly among equal partners."""
    partner, distance = np.full(treated.size, -1), np.zeros(treated.size)
    arms = space.cells(treated), space.cells(~treated)
    for own, other in (arms, arms[::-1]):
        listed, distances = nearest(space, own.first, other.first, 1)
        cell, rank = listed[own.of_unit, 0], np.arange(own.units.size) - own.starts[own.of_unit]
        partner[own.units] = np.where(cell >= 0, other.units[other.starts[cell] + rank % other.sizes[cell]], -1)
        distance[own.units] = np.where(cell >= 0, distances[own.of_unit, 0], 0)
    return partner, distance


def _most_saving_pairs(space: Space, treated: Flags, saving: Floats) -> Pairs:
    # A unit with a twin in the other arm has nothing to save.
    seeking, in_pool = treated & (saving > 0), ~treated & (saving > 0)
    seekers, pool = space.lined_up(seeking), space.lined_up(in_pool)
    if space.points is not None:
        return assign_points(space, seekers, pool, saving[seekers][None], saving)
    # On a line, a pair saves something only if its units are in adjacent runs of their arms.
    place = space.places(seekers, in_pool)
    borders = np.concatenate([[0], place, [pool.size]])
    low, high = space.windows(seekers, pool)
    low = np.maximum(low, borders[np.searchsorted(place, place)])
    high = np.minimum(high, borders[np.searchsorted(place, place, side="right") + 1])
    return align_in_band(space, seekers, pool, (low, high), np.zeros(seekers.size, np.int64), saving)


def cover(space: Space, treated: Flags) -> Pairs:
    """Treated-control pairs that form stars."""
    if space.points is not None:
        require_assignable(space, space.cells(treated).first, space.cells(~treated).first)
    partner, saving = _nearest_partners(space, treated)
    first, second = _most_saving_pairs(space, treated, saving)
    partner[first], partner[second] = second, first
    units = space.lined_up(partner >= 0)
    units = units[treated[units] | (partner[partner[units]] != units)]  # a mutual choice is one pair
    units = units[prune_to_stars(units, partner[units], treated.size)]
    return np.where(treated[units], units, partner[units]), np.where(treated[units], partner[units], units)


class Full(ByDistance):
    method: Literal["full"]

    references = (
        "Rosenbaum PR (1991). A characterization of optimal designs for observational studies. Journal of the Royal "
        "Statistical Society, Series B 53:597-610.",
        "Hansen BB (2004). Full matching in an observational study of coaching for the SAT. Journal of the American "
        "Statistical Association 99:609-618.",
    )

    def match(self, space: Space, units: Candidates) -> Adjusted:
        treated, estimand = units.cohort.treated, units.estimand
        cases, controls = cover(space, treated)
        links = np.bincount(np.concatenate([cases, controls]), minlength=treated.size)
        centre = np.arange(treated.size)  # a unit without a partner is a set that lacks an arm
        centre[cases] = centre[controls] = np.where(links[controls] > 1, controls, cases)
        return replace(
            weigh_strata(centre, treated, estimand),
            total_distance=float(space.distances(cases, controls).sum()),
            notes=shortfalls(links[estimand.members(treated)], 1, estimand),
        )

    def describe(self, estimand: Estimand) -> str:
        return (
            f"Units were fully matched on {self.describe_distance()}: each set has one treated unit or one control, "
            "and the total distance is least. In each set, each arm was weighted to the set's share of the population."
        )
