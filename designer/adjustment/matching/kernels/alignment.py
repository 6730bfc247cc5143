"""The best pairs within a caliper, for units sorted by a score."""

import numpy as np

from prespec_core.arrays import Floats, Integers
from prespec_core.compiling import compiled

SKIP_SEEKER, SKIP_POOL, PAIR = 0, 1, 2


@compiled
def align(
    score: Floats, worth: Integers, bonus: Floats, low: Integers, high: Integers, pool_score: Floats, pool_bonus: Floats
) -> Integers:
    """Each seeker's partner in [low, high), or -1. Neither bound may fall from one seeker to the next.

    The pairs have the most `worth`, and then the most bonuses less distances. This is sequence alignment
    in a band, with each step's choice kept in two bits.
    """
    best_worth, best_gain = np.zeros(pool_score.size + 1, np.int64), np.zeros(pool_score.size + 1)
    choices = np.zeros(np.maximum(high - low, 0).sum() // 4 + 1, np.uint8)
    step, reached = 0, 0
    for seeker in range(score.size):
        best_worth[reached + 1 : high[seeker] + 1] = best_worth[reached]
        best_gain[reached + 1 : high[seeker] + 1] = best_gain[reached]
        reached = high[seeker]
        before = best = (best_worth[low[seeker]], best_gain[low[seeker]])
        for unit in range(low[seeker], high[seeker]):
            gain = bonus[seeker] + pool_bonus[unit] - abs(score[seeker] - pool_score[unit])
            paired = (before[0] + worth[seeker], before[1] + gain)
            before, choice = (best_worth[unit + 1], best_gain[unit + 1]), SKIP_POOL
            if before >= best:
                best, choice = before, SKIP_SEEKER
            if paired > best:
                best, choice = paired, PAIR
            best_worth[unit + 1], best_gain[unit + 1] = best
            choices[step >> 2] |= choice << 2 * (step & 3)
            step += 1
    partner, unit = np.full(score.size, -1), pool_score.size - 1
    for seeker in range(score.size - 1, -1, -1):
        step -= max(high[seeker] - low[seeker], 0)
        unit = min(unit, high[seeker] - 1)
        while unit >= low[seeker]:
            at = step + unit - low[seeker]
            choice = choices[at >> 2] >> 2 * (at & 3) & 3
            if choice == SKIP_SEEKER:
                break
            unit -= 1
            if choice == PAIR:
                partner[seeker] = unit + 1
                break
    return partner
