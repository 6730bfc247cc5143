"""Difference in differences: what it assumes, its cohorts, the earlier trends, and the event studies."""

from collections.abc import Iterator
from functools import partial

from analyzer.inference import Estimate, interval
from analyzer.results import Result
from designer.estimand import Estimand
from designer.panel.findings import PanelFindings, Trend
from designer.panel.identification import differenced
from designer.panel.pooling import LeadTest
from prespec_core.wording import count, names
from reports.blocks import Block, Cell, Figure, Paragraph, Section, Table
from reports.figures.trends import Point, differences_plot, means_plot
from reports.numbers import fixed, p_value, significant, with_interval
from studies.protocol.model import Protocol
from studies.protocol.roles import Roles
from studies.record.history import Version

ALARMING_P = 0.05
_UNTREATED = "had they not been treated, the treated units' mean outcome would have changed as the untreated units' did"
_TREATED = "had they been treated, the controls' mean outcome would have changed as the treated units' did"
_PARALLEL = {
    Estimand.ATT: f"Parallel trends: {_UNTREATED}",
    Estimand.ATC: f"Parallel trends under treatment, which the ATC needs: {_TREATED}",
    Estimand.ATE: f"Parallel trends both ways, which the ATE needs: {_UNTREATED}, and, {_TREATED}",
}


def _assumptions(version: Version) -> Iterator[Block]:
    protocol, adjusted = version.protocol, version.recorded.event.identification.adjustment_set
    estimand, alike = protocol.trial.estimand, f", among units alike in {names(adjusted)}" if adjusted else ""
    yield Paragraph(
        f"{_PARALLEL[estimand]}{alike}. No data can show this, and it depends on the scale: trends that are parallel "
        "in an outcome are seldom so in its logarithm."
    )
    if estimand is not Estimand.ATT:
        yield Paragraph(
            "Together with the usual parallel trends, that says the effect is the same in both arms"
            f"{', given the covariates' if adjusted else ''}. Earlier trends say nothing of it."
        )
    yield Paragraph(
        "No anticipation: treatment has no effect before it starts. No spillover: one unit's treatment does not change "
        "another's outcome." + " Overlap: the units compared have counterparts with like covariates." * bool(adjusted)
    )
    if paths := differenced(Roles(protocol).question)[1]:
        yield Paragraph(
            f"No covariate closes {names(map(str, paths))}. What flows along {'those' if paths[1:] else 'that'} must "
            "be the same in every period."
        )
    if protocol.data.period:
        yield Paragraph(
            "A unit's covariates and eligibility are those of the first period, since later values may be effects of "
            "treatment. Treatment stays on once it has started."
        )
    if any(outcome.missing for outcome in protocol.trial.outcomes):
        yield Paragraph("Trends must be parallel among the units whose outcome is known in every period.")


def _cohorts(version: Version, found: PanelFindings, controls: int) -> Iterator[Block]:
    protocol, first, adjusted = version.protocol, found.baseline_periods, found.cohorts[0].largest_score is not None
    if protocol.data.period:
        yield Paragraph(
            f"Of the {len(found.periods)} periods, the outcomes up to {found.periods[first - 1]} are baseline data, "
            f"and those from {found.periods[first]} on were sealed."
        )
    criteria = {criterion.where for criterion in protocol.trial.eligibility}
    if lost := [(one.where, one.excluded) for one in version.exclusions if one.where not in criteria]:
        yield Table("Units left out, since they have no change from an untreated start", ("Needed", "Left out"), lost)
    rows: list[list[Cell]] = [
        [
            f"From {one.period}" if protocol.data.period else "Treated",
            one.units,
            *[fixed(one.largest_score or 0, 3), fixed(one.effective_comparisons or 0, 0)] * adjusted,
        ]
        for one in found.cohorts
    ]
    last = f"Controls, treated from {found.controls_start}" if found.controls_start else "Never treated"
    yield Table(
        "When treatment starts" + ", and how far each cohort overlaps with the controls" * adjusted,
        ["Cohort", "Units", *["Largest propensity score", "Effective comparison units"] * adjusted],
        [*rows, [last, controls, *["", ""] * adjusted]],
    )


def _verdict(test: LeadTest | None, leads: int, when: str) -> Paragraph:
    if test is None:
        return Paragraph(f"The trends {when} could not be tested, for want of units, clusters or variation.")
    which = count(leads, "difference") if test.tested == leads else f"latest {test.tested} of {leads} differences"
    shown = p_value(test.p_value)
    figures = f"(a test of the {which}: p {f'< {shown[1:]}' if shown[0] == '<' else f'= {shown}'})"
    if test.p_value < ALARMING_P:
        return Paragraph(f"The outcomes moved apart {when} {figures}. That speaks against parallel trends.", True)
    return Paragraph(
        f"The data do not show the outcomes moving apart {when} {figures}. That does not prove parallel trends: see "
        "how large a difference the intervals allow."
    )


def _limits(one: Estimate | None) -> tuple[float, float] | None:
    return (one.lower, one.upper) if one else None


def _cells(one: Estimate | None, estimate: float) -> str:
    return (
        "{} ({} to {})".format(*with_interval(one, "difference")) if one else f"{significant(estimate)} (no interval)"
    )


def _trend(trend: Trend, protocol: Protocol) -> Iterator[Block]:
    outcome = protocol.outcome(trend.outcome or None)
    name, across = outcome.label or outcome.column, protocol.data.period or "Earlier measurement"
    if len(trend.periods) == 1:
        yield Paragraph(f"Only one period of {name} precedes all treatment, so no trend can be examined blind.")
        return
    if len(trend.means) == 2:
        draw = partial(means_plot, trend.periods, trend.means, across, f"Mean {name}")
        yield Figure(f"Mean {name} before anyone was treated, without any adjustment.", draw)
    if trend.error:
        yield Paragraph(f"The earlier trends in {name} could not be compared. {trend.error}", True)
        return
    gaps = [
        (period, gap, interval(gap, error, "difference", trend.draws - 1) if error else None)
        for period, gap, error in zip(trend.periods, trend.gaps, trend.errors, strict=False)
    ]
    if gaps:
        caption = f"The treated units' change in {name} less the controls', counted from {trend.periods[-1]}"
        points = [Point(period, gap, _limits(one)) for period, gap, one in gaps]
        draw = partial(differences_plot, [*points, Point(trend.periods[-1], 0)], across, f"Difference in {name}")
        yield Figure(f"{caption}, with 95% intervals. Any covariates are adjusted for.", draw)
        rows = [(period, _cells(one, gap)) for period, gap, one in gaps]
        yield Table(caption, ("Period", "Difference (95% interval)"), rows)
    yield _verdict(trend.test, len(trend.periods) - 1, f"in {name} before anyone was treated")


def panel_sections(version: Version) -> Iterator[Section]:
    if version.protocol.design.strategy != "difference_in_differences":
        return
    yield Section("What difference in differences assumes", list(_assumptions(version)))
    if version.designed and (found := (summary := version.designed.event.summary).panel):
        yield Section("The cohorts", list(_cohorts(version, found, summary.arms[0].kept)))
        yield Section("Earlier trends", [block for one in found.trends for block in _trend(one, version.protocol)])


def _event_study(result: Result, protocol: Protocol) -> Iterator[Block]:
    outcome, effects = protocol.outcome(result.outcome), {int(k): one for k, one in (result.event_time or {}).items()}
    name, points, rows = outcome.label or outcome.column, [Point("-1", 0)], list[list[Cell]]()
    for time, one in sorted(effects.items()):
        estimate = None if one.se is None else Estimate.model_validate(one, from_attributes=True)
        points.append(Point(str(time), one.estimate, _limits(estimate), time >= 0))
        rows.append([str(time), one.units, _cells(estimate, one.estimate)])
    points.sort(key=lambda point: int(point.label))
    across, caption = "Periods since treatment started", f"The difference in {name} by the time since treatment started"
    yield Figure(
        f"{caption}, counted from the period before (-1). Each 95% interval holds for its own period alone.",
        partial(differences_plot, points, across, f"Difference in {name}"),
    )
    yield Table(caption, (across, "Units", "Difference (95% interval)"), rows)
    if len({one.units for time, one in effects.items() if time >= 0}) > 1:
        yield Paragraph("Longer times rest on the earlier cohorts alone, so a slope may also reflect who is in them.")
    if leads := sum(time < 0 for time in effects):
        yield _verdict(result.leads, leads, "before treatment")


def event_study_sections(version: Version) -> Iterator[Section]:
    for name, result in version.analyzed.event.results.items() if version.analyzed else ():
        if len(result.event_time or ()) > 1:
            title = f"The event study of {name}{'' if result.prespecified else ' (post hoc)'}"
            yield Section(title, list(_event_study(result, version.protocol)))
