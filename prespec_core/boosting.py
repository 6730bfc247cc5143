"""Gradient boosting from the simple to the complex: a line, then shallow trees, then deeper ones.

Cross-fitting needs dozens of fits, and a rehearsal thousands, so the trees are grown here: scikit-learn's boosting
spends most of a small fit in Python, and cannot start from a line or from given scores.
"""

from typing import NamedTuple

import numpy as np

from prespec_core.arrays import Flags, Floats, Numbers, spread_sample
from prespec_core.learners import Predictor
from prespec_core.regressors import Examples, Regressor, Ridge

MOST_BINS, BINNING_ROWS = 255, 5000
LINE = Ridge((1, 30, 1000, 1e9))
DEPTHS = (2, 4)
RATE, FASTER_ABOVE = 0.1, 5000  # with more units than this a tree is less noisy, and takes a longer step
QUARTERS_ABOVE = 20_000  # units, above which a tree draws a quarter of them, and not half
PENALTY = 5.0  # added to each leaf's curvature
ROUND = 10  # trees between two looks at the checking units
MOST_ROUNDS, PATIENCE, LEAST_GAIN = 60, 2, 2e-4


class _Trees(NamedTuple):
    columns: Numbers
    cuts: Numbers
    leaves: Floats


def _edges(table: Numbers) -> Numbers:
    """A row for each column, of the values that divide its bins, filled up with infinities."""
    ordered = np.sort(table[spread_sample(len(table), BINNING_ROWS)], axis=0)
    bins, edges = min(MOST_BINS, max(16, len(ordered) // 8)), np.full((table.shape[1], MOST_BINS), np.inf, np.float32)
    for own, column in zip(edges, ordered.T, strict=True):
        values = column[np.concatenate([[True], column[1:] > column[:-1]])]
        if values.size > bins:
            values = np.unique(column[np.arange(bins) * (column.size - 1) // (bins - 1)])
        own[: values.size - 1] = values[:-1] / 2 + values[1:] / 2
    return edges


def _coded(table: Numbers, edges: Numbers) -> Numbers:
    from prespec_core.trees import code_in_bins

    codes = np.empty(table.shape[::-1], np.uint8)
    code_in_bins(table, edges, codes)
    return codes


class Boosting(Regressor):
    """Each depth goes on for as long as it improves the checking units' predictions."""

    def fit(self, training: Examples, checking: Examples, seed: int) -> Predictor:
        from prespec_core.trees import add_trees

        line, edges = LINE.fit(training, checking, seed), _edges(training.table)
        growth = _Growth(training.after(line), checking.after(line), edges, seed)
        rounds = [trees for depth in DEPTHS for trees in growth.improve(depth)]

        def predict(table: Numbers) -> Floats:
            fitted, codes = line(table), _coded(table, edges)
            for trees in rounds:
                add_trees(codes, *trees, fitted)
            return fitted

        return predict


class BoostingByArm(Regressor):
    """Boosts both arms together, and then each for as long as it differs. The first columns code the arm.

    What the arms share is then learned from all units, and its error largely cancels in their difference.
    """

    def __init__(self, arm_columns: int) -> None:
        self.arm_columns = arm_columns

    def fit(self, training: Examples, checking: Examples, seed: int) -> Predictor:
        shared, arms = (
            Boosting().fit(training, checking, seed),
            np.unique(training.table[spread_sample(len(training.table), BINNING_ROWS), : self.arm_columns], axis=0),
        )

        def within(arm: Numbers, table: Numbers) -> Flags:
            return np.asarray((table[:, : self.arm_columns] == arm).all(axis=1))

        own = []
        for arm in arms:
            parts = [part.take(within(arm, part.table)).after(shared) for part in (training, checking)]
            if parts[1].response.size and parts[0].response.min() < parts[0].response.max():
                own.append((arm, Boosting().fit(parts[0], parts[1], seed)))

        def predict(table: Numbers) -> Floats:
            fitted = shared(table)
            for arm, further in own:
                if (units := within(arm, table)).any():
                    fitted[units] += further(table[units])
            return fitted

        return predict


class _Growth:
    def __init__(self, training: Examples, checking: Examples, edges: Numbers, seed: int) -> None:
        from prespec_core.trees import list_rare_codes

        self.training, self.checking, self.bits = training, checking, np.random.PCG64(seed)
        self.codes, self.checked_codes = _coded(training.table, edges), _coded(checking.table, edges)
        self.listed = list_rare_codes(self.codes)
        self.bins, self.response = np.isfinite(edges).sum(axis=1) + 1, training.response.astype(float)
        self.fitted, self.checked = training.offset, np.zeros(checking.response.size)
        self.sums = np.empty((len(edges), 2 ** max(DEPTHS), self.bins.max(), 2))
        self.rate = RATE * float(np.clip(np.sqrt(self.response.size / FASTER_ABOVE), 1, 2.5))

    def improve(self, depth: int) -> list[_Trees]:
        from prespec_core.trees import add_trees

        fitted, checked = self.fitted.copy(), self.checked.copy()
        rounds: list[_Trees] = []
        least, kept = self.checking.loss(checked), 0
        while len(rounds) < min(MOST_ROUNDS, kept + PATIENCE):
            rounds.append(self._round(depth, fitted))
            add_trees(self.checked_codes, *rounds[-1], checked)
            if (loss := self.checking.loss(checked)) < least * (1 - LEAST_GAIN):
                least, kept, self.fitted, self.checked = loss, len(rounds), fitted.copy(), checked.copy()
        return rounds[:kept]

    def _round(self, depth: int, fitted: Floats) -> _Trees:
        from prespec_core.trees import NO_CUT, add_trees, grow_tree

        shape, keys = (ROUND, 2**depth), self.bits.random_raw(fitted.size)
        coins = 0b11 if fitted.size > QUARTERS_ABOVE else 0b1  # a tree draws the units whose coins all show 0
        trees = _Trees(np.zeros(shape, np.uint32), np.full(shape, NO_CUT, np.uint8), np.zeros(shape))
        data = self.response, self.training.weights, fitted, self.training.is_binary, PENALTY
        for tree in range(ROUND):
            drawn = np.flatnonzero(keys & np.uint64(coins << 2 * tree) == 0).astype(np.uint32)
            parts = trees.columns[tree], trees.cuts[tree], trees.leaves[tree]
            grow_tree(self.codes, self.listed, self.bins, drawn, *data, *parts, self.sums)
            trees.leaves[tree] *= self.rate
            one = slice(tree, tree + 1)
            add_trees(self.codes, trees.columns[one], trees.cuts[one], trees.leaves[one], fitted)
        return trees
