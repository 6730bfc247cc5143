"""Runs the exact solvers that optimal and full matching share, within limits of time and memory."""

import numpy as np

from designer.adjustment.matching.neighbours import NARROW_THE_SEARCH
from designer.adjustment.matching.space import Pairs, Space
from prespec_core.arrays import Floats, Integers
from prespec_core.errors import Refusal

MOST_STEPS = 8e9  # of an alignment, at four to the byte
MOST_ASSIGNMENT_WORK = 1e11  # pairs times (coordinates + 8, for what a pair costs besides)
REMEASURING = 4  # how many times that work a contested assignment may take


def align_in_band(
    space: Space, seekers: Integers, pool: Integers, band: Pairs, worth: Integers, bonus: Floats
) -> Pairs:
    """The pairs on a score with the most worth, then the most of their units' bonuses less their distances."""
    from designer.adjustment.matching.kernels.alignment import align

    if (steps := np.maximum(band[1] - band[0], 0).sum()) > MOST_STEPS:
        raise Refusal(
            f"So many units compete for the same partners that the optimum lies among {steps:,} pairs, which takes "
            "too long. Add `exact` columns, tighten the `caliper`, or use `method: nearest`."
        )
    partner = align(space.score[seekers], worth, bonus[seekers], *band, space.score[pool], bonus[pool])
    return seekers[partner >= 0], pool[partner[partner >= 0]]


def require_assignable(space: Space, seekers: Integers, pool: Integers, copies: int = 1) -> float:
    """Returns how many pairs the assignment may measure."""
    assert space.points is not None
    low, high = space.windows(seekers, pool)
    pairs, most = int(np.sum(high - low)) * copies, MOST_ASSIGNMENT_WORK / (space.points.shape[1] + 8)
    if pairs > most:
        raise Refusal(
            f"The optimum on this distance lies among {pairs:,} pairs of units, and the limit is {most:,.0f}. "
            f"{NARROW_THE_SEARCH} `method: nearest` also takes more units."
        )
    return float(most * REMEASURING)


def assign_points(space: Space, seekers: Integers, pool: Integers, penalty: Floats, bonus: Floats) -> Pairs:
    """The pairs of least distance less the pool's bonuses. `penalty` has a row for each match that a seeker wants."""
    from designer.adjustment.matching.kernels.points import assign

    assert space.points is not None
    budget = require_assignable(space, seekers, pool, len(penalty))
    # Ties go to the earlier seeker, so the seed gives the order.
    turns = np.argsort(space.keys[seekers])
    source = np.tile(turns, len(penalty))
    cells, cell_of = space.cells(np.bincount(seekers, minlength=space.score.size) > 0), np.empty_like(space.line)
    cell_of[cells.units] = cells.of_unit
    partner, finished = assign(
        space.points[cells.first],
        *space.windows(cells.first, pool),
        cell_of[seekers[source]],
        penalty[:, turns].ravel(),
        space.points[pool],
        bonus[pool],
        space.keys[pool],
        budget,
    )
    if not finished:
        raise Refusal(f"Too many units compete for the same partners to find the optimum. {NARROW_THE_SEARCH}")
    return seekers[source[partner >= 0]], pool[partner[partner >= 0]]
