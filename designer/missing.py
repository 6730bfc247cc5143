"""Covariates with gaps: refused, excluded or marked, and always counted."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from designer.cohort import Cohort
from designer.population.bridge import Bridge
from prespec_core.arrays import Flags, Integers
from prespec_core.columns import Categorical, Column, Numeric, rows_where
from prespec_core.errors import InputError
from prespec_core.terms import Terms, main_effects, merged, variables_in
from prespec_core.wording import count, join

MissingRule = Literal["exclude", "indicator"]
MISSING_LEVEL = "(missing)"


@dataclass(frozen=True)
class Completed:
    cohort: Cohort
    included: Flags  # among the eligible units
    eligible_arms: Integers
    gaps: dict[str, int] = field(default_factory=dict)
    indicators: dict[str, str] = field(default_factory=dict)  # covariate -> the column that marks its gaps
    _bridges: dict[Terms, Bridge] = field(default_factory=dict, init=False)

    def bridge(self, terms: Terms) -> Bridge | None:
        """To the outside sample, given the propensity terms. A design and its analyses share the one fit."""
        if self.cohort.outside and terms not in self._bridges:
            self._bridges.clear()
            self._bridges[terms] = Bridge(self.cohort, self.cohort.outside, terms)
        return self._bridges.get(terms)

    def with_indicators(self, terms: Terms) -> Terms:
        used = variables_in(terms)
        return merged(terms, main_effects(self.indicators[name] for name in self.indicators if name in used))


def complete(cohort: Cohort, rule: MissingRule | None) -> Completed:
    needed = {**cohort.covariates, **cohort.auxiliary}
    gaps = {name: lacking for name, column in needed.items() if (lacking := column.missing()).any()}
    counts = {name: int(lacking.sum()) for name, lacking in gaps.items()}
    everyone = np.ones(cohort.size, bool)
    if not gaps:
        return Completed(cohort, everyone, cohort.arm)
    if empty := [name for name in gaps if counts[name] == cohort.size]:
        raise InputError(f"`{empty[0]}` is missing for every eligible unit. Remove it from `covariates`.")
    never_filled = {*cohort.auxiliary, *(cohort.outside.columns if cohort.outside else ())}
    if rule != "exclude" and (own := [name for name in gaps if name in never_filled]):
        raise InputError(
            f"`{own[0]}`, which the strategy rests on, is missing for {count(counts[own[0]], 'unit')}. Set "
            "`design.missing: exclude` to drop and count those units, or complete the data."
        )
    if rule is None:
        where = join(f"`{name}` ({count(number, 'unit')})" for name, number in counts.items())
        raise InputError(
            f"Covariate values are missing in {where}. Set `design.missing` to `exclude` (drop and count those "
            "units) or `indicator` (the median and an indicator, or a level of its own), or complete the data."
        )
    if rule == "exclude":
        included = ~np.logical_or.reduce(list(gaps.values()))
        return Completed(cohort.take(rows_where(included)), included, cohort.arm, counts)

    columns: dict[str, Column] = dict(cohort.covariates)
    indicators = {}
    for name, lacking in gaps.items():
        column = columns[name]
        if isinstance(column, Categorical):
            codes = np.where(lacking, len(column.levels), column.codes.astype(np.int32))
            columns[name] = Categorical(codes, (*column.levels, _unused(MISSING_LEVEL, column.levels)))
        else:
            columns[name] = Numeric(np.where(lacking, np.median(column.values[~lacking]), column.values))
            indicators[name] = _unused(f"{name} {MISSING_LEVEL}", tuple(columns))
            columns[indicators[name]] = Numeric(lacking.view(np.int8))
    return Completed(replace(cohort, covariates=columns), everyone, cohort.arm, counts, indicators)


def _unused(name: str, taken: tuple[str, ...]) -> str:
    while name in taken:
        name += "'"
    return name
