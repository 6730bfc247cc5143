"""What can be seen of a panel blind: its cohorts, their overlap with the controls, and the earlier trends."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from designer.cohort import Cohort
from designer.diagnostics.balance import effective_size
from designer.diagnostics.overlap import FEWEST_DESCRIBED
from designer.diagnostics.positivity import Violations, find_violations
from designer.estimand import Estimand
from designer.panel.comparison import Adjusters, Comparison
from designer.panel.layout import Panel
from designer.panel.pooling import Draws, LeadTest, Pool, comparisons, judge_leads
from designer.propensity.base import Scores
from prespec_core.arrays import guarded_arithmetic
from prespec_core.errors import Refusal
from prespec_core.sandwich import spread_of
from prespec_core.terms import main_effects


class Adoption(BaseModel):
    """The units that start treatment in one period. With covariates, how well the other group stands in for them."""

    period: str
    units: int
    largest_score: float | None = None
    effective_comparisons: float | None = None


class Trend(BaseModel):
    """An outcome before anyone was treated. A gap is the arms' difference, less that in the last of these periods."""

    outcome: str
    periods: list[str]
    means: dict[str, list[float]]  # by arm, unless it is so small that they would be some unit's own data
    gaps: list[float] = []
    errors: list[float] = []
    draws: int  # the clusters, or else the units, of the smaller arm
    test: LeadTest | None = None
    error: str | None = None


class PanelFindings(BaseModel):
    periods: list[str]
    baseline_periods: int
    controls_start: str | None = None  # where no unit stays untreated
    cohorts: list[Adoption]
    trends: list[Trend]


Signed = Sequence[tuple[int, Comparison]]


def _overlap(cohort: Cohort, comparison: Comparison, alone: Violations) -> None:
    """Adds the focal units that have no counterpart."""
    fit, part = comparison.propensity, cohort.take(comparison.rows)
    separated = fit.separated()
    scores = Scores(fit.matrix.combine(fit.coefficients), separated, fit.runaway_columns() if separated.any() else [])
    estimand = Estimand.ATT if part.treated[comparison.focal.argmax()] else Estimand.ATC
    found = find_violations(part, np.ones(part.size, bool), scores, estimand, False, (comparison.name,) * 2)
    alone.alone[comparison.rows] |= found.alone
    alone.causes.extend(found.causes)


def _adoption(period: str, units: int, own: Signed, adjusted: bool) -> Adoption:
    adoption = Adoption(period=period, units=units)
    if adjusted:
        adoption.largest_score = max(float(one.chance.max()) for _, one in own)
        adoption.effective_comparisons = min(effective_size(one.shares[1]) for _, one in own)
    return adoption


def _trend(outcome: str, panel: Panel, cohort: Cohort, signed: Signed) -> Trend:
    arms = {"control": ~cohort.treated, "treated": cohort.treated}
    trend = Trend(
        outcome=outcome,
        periods=list(panel.periods[: len(panel.earlier)]),
        means={
            name: (panel.earlier @ arm / arm.sum()).tolist()
            for name, arm in arms.items()
            if arm.sum() >= FEWEST_DESCRIBED
        },
        draws=Draws(cohort.clusters)(*arms.values()),
    )
    changes = panel.earlier[:-1] - panel.earlier[-1]
    if not len(changes) or trend.draws < 2:
        return trend
    pool, rows = Pool(len(changes), np.ones(cohort.size)), range(len(changes))
    try:
        with guarded_arithmetic():
            for sign, comparison in signed:
                pool.add(sign, comparison, changes[:, comparison.rows], rows)
            gaps, influence = pool.each(rows)
            trend.test = judge_leads(gaps[::-1], influence[::-1], [trend.draws] * gaps.size, cohort.clusters)
            trend.gaps, trend.errors = gaps.tolist(), np.sqrt(np.diag(spread_of(influence, cohort.clusters))).tolist()
    except Refusal as refusal:
        trend.error = str(refusal)
    return trend


def examine_panels(cohort: Cohort, panels: Mapping[str, Panel], estimand: Estimand) -> tuple[PanelFindings, Violations]:
    """Each cohort is set against the controls, who are all that is left to compare it with in the last period."""
    panel, alone = next(iter(panels.values())), Violations(np.zeros(cohort.size, bool), [])
    adjusters = Adjusters(main_effects(cohort.covariates), cohort.covariates, np.ones(cohort.size))
    by_start = {start: list(comparisons(panel, start, panel.end - 1, estimand, adjusters)) for start in panel.cohorts}
    signed, sizes = [one for own in by_start.values() for one in own], np.bincount(panel.start)
    for _, comparison in signed if adjusters.terms else ():
        _overlap(cohort, comparison, alone)
    findings = PanelFindings(
        periods=list(panel.periods),
        baseline_periods=len(panel.earlier),
        controls_start=None if panel.has_never_treated else panel.periods[panel.end],
        cohorts=[
            _adoption(panel.periods[start], sizes[start], own, bool(adjusters.terms)) for start, own in by_start.items()
        ],
        trends=[_trend(outcome, one, cohort, signed) for outcome, one in panels.items()],
    )
    return findings, alone
