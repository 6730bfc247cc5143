"""The mediators in each arm, and what a reader must know of how they were used."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from analyzer.front_door.crossing import arms_in_population, carriers
from analyzer.front_door.findings import FrontDoorFindings, MediatorSpread
from analyzer.front_door.mediators import MOST_UNDECLARED_LEVELS, Mediators
from analyzer.sample import Sample
from prespec_core.arrays import Floats
from prespec_core.columns import Categorical, Column, Numeric
from prespec_core.wording import count

FEWEST_IN_A_CELL = 5
BANDS = 8
WIDE_TAIL = 0.01


def _bands(values: Floats) -> Categorical:
    """Round edges, which are no unit's value, over the middle of the data."""
    low, high = np.quantile(values, [0.02, 0.98])
    rough = (high - low or np.ptp(values) or 1) / BANDS
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= rough * (1 - 1e-9))
    first = math.floor(low / step) + 1
    edges = step * np.arange(first, max(first, math.floor(high / step)) + 1)
    inner = (f"{one:z.10g} to under {other:z.10g}" for one, other in itertools.pairwise(edges))
    labels = (f"under {edges[0]:z.10g}", *inner, f"{edges[-1]:z.10g} or more")
    return Categorical(np.searchsorted(edges, values, "right"), labels)


def _spread(column: Column, sample: Sample) -> MediatorSpread:
    arms = sample.arms & carriers(sample)
    coded = _bands(column.values) if isinstance(column, Numeric) else column
    labels, codes = list(coded.levels), np.minimum(coded.codes, MOST_UNDECLARED_LEVELS - 1)
    if len(labels) > MOST_UNDECLARED_LEVELS:
        labels[MOST_UNDECLARED_LEVELS - 1 :] = ["later values"]
    return MediatorSpread(
        labels=labels,
        counts=[np.bincount(codes[arm], minlength=len(labels)).tolist() for arm in arms],
        means=[column.values[arm].mean() for arm in arms] if isinstance(column, Numeric) else None,
    )


def _notes(mediators: Mediators, saturated: bool) -> Iterator[str]:
    sample = mediators.sample
    for name, column in mediators.columns.items():
        if sample.frozen.brief.plan.sealed_columns[name] is None:
            if isinstance(column, Numeric):
                yield f"`{name}` has no declared kind and many values, not all whole, so it was taken as a quantity."
            elif len(column.levels) > 2:
                yield f"`{name}` has no declared kind and {len(column.levels)} values, so each was taken as a category."
    for arm in arms_in_population(sample):
        fitted, other = sample.observed & sample.arms[arm], carriers(sample) & ~sample.arms[arm]
        label = f"the arm `{sample.frozen.cohort.arm_names[arm]}`"
        for name, column in mediators.quantities.items():
            known, asked = column.values[fitted], column.values[other]
            if (beyond := (asked < known.min()) | (asked > known.max())).mean() > WIDE_TAIL:
                yield (
                    f"For {count(int(beyond.sum()), 'unit')} of the other arm, `{name}` lies beyond its range in "
                    f"{label}, whose outcome model was extrapolated to them."
                )
        if saturated and mediators.discrete:
            sizes = np.bincount(mediators.cells.codes[fitted])
            if thin := np.count_nonzero((sizes > 0) & (sizes < FEWEST_IN_A_CELL)):
                yield (
                    f"In {label}, the mediators have {count(int(thin), 'cell')} of fewer than {FEWEST_IN_A_CELL} "
                    "units, so the interval may be too narrow."
                )


def describe_door(mediators: Mediators, expected: Floats, saturated: bool) -> dict[str, Any]:
    """Further fields of the result."""
    sample = mediators.sample
    means = {
        sample.frozen.cohort.arm_names[arm]: expected[:, carriers(sample) & sample.arms[arm]].mean(axis=1).tolist()
        for arm in arms_in_population(sample)
    }
    spreads = {name: _spread(column, sample) for name, column in mediators.columns.items()}
    return {"front_door": FrontDoorFindings(mediators=spreads, means=means), "notes": [*_notes(mediators, saturated)]}
