"""Exact nearest neighbours, without a treated-by-control matrix."""

from dataclasses import dataclass

import numpy as np

from designer.adjustment.matching.space import TIED_WITHIN, Cells, Pairs, Space, first_where
from prespec_core.arrays import Floats, Integers, Numbers
from prespec_core.errors import Refusal
from prespec_core.parallel import in_parallel

SEEKERS_IN_A_TILE, POOL_IN_A_TILE = 256, 512  # a tile of products stays in the processor's cache
SHORTLIST = 12
MOST_SEARCH_WORK = 2e13  # pairs times (coordinates + 16, for what a pair costs besides)
MOST_LISTED = 100_000_000
NARROW_THE_SEARCH = "Add `exact` columns or a tighter `caliper`, or use `distance: logit`."


def require_searchable(points: Floats, windows: Pairs, rounds: int = 1) -> None:
    pairs = float(np.sum(windows[1] - windows[0])) * rounds
    if pairs * (points.shape[1] + 16) > MOST_SEARCH_WORK:
        raise Refusal(f"Matching would compare {pairs:,.0f} pairs of units, which takes too long. {NARROW_THE_SEARCH}")


def _empty_lists(seekers: int, length: int) -> tuple[Integers, Floats]:
    if seekers * length > MOST_LISTED:
        raise Refusal(
            f"Listing {length:,} neighbours for each of {seekers:,} units needs too much memory. Lower `ratio`; or, "
            "if many scores are nearly equal, trim them or use `method: stratification`."
        )
    return np.full((seekers, length), -1), np.full((seekers, length), np.inf)


class PointSearch:
    """Single-precision products give a floor under each squared distance, and only hopeful pairs are measured.

    The floor allows for the worst rounding, so the lists do not depend on BLAS.
    """

    def __init__(self, space: Space, pool: Integers) -> None:
        assert space.points is not None
        self.points, self.keys = space.points[pool], space.keys[pool]
        self.factors = np.column_stack(
            [self.points.astype(np.float32) * -2, np.ones(pool.size, np.float32), self._shrunk_norms(self.points)]
        )
        self.starts = np.arange(0, pool.size, POOL_IN_A_TILE)
        self.lowest, self.highest = (end.reduceat(self.points[:, 0], self.starts) for end in (np.minimum, np.maximum))
        self.open_cells = np.diff(self.starts, append=pool.size)

    @staticmethod
    def _shrunk_norms(points: Floats) -> Floats:
        rounding = 2 * (points.shape[1] + 8) * float(np.finfo(np.float32).eps)
        norms: Floats = (np.einsum("ij,ij->i", points, points) * (1 - rounding)).astype(np.float32)
        return norms

    def take(self, points: Floats, low: Integers, high: Integers, left: Integers) -> Pairs:
        """Each seeker in turn takes one of the units `left` in the nearest cell. Returns the cell or -1, and which."""
        from designer.adjustment.matching.kernels.points import take_in_turn

        listed, _ = self.nearest(points, low, high, SHORTLIST)
        tiles = POOL_IN_A_TILE, self.lowest, self.highest, self.open_cells
        cells, members = take_in_turn(points, low, high, listed, self.points, self.keys, left, tiles)
        self.factors[cells[(cells >= 0) & (members == 0)], -1] = 1e35  # a floor that no list accepts
        return cells, members

    def nearest(self, points: Floats, low: Integers, high: Integers, length: int) -> tuple[Integers, Floats]:
        from designer.adjustment.matching.kernels.points import screen

        listed, distances = _empty_lists(len(points), length)

        def search(first: int) -> None:
            rows = slice(first, first + SEEKERS_IN_A_TILE)
            own, lists = points[rows], (listed[rows], distances[rows])
            factors = np.column_stack([own, self._shrunk_norms(own), np.ones(len(own))]).astype(np.float32)
            # A representation's first coordinate follows the line, so most tiles are too far on it alone.
            gaps = np.maximum(self.lowest - own[:, 0].max(), own[:, 0].min() - self.highest)
            tiles = np.flatnonzero((self.starts + POOL_IN_A_TILE > low[rows].min()) & (self.starts < high[rows].max()))
            tiles = tiles[self.open_cells[tiles] > 0]
            for tile in tiles[np.argsort(gaps[tiles])]:
                if gaps[tile] > 0 and gaps[tile] > distances[rows, -1].max() + TIED_WITHIN:
                    break
                start = self.starts[tile]
                floors = factors @ self.factors[start : start + POOL_IN_A_TILE].T
                screen(floors, start, own, low[rows], high[rows], self.points, self.keys, *lists)

        list(in_parallel(search, range(0, len(points), SEEKERS_IN_A_TILE)))
        return listed, distances


def nearest(space: Space, seekers: Integers, pool: Integers, length: int) -> tuple[Integers, Floats]:
    """For each seeker, places in the pool and their distances, nearest first; -1 where no more are allowed."""
    low, high = space.windows(seekers, pool)
    if space.points is not None:
        require_searchable(space.points, (low, high))
        return PointSearch(space, pool).nearest(space.points[seekers], low, high, length)
    listed, distances = _empty_lists(seekers.size, length)
    own, others = space.score[seekers], np.append(space.score[pool], 0)
    up = first_where(lambda place: others[place] >= own, low, high)
    down = up - 1
    for rank in range(min(length, (high - low).max(initial=0))):  # every seeker walks outwards at once
        downward = np.where(down >= low, own - others[down], np.inf)
        upward = np.where(up < high, others[up] - own, np.inf)
        goes_up, goes_down = upward < downward, (downward <= upward) & (down >= low)
        listed[:, rank], distances[:, rank] = np.select([goes_up, goes_down], [up, down], -1), np.fmin(upward, downward)
        up, down = up + goes_up, down - goes_down
    return listed, distances


@dataclass(frozen=True)
class Links:
    """Each joins every unit of a cell of seekers to every unit of a cell of the pool."""

    seekers: Cells
    pool: Cells
    source: Integers
    target: Integers
    distance: Floats

    def gather(self, values: Floats) -> Floats:
        """For each seeker, the sum of its matches' values."""
        totals = np.bincount(self.pool.of_unit, values[self.pool.units])
        return self._spread(self.seekers, self.source, totals[self.target], values.size)

    def scatter(self, values: Floats) -> Floats:
        """For each unit of the pool, the sum of the values of the seekers that it serves."""
        totals = np.bincount(self.seekers.of_unit, values[self.seekers.units])
        return self._spread(self.pool, self.target, totals[self.source], values.size)

    @staticmethod
    def _spread(cells: Cells, ends: Integers, amounts: Numbers, size: int) -> Floats:
        result = np.zeros(size)
        result[cells.units] = np.bincount(ends, amounts, cells.sizes.size)[cells.of_unit]
        return result


def link_with_ties(space: Space, seekers: Cells, pool: Cells, wanted: int) -> Links:
    """Each seeker's `wanted` nearest units, and all that tie with the last of them."""
    pending, length = np.arange(seekers.sizes.size), min(wanted, pool.sizes.size) + 1
    parts: list[tuple[Integers, Integers, Floats]] = [(pending[:0], pending[:0], np.zeros(0))]
    while pending.size:
        listed, distances = nearest(space, seekers.first[pending], pool.first, length)
        sizes = np.where(listed >= 0, pool.sizes[listed], 0)
        needed = (sizes > 0) & (sizes.cumsum(axis=1) - sizes < wanted)
        within = distances <= np.where(needed, distances, 0).max(axis=1, keepdims=True) + TIED_WITHIN
        may_tie_further = within[:, -1]
        rows, ranks = np.nonzero(within & ~may_tie_further[:, None])
        parts.append((pending[rows], listed[rows, ranks], distances[rows, ranks]))
        pending, length = pending[may_tie_further], 4 * length
    return Links(seekers, pool, *(np.concatenate(part) for part in zip(*parts, strict=True)))
