"""Sets each cohort against untreated units, and averages over cohorts (Callaway and Sant'Anna 2021)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from designer.estimand import Estimand
from designer.panel.comparison import Adjusters, Comparison
from designer.panel.layout import Panel
from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.sandwich import joint_test, spread_of

FEWEST_IN_A_TESTED_LEAD = 10


def comparisons(
    panel: Panel, cohort: int, untreated_in: int, estimand: Estimand, adjusters: Adjusters
) -> Iterator[tuple[int, Comparison]]:
    """Each with the sign that makes it treated less untreated. The ATE has one for each group's population."""
    own, others = panel.start == cohort, panel.start > untreated_in
    if not (adjusters.weights @ own and adjusters.weights @ others):
        return
    if estimand.focal_arm is not False:
        name = f"the units first treated in {panel.periods[cohort]}" if panel.cohorts[1:] else "the treated"
        yield 1, Comparison(own, others, adjusters, name)
    if estimand.focal_arm is not True:
        yield -1, Comparison(others, own, adjusters, "the controls")


class Pool:
    """Averages of differences, a row each, in which a comparison counts as much as its focal units."""

    def __init__(self, averages: int, weights: Floats) -> None:
        self.weights, self.sums = weights, np.zeros(averages)
        self.slopes = np.zeros((averages, weights.size))  # of the sums, in the units' log weights
        self.focal: Flags = np.zeros(self.slopes.shape, bool)

    def add(self, sign: int, comparison: Comparison, changes: Floats, averages: Iterable[int]) -> None:
        """`changes` has a row for each of the averages, over the comparison's units."""
        differences, influence = comparison.differences(changes)
        counted = comparison.weights * comparison.focal
        size = counted.sum()
        for row, difference, slopes in zip(averages, sign * differences, influence, strict=True):
            self.sums[row] += size * difference
            self.slopes[row][comparison.rows] += sign * size * slopes + difference * counted
            self.focal[row][comparison.rows] |= comparison.focal

    def average(self, rows: slice) -> tuple[float, Floats]:
        """Of those rows together, with its influence values, which allow for the groups' sizes being estimates."""
        counted = self.weights * self.focal[rows].sum(axis=0)
        size = counted.sum()
        effect = float(self.sums[rows].sum() / size)
        return effect, (self.slopes[rows].sum(axis=0) - effect * counted) / size

    def each(self, rows: Iterable[int]) -> tuple[Floats, Floats]:
        effects, influence = zip(*(self.average(slice(row, row + 1)) for row in rows), strict=True)
        return np.array(effects), np.array(influence)


@dataclass(frozen=True)
class Draws:
    """Counts what a variance rests on."""

    clusters: Integers | None

    def __call__(self, *groups: Flags) -> int:
        """The clusters, or else the units, of the smallest group."""
        found = (group if self.clusters is None else np.bincount(self.clusters[group]) for group in groups)
        return min(int(np.count_nonzero(one)) for one in found)


class LeadTest(BaseModel):
    """That the differences before treatment are all 0."""

    tested: int  # how many of them, from the latest back
    p_value: float


def judge_leads(effects: Floats, influence: Floats, draws: Sequence[int], clusters: Integers | None) -> LeadTest | None:
    """The latest come first. A covariance needs many more draws than it has rows, so the test may stop short."""
    tested = sum(
        number > 2 * rank and number >= min(FEWEST_IN_A_TESTED_LEAD, draws[0]) for rank, number in enumerate(draws, 1)
    )
    if not tested:
        return None
    p_value = joint_test(effects[:tested], spread_of(influence[:tested], clusters), draws[tested - 1] - 1)
    return None if p_value is None else LeadTest(tested=tested, p_value=p_value)
