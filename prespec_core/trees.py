"""Boosting's loops, compiled. A table is coded in bins, with a row for each column.

A tree is complete and stored as a heap: node k has the children 2k and 2k + 1, and a unit goes to the second if its
code lies above the node's cut.
"""

import numpy as np

from prespec_core.arrays import Flags, Floats, Integers, Numbers
from prespec_core.blocks import FEWEST_SPARSE_COLUMNS, MOST_FILLED
from prespec_core.compiling import compiled

NO_CUT = 255  # no code lies above it
UNITS_IN_A_TILE = 256

Listed = tuple[Flags, Integers, Integers, Numbers]
"""Which columns are mostly in bin 0. Then their other entries, by unit: where each starts, columns and codes."""


def list_rare_codes(codes: Numbers) -> Listed:
    is_listed = np.array([np.count_nonzero(own) < MOST_FILLED * own.size for own in codes])
    chosen = np.flatnonzero(is_listed & (is_listed.sum() >= FEWEST_SPARSE_COLUMNS))
    found = [np.flatnonzero(codes[column] > 0) for column in chosen]
    units, columns = np.concatenate([chosen[:0], *found]), np.repeat(chosen, [some.size for some in found] or 0)
    order = np.argsort(units, kind="stable")
    starts = np.searchsorted(units[order], np.arange(codes.shape[1] + 1))
    return is_listed & bool(chosen.size), starts, columns[order], codes[columns[order], units[order]]


@compiled
def code_in_bins(table: Numbers, edges: Numbers, codes: Numbers) -> None:
    """Counts the edges below each value. A column has NO_CUT edges, the unused ones infinite."""
    for start in range(0, len(table), UNITS_IN_A_TILE):
        for column in range(len(edges)):
            own, into = edges[column], codes[column]
            is_flag = np.isinf(own[1])
            for unit in range(start, min(start + UNITS_IN_A_TILE, len(table))):
                value, code = table[unit, column], 0
                if is_flag:
                    code += own[0] < value
                else:
                    for step in (128, 64, 32, 16, 8, 4, 2, 1):
                        code += step * (own[np.uint8(code + step - 1)] < value)
                into[unit] = code


@compiled
def _tally(
    codes: Numbers, listed: Listed, units: Numbers, node: Numbers, slopes: Floats, number: int, sums: Floats
) -> None:
    """Adds the first `number` units' slopes and curvatures to their nodes' bins."""
    is_listed, starts, columns, listed_codes = listed
    totals = np.zeros((sums.shape[1], 2))
    for place in range(number if is_listed.any() else 0):  # every unit starts in bin 0, and the listed ones move
        at, unit = node[place], units[place]
        for part in range(2):
            totals[at, part] += slopes[place, part]
            for entry in range(starts[unit], starts[unit + 1]):
                sums[columns[entry], at, listed_codes[entry], part] += slopes[place, part]
                sums[columns[entry], at, 0, part] -= slopes[place, part]
    for column in range(len(codes)):
        own, into = codes[column], sums[column]
        if is_listed[column]:
            for at in range(len(totals)):
                into[at, 0, 0] += totals[at, 0]
                into[at, 0, 1] += totals[at, 1]
            continue
        for place in range(number):
            at, code = node[place], own[units[place]]
            into[at, code, 0] += slopes[place, 0]
            into[at, code, 1] += slopes[place, 1]


@compiled
def _best_cut(sums: Floats, bins: Numbers, at: int, penalty: float, totals: Floats) -> tuple[int, int]:
    """Also gives the node's children their totals."""
    slope, curvature = totals[at, 0], totals[at, 1]
    best, found = slope**2 / (curvature + penalty) + 1e-9, (0, NO_CUT, slope, curvature)
    for column in range(bins.size):
        own, left, weight = sums[column, at], 0.0, 0.0
        for code in range(bins[column] - 1):
            left += own[code, 0]
            weight += own[code, 1]
            one, other = weight + penalty, curvature - weight + penalty
            worth = left**2 * other + (slope - left) ** 2 * one
            if worth > best * one * other:
                best, found = worth / (one * other) + 1e-9, (column, code, left, weight)
    totals[2 * at, 0], totals[2 * at + 1, 0] = found[2], slope - found[2]
    totals[2 * at, 1], totals[2 * at + 1, 1] = found[3], curvature - found[3]
    return found[0], found[1]


@compiled
def grow_tree(
    codes: Numbers,
    listed: Listed,
    bins: Numbers,
    units: Numbers,
    response: Floats,
    weights: Floats,
    fitted: Floats,
    logistic: bool,
    penalty: float,
    columns: Numbers,
    cuts: Numbers,
    leaves: Floats,
    sums: Floats,
) -> None:
    """Fills in one tree, a Newton step from `fitted` on these units. `sums` is room: by column, node and code."""
    size, width = units.size, leaves.size
    slopes, node, totals = np.empty((size, 2)), np.ones(size, np.uint8), np.zeros((2 * width, 2))
    for place, unit in enumerate(units):
        mean = 1 / (1 + np.exp(-fitted[unit])) if logistic else fitted[unit]
        slopes[place, 0] = weights[unit] * (response[unit] - mean)
        slopes[place, 1] = weights[unit] * (mean * (1 - mean) if logistic else 1.0)
        totals[1, 0] += slopes[place, 0]
        totals[1, 1] += slopes[place, 1]
    for column in range(bins.size):
        for at in range(1, width):
            for code in range(bins[column]):
                sums[column, at, code, 0] = sums[column, at, code, 1] = 0.0
    _tally(codes, listed, units, node, slopes, size, sums)

    # Only the lighter of two children is tallied, since the other is what it leaves of their parent.
    light, first = np.zeros(width, np.uint8), 1
    some_units, some_nodes, some_slopes = np.empty_like(units), np.empty_like(node), np.empty_like(slopes)
    while True:
        for at in range(first, 2 * first):
            columns[at], cuts[at] = _best_cut(sums, bins, at, penalty, totals)
            light[at] = 2 * at + (totals[2 * at + 1, 1] < totals[2 * at, 1])
        if 2 * first == width:
            break
        number = 0
        for place, unit in enumerate(units):
            at = node[place]
            node[place] = child = 2 * at + (codes[columns[at], unit] > cuts[at])
            some_units[number], some_nodes[number] = unit, child
            some_slopes[number, 0], some_slopes[number, 1] = slopes[place, 0], slopes[place, 1]
            number += child == light[at]
        _tally(codes, listed, some_units, some_nodes, some_slopes, number, sums)
        for column in range(bins.size):
            for at in range(first, 2 * first):
                whole, part, rest = sums[column, at], sums[column, light[at]], sums[column, light[at] ^ 1]
                for code in range(bins[column]):
                    rest[code, 0], rest[code, 1] = whole[code, 0] - part[code, 0], whole[code, 1] - part[code, 1]
        first *= 2
    for leaf in range(width):
        leaves[leaf] = totals[width + leaf, 0] / (totals[width + leaf, 1] + penalty)


@compiled
def add_trees(codes: Numbers, columns: Numbers, cuts: Numbers, leaves: Floats, fitted: Floats) -> None:
    """Adds the trees' predictions to `fitted`."""
    node, width = np.empty(fitted.size, np.uint8), leaves.shape[1]
    for tree in range(len(leaves)):
        for unit in range(node.size):
            node[unit] = 1
        # A pass for each node reads in order and without a branch, which beats following each unit down.
        for number in range(1, width):
            own, cut, at = codes[columns[tree, number]], cuts[tree, number], np.uint8(number)
            for unit in range(node.size):
                here, child = node[unit], np.uint8(at + at + (own[unit] > cut))
                node[unit] = child if here == at else here
        values = leaves[tree]
        for unit in range(node.size):
            fitted[unit] += values[np.uint8(node[unit] - width)]
