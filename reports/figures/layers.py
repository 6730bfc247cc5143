"""Lays a directed acyclic graph out in rows, after Sugiyama, Tagawa and Toda (1981)."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from designer.graph.dag import Dag, Edge

SWEEPS = 12
SETTLING_SWEEPS = 30
ROW_WIDTH = 680
NODE_GAP, EDGE_GAP = 20, 9
MOST_BENDS = 2500

Stop = str | tuple[Edge, int]  # a node, or where a long edge crosses a row
Links = Mapping[Stop, list[Stop]]


@dataclass(frozen=True)
class Layout:
    rows: list[list[Stop]]
    routes: dict[Edge, list[Stop]]
    across: dict[Stop, float]  # each stop's centre
    width: float


def _depths(dag: Dag, widths: Mapping[str, float]) -> dict[str, int]:
    """Rows are filled up to a page's width, and nodes then move to where their edges are shortest."""
    order, depth, filled = dag.causal_order(), dict[str, int](), defaultdict[int, float](float)

    def settle(node: str, rows: range) -> None:
        depth[node] = next((row for row in rows if filled[row] + widths[node] <= ROW_WIDTH), rows[-1])
        filled[depth[node]] += widths[node] + NODE_GAP

    def highest(node: str) -> int:
        return max((depth[parent] + 1 for parent in dag.parents[node]), default=0)

    below = dict[str, int]()
    for node in reversed(order):
        below[node] = max((below[child] + 1 for child in dag.children[node]), default=0)
    for node in sorted(order, key=lambda node: -below[node]):  # the longest chains get their rows first
        settle(node, range(highest(node), highest(node) + len(order)))
    for node in reversed(order):
        if len(dag.children[node]) > len(dag.parents[node]):
            filled[depth[node]] -= widths[node] + NODE_GAP
            settle(node, range(min(depth[child] for child in dag.children[node]) - 1, depth[node] - 1, -1))
    rank = {row: place for place, row in enumerate(sorted(set(depth.values())))}
    return {node: rank[row] for node, row in depth.items()}


def _places(rows: list[list[Stop]]) -> dict[Stop, float]:
    return {stop: (index + 0.5) / len(row) for row in rows for index, stop in enumerate(row)}


def _crossed(left: Stop, right: Stop, links: Links, place: Mapping[Stop, float]) -> int:
    return sum(place[one] > place[other] for one in links[left] for other in links[right])


def _untangled(rows: list[list[Stop]], above: Links, below: Links) -> list[list[Stop]]:
    """Sorts each row by where its neighbours lie, swaps pairs while that helps, and keeps the best sweep."""
    place, tried = _places(rows), []
    for sweep in range(SWEEPS):
        for row in reversed(rows) if sweep % 2 else rows:
            near = {stop: (below if sweep % 2 else above)[stop] or [stop] for stop in row}
            row.sort(key=lambda stop: sum(place[one] for one in near[stop]) / len(near[stop]))
            place |= _places([row])
        for row in rows * 3:
            for index in range(len(row) - 1):
                left, right = row[index : index + 2]
                if (
                    sum(_crossed(left, right, to, place) - _crossed(right, left, to, place) for to in (above, below))
                    > 0
                ):
                    row[index : index + 2] = right, left
            place |= _places([row])
        crossings = sum(_crossed(*pair, below, place) for row in rows for pair in itertools.combinations(row, 2))
        tried.append((crossings, [list(row) for row in rows]))
        if not crossings:
            break
    return min(tried, key=lambda one: one[0])[1]


def _in_order(wishes: list[float], offsets: list[float], slack: float) -> list[float]:
    """The places nearest to the wishes that keep their order and gaps, by pooling adjacent violators."""
    pools: list[tuple[float, int]] = []
    for wish, offset in zip(wishes, offsets, strict=True):
        total, size = wish - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / size:
            earlier = pools.pop()
            total, size = total + earlier[0], size + earlier[1]
        pools.append((total, size))
    shifts = (min(max(total / size, 0), slack) for total, size in pools for _ in range(size))
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]


def _spread(rows: list[list[Stop]], widths: Mapping[str, float], above: Links, below: Links) -> dict[Stop, float]:
    """Draws each stop towards its neighbours, so that edges run as straight as the rows allow."""
    spans = [[widths[stop] + NODE_GAP if isinstance(stop, str) else EDGE_GAP for stop in row] for row in rows]
    width = max(ROW_WIDTH, *map(sum, spans))
    offsets = [[end - span / 2 for end, span in zip(itertools.accumulate(row), row, strict=True)] for row in spans]
    across = {stop: width / 2 for row in rows for stop in row}
    for _ in range(SETTLING_SWEEPS):
        for row, own, span in zip(rows, offsets, spans, strict=True):
            near = [above[stop] + below[stop] or [stop] for stop in row]
            wishes = [sum(across[one] for one in stops) / len(stops) for stops in near]
            across |= zip(row, _in_order(wishes, own, width - sum(span)), strict=True)
    return across


def lay_out(dag: Dag, widths: Mapping[str, float]) -> Layout | None:
    """None where the edges are too long and too many to follow."""
    depth = _depths(dag, widths)
    if sum(depth[head] - depth[tail] for tail, head in dag.edges) > MOST_BENDS:
        return None
    rows: list[list[Stop]] = [[] for _ in range(max(depth.values()) + 1)]
    for node in dag.nodes:
        rows[depth[node]].append(node)
    routes: dict[Edge, list[Stop]] = {}
    above, below = defaultdict[Stop, list[Stop]](list), defaultdict[Stop, list[Stop]](list)
    for edge in dag.edges:
        bends = [(edge, row) for row in range(depth[edge[0]] + 1, depth[edge[1]])]
        for bend in bends:
            rows[bend[1]].append(bend)
        routes[edge] = [edge[0], *bends, edge[1]]
        for upper, lower in itertools.pairwise(routes[edge]):
            above[lower].append(upper)
            below[upper].append(lower)
    rows = _untangled(rows, above, below)
    across = _spread(rows, widths, above, below)
    reach = {stop: (widths[stop] if isinstance(stop, str) else 0) / 2 + EDGE_GAP for stop in across}
    left = min(across[stop] - reach[stop] for stop in across)
    across = {stop: x - left for stop, x in across.items()}
    return Layout(rows, routes, across, max(across[stop] + reach[stop] for stop in across))
