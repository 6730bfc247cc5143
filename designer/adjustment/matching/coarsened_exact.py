"""Exact matching on intervals of the numeric columns (Iacus, King and Porro 2012)."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from designer.adjustment.base import Adjusted, Candidates
from designer.adjustment.matching.by_distance import shortfalls, unknown_columns
from designer.adjustment.strata import Stratified, weigh_strata
from designer.estimand import Estimand
from prespec_core.arrays import Numbers
from prespec_core.columns import Categorical, Numeric, patterns
from prespec_core.errors import Problem
from prespec_core.settings import Text
from prespec_core.wording import join

KEPT_SHARE = 0.7  # of those who are matched with two intervals a column


def _quantile_cuts(ordered: Numbers, intervals: int) -> Numbers:
    """Cuts just above the quantiles, so that a heap of equal values, such as zeros, ends an interval."""
    distinct: Numbers = ordered[1:][ordered[1:] != ordered[:-1]]
    if distinct.size < intervals:
        return distinct
    quantiles = ordered[(np.arange(1, intervals) * ordered.size - 1) // intervals]
    return np.unique(distinct[np.searchsorted(distinct, quantiles, side="right").clip(max=distinct.size - 1)])


def _match(units: Candidates, cuts: Mapping[str, Numbers]) -> Adjusted:
    columns = dict(units.cohort.covariates)
    for name, points in cuts.items():
        if isinstance(column := columns[name], Numeric):
            codes = np.searchsorted(points, column.values, side="right")
            columns[name] = Categorical(codes, tuple(map(str, range(points.size + 1))))
    return weigh_strata(patterns(columns, units.cohort.size), units.cohort.treated, units.estimand)


class CoarsenedExact(Stratified):
    method: Literal["coarsened_exact"]
    cutpoints: dict[Text, tuple[float, ...]] = Field(default_factory=dict)

    matches: ClassVar[bool] = True

    references = (
        "Iacus SM, King G, Porro G (2012). Causal inference without balance checking: coarsened exact matching. "
        "Political Analysis 20:1-24.",
    )

    @property
    def needs_propensity(self) -> bool:
        return False

    def adjust(self, units: Candidates) -> Adjusted:
        treated = units.cohort.treated
        population = units.estimand.members(treated)
        given = {name: np.array(points, float) for name, points in self.cutpoints.items()}
        uncut = {
            name: np.sort(column.values)
            for name, column in units.cohort.covariates.items()
            if isinstance(column, Numeric) and name not in given and not column.two_values
        }

        def attempt(intervals: int) -> Adjusted:
            chosen = {name: _quantile_cuts(ordered, intervals) for name, ordered in uncut.items()}
            notes = [
                f"`{name}` was cut by default at {join(f'{point:.6g}' for point in points)}."
                for name, points in chosen.items()
                if points.size
            ]
            adjusted = _match(units, given | chosen)
            return replace(
                adjusted, notes=(*notes, *shortfalls(np.sign(adjusted.weight[population]), 1, units.estimand))
            )

        # Wide intervals leave confounding within them, so they narrow for as long as most units still match.
        best, intervals = attempt(2), 3
        enough = max(KEPT_SHARE * np.count_nonzero(best.weight[population]), 1)
        while uncut and intervals <= math.isqrt(min(treated.sum(), (~treated).sum())):
            finer = attempt(intervals)
            if np.count_nonzero(finer.weight[population]) < enough:
                break
            best, intervals = finer, intervals + max(intervals // 2, 1)
        return best

    def describe(self, estimand: Estimand) -> str:
        return (
            "Numeric columns were cut into intervals, at the protocol's cutpoints or else at quantiles, and units were "
            "matched exactly on those and on the categorical columns. Groups that lacked an arm were dropped, and in "
            "the others each arm was weighted to the group's share of the population."
        )

    def problems(self, adjustment_set: Mapping[str, str]) -> Iterator[Problem]:
        yield from unknown_columns("cutpoints", self.cutpoints, adjustment_set)
        for name, points in self.cutpoints.items():
            if adjustment_set.get(name) == "categorical":
                message = f"`{name}` is categorical, so it has no cutpoints. Merge its levels with `data.derive`."
                yield Problem(("cutpoints", name), message)
            if any(low >= high for low, high in pairwise(points)):
                yield Problem(("cutpoints", name), f"List the cutpoints of `{name}` in increasing order, each once.")
