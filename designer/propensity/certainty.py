"""Units whose arm is all but certain. A learner's scores are smoothed, so they never show that by being 0 or 1."""

from collections.abc import Iterator

import numpy as np

from designer.cohort import Cohort
from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.columns import Numeric
from prespec_core.cross_fitting import shuffled

CLIFF = 30


def beyond_a_cliff(log_odds: Floats, treated: Flags, seed: int) -> Flags:
    """The units at either end of the scores whose arm is all but certain.

    Strong confounding thins the other arm out gradually. At a cliff it is `CLIFF` times rarer than among as many
    units next in line, and than in the cohort.
    """
    size, order = treated.size, shuffled(treated.size, seed)
    order = order[np.argsort(log_odds[order], kind="stable")]
    certain, lengths = np.zeros(size, bool), np.arange(1, size + 1)
    for units, other_arm in ((order, treated), (order[::-1], ~treated)):
        others = np.cumsum(other_arm[units])
        following = others[np.minimum(2 * lengths, size) - 1] - others
        steepness = following / (others + 1) * (CLIFF * others <= lengths * other_arm.mean())
        if steepness.max() >= CLIFF:
            certain[units[: steepness.argmax() + 1]] = True
    return certain


def one_armed_ranges(cohort: Cohort, sample: Integers) -> Iterator[tuple[str, Flags]]:
    """Each numeric column's widest range that an arm lacks, where the units beside it imply `CLIFF` of that arm."""
    treated = cohort.treated[sample]
    for name, column in cohort.covariates.items():
        if not isinstance(column, Numeric) or column.two_values:
            continue
        values = column.values[sample]
        ordered = np.sort(values)
        for arm in (False, True):
            own, others = np.sort(values[treated == arm]), np.sort(values[treated != arm])
            edges = np.concatenate([[-np.inf], own, [np.inf]])
            inside = np.searchsorted(others, edges[1:]) - np.searchsorted(others, edges[:-1], "right")
            low, high = edges[inside.argmax() :][:2]
            # Tied units count together, or the order of the rows would decide which are beside the range.
            reach = max(int(inside.max()) // 2, 1)
            start, stop = int(np.searchsorted(ordered, low, "right")), int(np.searchsorted(ordered, high))
            beside = (values >= ordered[max(start - reach, 0)]) & (
                values <= ordered[min(stop + reach, values.size) - 1]
            )
            beside &= (values <= low) | (values >= high)
            if beside.any() and inside.max() * np.mean(treated[beside] == arm) >= CLIFF:
                yield name, (column.values > low) & (column.values < high) & (cohort.treated != arm)
