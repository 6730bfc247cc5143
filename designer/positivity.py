"""Who, in the estimand's population, could not have been in the other arm."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from designer.cohort import Cohort
from designer.estimand import Estimand
from designer.propensity import Scores
from prespec_core.arrays import Flags, spread_sample
from prespec_core.columns import Categorical, Column
from prespec_core.wording import count, names

# Under randomization a rare level may fall in one arm by chance; below this chance it has not.
BEYOND_CHANCE = 1e-6


@dataclass(frozen=True)
class Violations:
    units: int
    causes: list[str]


def _as_levels(column: Column) -> Categorical | None:
    if isinstance(column, Categorical):
        return column
    if not column.two_values:
        return None
    codes = (column.values == column.two_values[1]).view(np.int8)
    return Categorical(codes, tuple(f"{value:g}" for value in column.two_values))


def _in_both_arms(column: Categorical, treated: Flags, rows: slice) -> Flags:
    cell = 2 * column.codes[rows].astype(np.intp) + treated[rows]
    found: Flags = np.bincount(cell, minlength=2 * len(column.levels)).reshape(-1, 2).min(axis=1) > 0
    return found


def _one_armed(cohort: Cohort) -> Iterator[tuple[str, Flags]]:
    """Each level that only one arm has, and each numeric column on which the arms do not meet."""
    treated = cohort.treated
    glance = spread_sample(cohort.size, 20_000)  # what a sample shows in both arms needs no full pass
    for name, column in cohort.covariates.items():
        if levels := _as_levels(column):
            if not _in_both_arms(levels, treated, glance).all():
                for code in np.flatnonzero(~_in_both_arms(levels, treated, slice(None))):
                    yield f"`{name}={levels.levels[code]}`", levels.codes == code
        elif not isinstance(column, Categorical) and all(
            _apart(column.values[rows], treated[rows]) for rows in (glance, slice(None))
        ):
            yield f"a range of `{name}`", np.ones(cohort.size, bool)


def _apart(values: np.ndarray, treated: Flags) -> bool:
    one, other = values[treated], values[~treated]
    return not (one.size and other.size) or bool(one.min() > other.max() or other.min() > one.max())


def find_violations(
    cohort: Cohort, kept: Flags, scores: Scores | None, estimand: Estimand, randomized: bool
) -> Violations:
    """Judged over the adjustment set, whatever the model's terms are, among the units left after trimming."""
    population = kept & estimand.members(cohort.treated)
    if scores and estimand is Estimand.ATO:
        population &= ~scores.separated  # overlap weights leave them out of the population
    alone, causes = np.zeros(cohort.size, bool), []
    for what, units in _one_armed(cohort):
        if not (affected := units & population).any():
            continue
        if randomized:
            share = cohort.treated.mean()
            if np.log(np.where(cohort.treated[units], share, 1 - share)).sum() > np.log(BEYOND_CHANCE):
                continue
        arm = "treated" if cohort.treated[affected][0] else "controls"
        causes.append(f"only the {arm} have {what} ({count(int(affected.sum()), 'unit')})")
        alone |= affected
    if scores and not randomized and (predicted := scores.separated & population & ~alone).any():
        causes.append(f"the arm of {count(int(predicted.sum()), 'unit')} follows from {names(scores.separating)}")
        alone |= predicted
    return Violations(int(alone.sum()), causes)
