"""Whether the weighted study stands for the outside sample: its balance, and what it lacks."""

from collections.abc import Iterator

import numpy as np

from designer.cohort import Cohort
from designer.diagnostics.balance import effective_size, measure_balance
from designer.diagnostics.positivity import BEYOND_CHANCE, as_levels
from designer.estimand import Estimand
from designer.gates import DEFAULT_MAX_SMD, Gates, verdict
from designer.population.bridge import Bridge
from designer.population.findings import Lack, Likeness, PopulationFindings
from designer.summary import DesignSummary, GateResult
from prespec_core.arrays import Flags, Floats
from prespec_core.columns import Categorical, Numeric
from prespec_core.wording import count, did_you_mean, join, names

# Shares of the outside sample past the study's range: the first is too much, the second if the model expects none.
WIDE_TAIL, THIN_TAIL = 0.05, 0.005
MOST_LACKS = 40


def _likeness(bridge: Bridge, weight: Floats) -> dict[str, Likeness]:
    """The outside sample is measured as one more arm, the first."""
    cohort = bridge.cohort
    groups = Categorical(np.pad(cohort.arm + 1, (0, bridge.size)), ("outside", *cohort.arm_names))
    weights = np.pad(weight, (0, bridge.size), constant_values=1)
    rows = measure_balance(Cohort(groups, bridge.stacked), weights, bridge.is_outside.astype(float), Estimand.ATC)
    sizes, totals, found = np.bincount(cohort.arm), np.bincount(cohort.arm, weight), {}
    for label, row in rows.items():
        target, *arms = row.means_after
        study = float(np.average(row.means_before[1:], weights=sizes))
        found[label] = Likeness(
            outside=target,
            study=study,
            weighted_arms=arms,
            is_share=row.is_share,
            smd_before=(study - target) / row.spread,
            smd_after=(np.average(arms, weights=totals) - target) / row.spread,
            smd_by_arm=[(mean - target) / row.spread for mean in arms],
        )
    return found


def _ranges_lacked(bridge: Bridge) -> Iterator[tuple[str, Flags, bool]]:
    """Each tail of the outside sample past the study's range, and whether it is more than chance leaves."""
    by_model, unselected = np.log(bridge.chance[bridge.is_outside]), np.log(bridge.is_outside.mean())
    for name, theirs in bridge.columns.items():
        ours = bridge.cohort.covariates[name]
        if isinstance(ours, Numeric) and isinstance(theirs, Numeric):
            low, high = ours.values.min(), ours.values.max()
            for where, units in (
                (f"below {low:.6g}", theirs.values < low),
                (f"above {high:.6g}", theirs.values > high),
            ):
                wide = units.mean() >= WIDE_TAIL and units.sum() * unselected < np.log(BEYOND_CHANCE)
                cut_off = units.mean() >= THIN_TAIL and by_model[units].sum() < np.log(BEYOND_CHANCE)
                yield f"`{name}` {where}", units, bool(wide or cut_off)


def _levels_an_arm_lacks(bridge: Bridge) -> Iterator[tuple[str, Flags, bool]]:
    """Chance may leave a trial's rare level in one arm, which matters once the population makes it common."""
    cohort, arms = bridge.cohort, len(bridge.cohort.arm_names)
    for name, column in bridge.stacked.items():
        if coded := as_levels(column):
            (ours, theirs), levels = np.split(coded.codes.astype(np.intp), [cohort.size]), len(coded.levels)
            held = np.bincount(arms * ours + cohort.arm, minlength=arms * levels).reshape(levels, arms) > 0
            common = np.bincount(theirs, minlength=levels) >= WIDE_TAIL * theirs.size
            for code in np.flatnonzero(common & held.any(axis=1) & ~held.all(axis=1)):
                arm = cohort.arm_names[held[code].argmin()]
                yield f"`{name}={coded.levels[code]}`, in the arm `{arm}`", theirs == code, True


def _lacks(bridge: Bridge) -> tuple[list[Lack], int]:
    """With the number of outside units in those that fail."""
    lacks = [
        Lack(what=f"`{name}={level}`", units=units, fails=True, left_out=True)
        for (name, level), units in bridge.foreign_levels.items()
    ]
    alone = np.zeros(bridge.size, bool)
    for what, units, fails in (*_ranges_lacked(bridge), *_levels_an_arm_lacks(bridge)):
        if units.any():
            lacks.append(Lack(what=what, units=units.sum(), fails=fails))
            alone |= units & fails
    if (separated := bridge.separated[bridge.is_outside] & ~alone).any():
        what = f"some values of {names(bridge.fit.runaway_columns(), most=4)}"
        lacks.append(Lack(what=what, units=separated.sum(), fails=True))
    lacks.sort(key=lambda lack: (not lack.fails, -lack.units))
    return lacks[:MOST_LACKS], bridge.outside.size - bridge.size + int((alone | separated).sum())


def _misspelling(bridge: Bridge) -> str:
    columns = bridge.cohort.covariates
    offers = (
        did_you_mean(level, (one for one in column.levels if one != level))
        for name, level in bridge.foreign_levels
        if isinstance(column := columns[name], Categorical)
    )
    return next(filter(None, offers), "")


def _positivity(within: GateResult, lacks: list[Lack], units: int, bridge: Bridge) -> GateResult:
    """Adds to the study's own verdict the outside units that it does not reach."""
    causes = join((f"{lack.what} ({count(lack.units, 'unit')})" for lack in lacks if lack.fails), most=6)
    finding = f"The outside sample has units of a kind that the study lacks: {causes}.{_misspelling(bridge)}"
    remedy = "Exclude them under `trial.eligibility`, which applies to both samples, or merge levels in both files."
    return GateResult(
        value=(within.value or 0) + units,
        limit=0,
        passed=False,
        finding=" ".join(filter(None, (within.finding, finding))),
        remedy=remedy,
    )


def _balance_verdict(balance: dict[str, Likeness], limit: float) -> GateResult:
    worst = max(balance, key=lambda label: abs(balance[label].smd_after))
    finding = f"The weighted study is VALUE standard deviations from the outside sample in `{worst}`."
    remedy = "Add terms under `design.population.terms`, or narrow `trial.eligibility`."
    return verdict(abs(balance[worst].smd_after), limit, True, finding, remedy)


def examine_population(bridge: Bridge, weight: Floats, gates: Gates, summary: DesignSummary) -> None:
    """Adds the findings and their gates to the summary, and says whom the estimates will describe."""
    outside, balance, (lacks, alone) = bridge.outside, _likeness(bridge, weight), _lacks(bridge)
    eligible = outside.size + outside.incomplete
    summary.outside = PopulationFindings(
        rows=eligible + outside.ineligible,
        ineligible=outside.ineligible,
        incomplete=outside.incomplete,
        used=bridge.size,
        unchecked=list(outside.unchecked),
        balance=balance,
        lacks=lacks,
        ess=effective_size(bridge.odds),
        largest_odds=bridge.odds.max(),
        weightless=bridge.separated[~bridge.is_outside].sum(),
    )
    summary.population = f"the population that the outside sample's {bridge.size:,} eligible units were drawn from"
    if bridge.size < eligible:
        summary.population = (
            f"the population behind {bridge.size:,} of the outside sample's {eligible:,} eligible units"
        )
    summary.population_dropped = 1 - bridge.size / eligible
    if alone:
        positivity = _positivity(summary.gates["positivity"], lacks, alone, bridge)
        summary.gates["positivity"] = gates.with_waiver("positivity", positivity)
    likeness = _balance_verdict(balance, gates.max_population_smd or DEFAULT_MAX_SMD)
    summary.gates["max_population_smd"] = gates.with_waiver("max_population_smd", likeness)
