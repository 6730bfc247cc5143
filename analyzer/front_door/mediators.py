"""The sealed mediators as columns: which are categories, and which are quantities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analyzer.outcome import Outcome
from analyzer.sample import Sample
from designer.plan import DesignPlan
from prespec_core.arrays import Flags, Floats, spread_sample
from prespec_core.columns import Categorical, Column, Kind, Numeric, patterns
from prespec_core.errors import InputError, Refusal
from prespec_core.wording import count, join

MOST_UNDECLARED_LEVELS = 20
MOST_CELLS = 200


def kind_of(name: str, declared: Kind | None, values: Floats) -> Kind:
    """Few values are categories, which assumes nothing of them. Many whole numbers could be either."""
    if declared:
        return declared
    if all(np.unique(values[rows]).size <= MOST_UNDECLARED_LEVELS for rows in (spread_sample(values.size, 999), ...)):
        return "categorical"
    if (values != np.round(values)).any():
        return "numeric"
    raise InputError(
        f"The mediator `{name}` needs its kind, since its values could be codes or a quantity. Write "
        f"`mediators: {{{name}: numeric}}` or `mediators: {{{name}: categorical}}`."
    )


def rows_by_name(plan: DesignPlan, outcome: Outcome, sealed: Floats) -> dict[str, Floats]:
    return dict(zip(plan.sealed_columns, sealed[len(outcome.columns) :], strict=False))


def without_arm(arm: int) -> str:
    return f"The {'ATC' if arm else 'ATT'} does not need this arm's outcomes."


def _ordinal(place: int) -> str:
    return f"{place}{'th' if place % 100 // 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(place % 10, 'th')}"


def _column(name: str, declared: Kind | None, values: Floats) -> Column:
    if kind_of(name, declared, values) == "numeric":
        return Numeric(values)
    # The vault keeps no level's name, so a level goes by its place in sorted order.
    distinct = np.unique(values)
    levels = tuple(f"{_ordinal(place)} value" for place in range(1, distinct.size + 1))
    return Categorical(np.searchsorted(distinct, values).astype(np.int32), levels)


@dataclass(frozen=True)
class Mediators:
    sample: Sample
    columns: dict[str, Column]

    @classmethod
    def of(cls, sample: Sample) -> "Mediators":
        plan = sample.frozen.brief.plan
        rows = rows_by_name(plan, sample.outcome, sample.layers)
        return cls(sample, {name: _column(name, kind, rows[name]) for name, kind in plan.sealed_columns.items()})

    @property
    def discrete(self) -> dict[str, Categorical]:
        return {name: column for name, column in self.columns.items() if isinstance(column, Categorical)}

    @property
    def quantities(self) -> dict[str, Numeric]:
        return {name: column for name, column in self.columns.items() if isinstance(column, Numeric)}

    @cached_property
    def cells(self) -> Categorical:
        """The combinations of the discrete mediators' levels that occur."""
        discrete, size = self.discrete, self.sample.frozen.size
        codes = next(iter(discrete.values())).codes if len(discrete) == 1 else patterns(discrete, size)
        if (number := int(codes.max()) + 1) > MOST_CELLS:
            raise Refusal(
                f"The mediators' categories form {number:,} cells, and the limit is {MOST_CELLS}. Merge levels, or "
                "declare a quantity numeric."
            )
        example = np.zeros(number, np.intp)
        example[codes] = np.arange(size)
        labels = (
            join(f"`{name}` at its {one.levels[one.codes[unit]]}" for name, one in discrete.items()) for unit in example
        )
        return Categorical(codes, tuple(labels))

    def require_cells(self, fitted: Flags, needed: Flags, arm: int) -> None:
        """Every cell that the `needed` units have must occur among the arm's `fitted` ones."""
        cells = self.cells
        held, wanted = (np.bincount(cells.codes[units], minlength=len(cells.levels)) for units in (fitted, needed))
        if empty := np.flatnonzero((held == 0) & (wanted > 0)).tolist():
            causes = join((f"{cells.levels[cell]} ({count(wanted[cell], 'other unit')})" for cell in empty), "or", 4)
            raise Refusal(
                f"The front-door formula has an empty cell: no unit of the arm "
                f"`{self.sample.frozen.cohort.arm_names[arm]}` has an outcome and {causes}, counting values in sorted "
                f"order. So the data do not say what the mediator would do there. Merge levels, or declare a quantity "
                f"numeric. {without_arm(arm)}"
            )
