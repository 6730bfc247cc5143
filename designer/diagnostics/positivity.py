"""Who, in the estimand's population, could not have been in the other arm."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from designer.cohort import Cohort
from designer.estimand import Estimand
from designer.propensity.base import Scores
from prespec_core.arrays import Flags, Floats, spread_sample
from prespec_core.columns import Categorical, Column, Numeric
from prespec_core.wording import count, names

# Under randomization a rare level may fall in one arm by chance; below this chance it has not.
BEYOND_CHANCE = 1e-6
# Tails and pairs of levels are many, so one of them must be far less likely under the propensity model.
BEYOND_THE_MODEL = 1e-15
GLANCE, FEWEST_IN_A_GAP, MOST_LEVELS_PAIRED = 20_000, 20, 400


@dataclass(frozen=True)
class Violations:
    alone: Flags
    causes: list[str]

    @property
    def units(self) -> int:
        return int(self.alone.sum())


def as_levels(column: Column) -> Categorical | None:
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
    glance = spread_sample(cohort.size, GLANCE)  # what a sample shows in both arms needs no full pass
    for name, column in cohort.covariates.items():
        if levels := as_levels(column):
            if not _in_both_arms(levels, treated, glance).all():
                for code in np.flatnonzero(~_in_both_arms(levels, treated, slice(None))):
                    yield f"`{name}={levels.levels[code]}`", levels.codes == code
        elif not isinstance(column, Categorical) and all(
            _apart(column.values[rows], treated[rows]) for rows in (glance, slice(None))
        ):
            yield f"a range of `{name}`", np.ones(cohort.size, bool)


def _gaps_in_overlap(cohort: Cohort) -> Iterator[tuple[str, Flags]]:
    """Tails of a numeric column, and pairs of levels, that only one arm has. Small ones arise by chance."""
    treated, glance = cohort.treated, spread_sample(cohort.size, GLANCE)
    levels: list[tuple[str, Categorical, int]] = []
    for name, column in cohort.covariates.items():
        if coded := as_levels(column):
            common = np.flatnonzero(np.bincount(coded.codes[glance]) >= FEWEST_IN_A_GAP)
            levels += [(f"`{name}={coded.levels[code]}`", coded, code) for code in common.tolist()]
        elif not isinstance(column, Categorical):
            for word, sign in (("above", 1.0), ("below", -1.0)):
                if _tail(sign * column.values[glance], treated[glance])[1].sum() >= FEWEST_IN_A_GAP:
                    edge, units = _tail(sign * column.values, treated)
                    yield f"`{name}` {word} {sign * edge:.6g}", units
    if not (levels := levels[:MOST_LEVELS_PAIRED]):
        return
    has = np.array([coded.codes[glance] == code for _, coded, code in levels], np.float32)
    control, case = (part @ part.T for part in (has[:, ~treated[glance]], has[:, treated[glance]]))
    for pair in np.argwhere(np.triu((control * case == 0) & (control + case >= FEWEST_IN_A_GAP), 1)):
        (first, one, code), (second, other, other_code) = (levels[index] for index in pair)
        units = (one.codes == code) & (other.codes == other_code)
        if np.unique(treated[units]).size == 1:
            yield f"{first} with {second}", units


def _tail(values: np.ndarray, treated: Flags) -> tuple[float, Flags]:
    """The lower of the arms' maxima, and the units past it."""
    edge = min(values[arm].max(initial=-np.inf) for arm in (treated, ~treated))
    return edge, values > edge


def _apart(values: np.ndarray, treated: Flags) -> bool:
    one, other = values[treated], values[~treated]
    return not (one.size and other.size) or bool(one.min() > other.max() or other.min() > one.max())


def _log_chance(cohort: Cohort, units: Flags, chances: Floats) -> float:
    """A cluster counts as one draw, since its units may have been assigned together."""
    if cohort.clusters is None:
        return float(np.log(chances).sum())
    clusters = cohort.clusters[units]
    return float((np.log(chances) / np.bincount(clusters)[clusters]).sum())


def find_violations(
    cohort: Cohort,
    kept: Flags,
    scores: Scores | None,
    estimand: Estimand,
    randomized: bool,
    arms: tuple[str, str] = ("the controls", "the treated"),
) -> Violations:
    """Judged over the adjustment set, whatever the model's terms are, among the units left after trimming."""
    population = kept & estimand.members(cohort.treated)
    if scores and estimand is Estimand.ATO:
        population &= ~scores.separated  # overlap weights leave them out of the population
    alone, causes = np.zeros(cohort.size, bool), []

    def note(what: str, units: Flags, chance: Floats | None = None, threshold: float = 1) -> None:
        """Where `chance` is given, the units count only if it makes their all being in one arm unlikely."""
        if not (affected := units & population & ~alone).any():
            return
        treated = cohort.treated[affected][0]
        if chance is None or _log_chance(cohort, units, chance[units] if treated else 1 - chance[units]) < np.log(
            threshold
        ):
            causes.append(f"only {arms[int(treated)]} have {what} ({count(int(affected.sum()), 'unit')})")
            alone[affected] = True

    assigned = cohort.known_propensity
    if assigned is None and randomized:
        assigned = np.full(cohort.size, cohort.treated.mean())
    for what, units in _one_armed(cohort):
        note(what, units, assigned, BEYOND_CHANCE)
    if scores and not randomized and (predicted := scores.separated & population & ~alone).any():
        causes.append(f"the arm of {count(int(predicted.sum()), 'unit')} follows from {names(scores.separating)}")
        alone |= predicted
    if scores and not randomized:
        for what, units in _gaps_in_overlap(cohort):
            note(what, units, scores.propensity, BEYOND_THE_MODEL)
    return Violations(alone, causes)


def find_level_violations(cohort: Cohort, scores: list[Scores] | None, randomized: bool) -> Violations:
    """Sets each level of the treatment against all the others."""
    everyone, found = np.ones(cohort.size, bool), []
    for code, level in enumerate(cohort.arm_names):
        split, arms = (
            replace(Cohort.of_two_arms(cohort.arm == code, cohort.covariates), clusters=cohort.clusters),
            (f"arms other than `{level}`", f"units in `{level}`"),
        )
        found.append(find_violations(split, everyone, scores[code] if scores else None, Estimand.ATE, randomized, arms))
    causes = dict.fromkeys(cause for one in found for cause in one.causes)
    return Violations(np.logical_or.reduce([one.alone for one in found]), list(causes))


def find_dose_violations(cohort: Cohort) -> Violations:
    """Levels in which the dose never varies, though chance would have made it."""
    assert isinstance(cohort.treatment, Numeric)
    dose, alone, causes = cohort.treatment.values.astype(float), np.zeros(cohort.size, bool), []
    for name, column in cohort.covariates.items():
        if coded := as_levels(column):
            any_dose = np.zeros(len(coded.levels))
            any_dose[coded.codes] = dose
            others, sizes = (
                np.bincount(coded.codes, each, any_dose.size) for each in (dose != any_dose[coded.codes], None)
            )
            for code in np.flatnonzero((others == 0) & (sizes > 1)):
                if (sizes[code] - 1) * np.log(np.mean(dose == any_dose[code])) < np.log(BEYOND_CHANCE):
                    causes.append(
                        f"all with `{name}={coded.levels[code]}` had the same dose ({count(sizes[code], 'unit')})"
                    )
                    alone |= coded.codes == code
    return Violations(alone, causes)
