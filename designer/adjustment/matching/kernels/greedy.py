"""Greedy matching on a score."""

import numpy as np

from designer.adjustment.matching.space import TIED_WITHIN
from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.compiling import compiled_if_long


@compiled_if_long(lambda score, *others: 2 * score.size * others[-1])
def match_greedily(
    score: Floats,
    group: Integers,
    place: Integers,
    prefers_lower: Flags,
    pool_score: Floats,
    pool_group: Integers,
    caliper: float,
    rounds: int,
) -> Integers:
    """For each unit of the pool, the seeker that took it, or -1.

    Seekers choose in the order given. The pool is sorted by group and score, between two sentinels
    of a group that nobody has, and `place` is the first pool unit at or above each seeker.
    """
    owner = np.full(pool_score.size, -1)
    # Two union-find forests lead past the units already taken, downwards and upwards.
    onward = np.stack((np.arange(pool_score.size), np.arange(pool_score.size)))
    for _ in range(rounds):
        for seeker in range(score.size):
            best, shortest = -1, caliper
            for side in range(2):
                unit = place[seeker] - 1 + side
                while onward[side, unit] != unit:
                    onward[side, unit] = onward[side, onward[side, unit]]
                    unit = onward[side, unit]
                distance = abs(pool_score[unit] - score[seeker])
                # Whole-numbered covariates put neighbours equally far on both sides, and rounding must not choose.
                margin = 0.0 if best < 0 else -TIED_WITHIN if prefers_lower[seeker] else TIED_WITHIN
                if pool_group[unit] == group[seeker] and distance <= min(shortest + margin, caliper):
                    best, shortest = unit, distance
            if best >= 0:
                owner[best] = seeker
                onward[0, best], onward[1, best] = best - 1, best + 1
    return owner
