"""Exact matching algorithms for units sorted by a score, where some best matching has no crossing pairs."""

from heapq import heappop, heappush

import numpy as np

from designer.adjustment.matching.kernels import compiled
from prespec_core.arrays import Flags, Floats, Integers

SKIP_SEEKER, SKIP_POOL, PAIR = 0, 1, 2


@compiled
def choose_suppliers(score: Floats, group: Integers, supplies: Flags, optional: Flags) -> Flags:
    """Which units take part, if each demand needs one supplier of its group and the total distance is least.

    The least cost so far is convex in the suppliers taken less the demands met. One heap holds its slopes
    below zero and one those above. A gap adds its length times the absolute surplus, which moves each
    heap's slopes together, and an optional supplier inserts a slope of zero. Those whose slopes end
    below zero surplus are the ones taken.
    """
    taken = ~optional
    start = 0
    while start < score.size:
        below, above = [(np.inf, -1)], [(np.inf, -1)]  # `below` is negated, to pop its largest
        unit = start
        while unit < score.size and group[unit] == group[start]:
            travelled = score[unit] - score[start]
            if supplies[unit]:
                heappush(below, (-travelled, unit) if optional[unit] else (np.inf, -1))
                slope, owner = heappop(below)
                heappush(above, (-slope - 2 * travelled, owner))
            else:
                heappush(above, (np.inf, -1))
                slope, owner = heappop(above)
                heappush(below, (-slope - 2 * travelled, owner))
            unit += 1
        for _, owner in below:
            if owner >= 0:
                taken[owner] = True
        start = unit
    return taken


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


@compiled
def windows(
    score: Floats, group: Integers, pool_score: Floats, pool_group: Integers, width: float
) -> tuple[Integers, Integers]:
    """The run of the pool that the constraints allow each seeker. Both are sorted by group and score."""
    low, high = np.empty(score.size, np.int64), np.empty(score.size, np.int64)
    first = last = 0
    for seeker in range(score.size):
        own = group[seeker]
        while first < pool_score.size and (pool_group[first], width) < (own, score[seeker] - pool_score[first]):
            first += 1
        while last < pool_score.size and (pool_group[last], pool_score[last] - score[seeker]) <= (own, width):
            last += 1
        low[seeker], high[seeker] = first, last
    return low, high


@compiled
def list_nearest(
    score: Floats, low: Integers, high: Integers, pool_score: Floats, listed: Integers, distances: Floats
) -> None:
    """Fills each seeker's row, nearest first, by walking outwards."""
    for seeker in range(score.size):
        up = low[seeker] + np.searchsorted(pool_score[low[seeker] : high[seeker]], score[seeker])
        down = up - 1
        for rank in range(min(listed.shape[1], high[seeker] - low[seeker])):
            downward = score[seeker] - pool_score[down] if down >= low[seeker] else np.inf
            upward = pool_score[up] - score[seeker] if up < high[seeker] else np.inf
            if downward <= upward:
                listed[seeker, rank], distances[seeker, rank] = down, downward
                down -= 1
            else:
                listed[seeker, rank], distances[seeker, rank] = up, upward
                up += 1


@compiled
def prune_to_stars(first: Integers, second: Integers, size: int) -> Flags:
    """Drops, in order, each link whose two ends both have another."""
    links = np.bincount(np.concatenate((first, second)), minlength=size)
    kept = np.ones(first.size, np.bool_)
    for link in range(first.size):
        if links[first[link]] > 1 and links[second[link]] > 1:
            kept[link] = False
            links[first[link]] -= 1
            links[second[link]] -= 1
    return kept
