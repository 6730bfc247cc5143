"""Greedy matching without replacement: focal units choose in turn, round after round."""

import numpy as np

from designer.adjustment.matching.kernels.greedy import match_greedily
from designer.adjustment.matching.neighbours import PointSearch, require_searchable
from designer.adjustment.matching.space import Pairs, Space
from prespec_core.arrays import Flags, Integers

SEEKERS_AT_ONCE = 1024


def pair_greedily(space: Space, focal: Flags, highest_first: bool, rounds: int) -> Pairs:
    order = slice(None, None, -1 if highest_first else 1)
    if space.points is None:
        return _on_the_line(space, focal, space.lined_up(focal)[order], rounds)
    return _among_points(space, focal, order, rounds)


def _on_the_line(space: Space, focal: Flags, seekers: Integers, rounds: int) -> Pairs:
    pool = space.lined_up(~focal)
    owner = match_greedily(
        space.score[seekers],
        space.group[seekers],
        space.places(seekers, ~focal) + 1,
        space.keys[seekers] % 2 == 0,
        np.pad(space.score[pool], 1),
        np.pad(space.group[pool], 1, constant_values=-1),
        space.width,
        rounds,
    )[1:-1]
    return seekers[owner[owner >= 0]], pool[owner >= 0]


def _among_points(space: Space, focal: Flags, order: slice, rounds: int) -> Pairs:
    assert space.points is not None
    seekers, pool = space.lined_up(focal), space.cells(~focal)
    low, high = space.windows(seekers, pool.first)
    require_searchable(space.points, (low, high), min(rounds, -(-pool.units.size // seekers.size)))
    search, left = PointSearch(space, pool.first), pool.sizes.copy()
    matched, matches = [seekers[:0]], [seekers[:0]]
    waiting = np.arange(seekers.size)[order]
    for _ in range(rounds):
        served = np.zeros(seekers.size, bool)
        for start in range(0, waiting.size, SEEKERS_AT_ONCE):
            turn = waiting[start : start + SEEKERS_AT_ONCE]
            cells, members = search.take(space.points[seekers[turn]], low[turn], high[turn], left)
            served[turn] = found = cells >= 0
            matched.append(seekers[turn[found]])
            matches.append(pool.units[pool.starts[cells[found]] + members[found]])
        waiting = waiting[served[waiting]]
    return np.concatenate(matched), np.concatenate(matches)
