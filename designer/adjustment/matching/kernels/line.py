"""Exact matching algorithms for units sorted by a score, where some best matching has no crossing pairs."""

from heapq import heappop, heappush

import numpy as np

from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.compiling import compiled_if_long


@compiled_if_long(lambda score, *_: score.size)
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


@compiled_if_long(lambda first, *_: first.size // 2)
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
