"""Searching and assigning in several dimensions. They share a file because numba's cache watches only one."""

from heapq import heappop, heappush

import numpy as np

from prespec_core.arrays import Floats, Integers, Numbers
from prespec_core.compiling import compiled

GRID = 2.0**36  # distances that differ only by rounding should tie
RUN = 64
REMEMBERED = 32
# Runs of the pool: their length, the range of their first coordinates, and how many of their cells are open.
Tiles = tuple[int, Floats, Floats, Integers]


@compiled
def _distance(points: Floats, one: int, others: Floats, other: int) -> float:
    # Four sums, so that the additions overlap while their order stays fixed.
    a = b = c = d = 0.0
    for quad in range(points.shape[1] // 4):
        a += (points[one, 4 * quad] - others[other, 4 * quad]) ** 2
        b += (points[one, 4 * quad + 1] - others[other, 4 * quad + 1]) ** 2
        c += (points[one, 4 * quad + 2] - others[other, 4 * quad + 2]) ** 2
        d += (points[one, 4 * quad + 3] - others[other, 4 * quad + 3]) ** 2
    return float(np.rint(np.sqrt(a + b + c + d) * GRID) / GRID)


@compiled
def _insert(listed: Integers, values: Floats, unit: int, value: float, keys: Numbers) -> None:
    """Keeps a row sorted by value, then by random key."""
    rank = listed.size
    while rank and (value < values[rank - 1] or (value == values[rank - 1] and keys[unit] < keys[listed[rank - 1]])):
        rank -= 1
        if rank + 1 < listed.size:
            listed[rank + 1], values[rank + 1] = listed[rank], values[rank]
    if rank < listed.size:
        listed[rank], values[rank] = unit, value


@compiled
def screen(
    floors: Numbers,
    start: int,
    points: Floats,
    low: Integers,
    high: Integers,
    pool: Floats,
    keys: Numbers,
    listed: Integers,
    distances: Floats,
) -> None:
    """Measures exactly the pairs whose floor, under their squared distance, could earn a place on a list."""
    for seeker in range(len(points)):
        first, last = max(low[seeker] - start, 0), min(high[seeker] - start, floors.shape[1])
        limit = np.float32(min(distances[seeker, -1] ** 2 * 1.000001 + 1e-9, 1e30))
        for begin in range(first, last, RUN):
            run = floors[seeker, begin : min(begin + RUN, last)]
            hopeful = False
            for at in range(run.size):  # no branch, so it is vectorised
                hopeful |= run[at] <= limit
            if hopeful:
                for at in range(run.size):
                    if run[at] <= limit:
                        unit = start + begin + at
                        _insert(listed[seeker], distances[seeker], unit, _distance(points, seeker, pool, unit), keys)


@compiled
def _nearest_left(point: Floats, low: int, high: int, pool: Floats, keys: Numbers, left: Integers, tiles: Tiles) -> int:
    size, lowest, highest, open_cells = tiles
    gaps = np.where(open_cells > 0, np.maximum(lowest - point[0, 0], point[0, 0] - highest), np.inf)
    gaps[: low // size] = np.inf
    gaps[(high - 1) // size + 1 :] = np.inf
    best, shortest, closest = np.full(1, -1), np.full(1, np.inf), gaps.argmin()
    for turn in range(-1, gaps.size):  # the closest tile goes first, to rule out the most others
        tile = closest if turn < 0 else turn
        if gaps[tile] < shortest[0] + 1 / GRID:
            gaps[tile] = np.inf
            for cell in range(max(low, tile * size), min(high, (tile + 1) * size)):
                if left[cell] > 0:
                    distance = _distance(point, 0, pool, cell)
                    if distance <= shortest[0]:
                        _insert(best, shortest, cell, distance, keys)
    return int(best[0])


@compiled
def take_in_turn(
    points: Floats,
    low: Integers,
    high: Integers,
    listed: Integers,
    pool: Floats,
    keys: Numbers,
    left: Integers,
    tiles: Tiles,
) -> tuple[Integers, Integers]:
    """The nearest cell with a unit left for each seeker in turn, or -1, and which of its units that is."""
    cells, members = np.full(len(points), -1), np.zeros(len(points), np.int64)
    size, _, _, open_cells = tiles
    for seeker in range(len(points)):
        chosen = -1
        for cell in listed[seeker]:
            if cell >= 0 and left[cell] > 0:
                chosen = cell
                break
        if chosen < 0 and listed[seeker, -1] >= 0:  # earlier seekers took the whole list
            chosen = _nearest_left(points[seeker : seeker + 1], low[seeker], high[seeker], pool, keys, left, tiles)
        if chosen >= 0:
            left[chosen] -= 1
            open_cells[chosen // size] -= left[chosen] == 0
            cells[seeker], members[seeker] = chosen, left[chosen]
    return cells, members


@compiled
def assign(
    points: Floats,
    low: Integers,
    high: Integers,
    source: Integers,
    penalty: Floats,
    pool: Floats,
    pool_bonus: Floats,
    keys: Numbers,
    budget: float,
) -> tuple[Integers, bool]:
    """Each demand's partner, or -1 at its penalty, at least cost; and whether the budget of pairs sufficed.

    Shortest augmenting paths, with no cost matrix. Each point remembers its cheapest partners and a floor
    under the others. Prices only rise, so the floor holds, and its window is measured again only when a
    search reaches that floor.
    """
    partner, owner = np.full(source.size, -1), np.full(len(pool), -1)
    price, label, via = -pool_bonus, np.full(len(pool), np.inf), np.full(len(pool), -1)
    settled, base = np.zeros(len(pool), np.bool_), np.zeros(source.size)
    cheapest, floor = np.full((len(points), REMEMBERED), -1), np.full(len(points), -np.inf)
    costs, values = np.empty(len(pool)), np.empty(REMEMBERED)
    offered = [(-1, 0.0)] * len(points)  # each point's last search, and the lowest base at which it was reached
    for root in range(source.size):
        best, last_demand, last_unit = penalty[root], root, -1
        heap, touched = [(-np.inf, -1 - root)], [0][:0]  # a negative entry asks for a demand's whole window
        base[root], offered[source[root]] = 0.0, (root, 0.0)
        while heap and heap[0][0] < best:
            reached, entry = heappop(heap)
            if entry >= 0 and settled[entry]:
                continue
            demand = owner[entry] if entry >= 0 else -1 - entry
            point = source[demand]
            if entry >= 0:
                settled[entry] = True
                base[demand] = reached - _distance(points, point, pool, entry) - price[entry]
                if base[demand] + penalty[demand] < best:
                    best, last_demand, last_unit = base[demand] + penalty[demand], demand, -1
                budget -= REMEMBERED
                if offered[point][0] == root and offered[point][1] <= base[demand]:
                    continue  # a duplicate has made the same offers
                offered[point] = (root, base[demand])
                heappush(heap, (base[demand] + floor[point], -1 - demand))
            else:
                values[:], cheapest[point] = np.inf, -1
                for unit in range(low[point], high[point]):
                    costs[unit] = _distance(points, point, pool, unit) + price[unit]
                    if costs[unit] <= values[-1]:
                        _insert(cheapest[point], values, unit, costs[unit], keys)
                floor[point] = values[-1]
                budget -= high[point] - low[point]
            for at in range(-REMEMBERED, 0 if entry >= 0 else high[point] - low[point]):
                unit = cheapest[point, REMEMBERED + at] if at < 0 else low[point] + at
                if unit < 0:
                    continue
                cost = base[demand] + (_distance(points, point, pool, unit) + price[unit] if at < 0 else costs[unit])
                if cost >= best or settled[unit]:
                    continue
                if owner[unit] < 0:
                    best, last_demand, last_unit = cost, demand, unit
                elif cost < label[unit]:
                    if label[unit] == np.inf:
                        touched.append(unit)
                    label[unit], via[unit] = cost, demand
                    heappush(heap, (cost, unit))
        if budget < 0:
            return partner, False
        for unit in touched:
            if settled[unit]:
                price[unit] += max(best - label[unit], 0.0)
            label[unit], settled[unit] = np.inf, False
        while True:
            partner[last_demand], freed = last_unit, partner[last_demand]
            if last_unit >= 0:
                owner[last_unit] = last_demand
            if last_demand == root:
                break
            last_demand, last_unit = via[freed], freed
    return partner, True
