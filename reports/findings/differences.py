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
from reports.blocks import Background, Block, Cell, Name, Paragraph, Section, Table, split
from reports.effects import difference_in, level_of, results_of
from reports.figures.canvas import tick_label
from reports.figures.sizes import at_both_widths
from reports.figures.trends import Point, differences_plot, means_plot
from reports.numbers import fixed, in_brackets, p_in_words, significant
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
    yield Background(
        f"{_PARALLEL[estimand]}{alike}. No data can show this, and it depends on the scale: trends that are parallel "
        "in an outcome are seldom so in its logarithm."
    )
    if estimand is not Estimand.ATT:
        yield Background(
            "Together with the usual parallel trends, that says the effect is the same in both arms"
            f"{', given the covariates' if adjusted else ''}. Earlier trends say nothing of it."
        )
    yield Background(
        "No anticipation: treatment has no effect before it starts. No spillover: one unit's treatment does not change "
        "another's outcome." + " Overlap: the units compared have counterparts with like covariates." * bool(adjusted)
    )
    if paths := differenced(Roles(protocol).question)[1]:
        yield Background(
            f"No covariate closes {names(map(str, paths))}. What flows along {'those' if paths[1:] else 'that'} must "
            "be the same in every period."
        )
    if protocol.data.period:
        yield Background(
            "A unit's covariates and eligibility are those of the first period, since later values may be effects of "
            "treatment. Treatment stays on once it has started."
        )
    if any(outcome.missing for outcome in protocol.trial.outcomes):
        yield Background("Trends must be parallel among the units whose outcome is known in every period.")


def _cohorts(version: Version, found: PanelFindings, controls: int) -> Iterator[Block]:
    protocol, first, adjusted = version.protocol, found.baseline_periods, found.cohorts[0].largest_score is not None
    if protocol.data.period:
        yield Paragraph(
            f"Of the {len(found.periods)} periods, the outcomes up to {found.periods[first - 1]} are baseline data, "
            f"and those from {found.periods[first]} on were sealed."
        )
    criteria = {criterion.where for criterion in protocol.trial.eligibility}
    if lost := [(one.where, one.excluded) for one in version.exclusions if one.where not in criteria]:
        yield Table("Units left out. They have no change from an untreated start.", ("Needed", "Left out"), lost)
    rows = list[list[Cell]]()
    for one in found.cohorts:
        overlap: list[Cell] = [fixed(one.largest_score or 0, 2), round(one.effective_comparisons or 0)]
        rows.append([f"From {one.period}" if protocol.data.period else "Treated", one.units, *overlap * adjusted])
    last = f"Controls, treated from {found.controls_start}" if found.controls_start else "Never treated"
    yield Table(
        "When treatment starts." + " The last columns say how far each cohort overlaps with the controls." * adjusted,
        ["Cohort", "Units", *["Largest propensity score", "Effective comparison units"] * adjusted],
        [*rows, [last, controls, *["", ""] * adjusted]],
    )


def _verdict(test: LeadTest | None, leads: int, when: str) -> Paragraph:
    if test is None:
        return Paragraph(f"The trends {when} could not be tested, for want of units, clusters or variation.")
    which = count(leads, "difference") if test.tested == leads else f"latest {test.tested} of {leads} differences"
    figures = f"(a test of the {which}: p {p_in_words(test.p_value)})"
    if test.p_value < ALARMING_P:
        return Paragraph(f"The outcomes moved apart {when} {figures}. That speaks against parallel trends.", True)
    return Paragraph(
        f"The data do not show the outcomes moving apart {when} {figures}. That does not prove parallel trends: see "
        "how large a difference the intervals allow."
    )


def _point(label: str, value: float, one: Estimate | None, factor: int, is_treated: bool = False) -> Point:
    return Point(label, factor * value, (factor * one.lower, factor * one.upper) if one else None, is_treated)


def _cells(one: Estimate | None, estimate: float, factor: int) -> str:
    return in_brackets(one, factor) if one else f"{significant(factor * estimate)} (no interval)"


def _trend(trend: Trend, protocol: Protocol, sizes: list[int]) -> Iterator[Block]:
    outcome = protocol.outcome(trend.outcome or None)
    name, across = outcome.label or outcome.column, protocol.data.period or "Earlier measurement"
    if len(trend.periods) == 1:
        yield Paragraph(f"Only one period of {name} precedes all treatment, so no trend can be examined blind.")
        return
    (level, factor), counts = level_of(outcome), list[float](sizes)
    if len(trend.means) == 2:
        means = [trend.means["control"], trend.means["treated"]]
        if outcome.type == "binary":
            counts += (
                units for own, size in zip(means, sizes, strict=True) for one in own for units in split(one, size)
            )
        draw = partial(means_plot, trend.periods, [[factor * one for one in own] for own in means], across, level)
        yield at_both_widths(
            f"Earlier means of {name}. They are from before anyone was treated, and unadjusted.", draw, counts
        )
    if trend.error:
        yield Paragraph(f"The earlier trends in {name} could not be compared. {trend.error}", True)
        return
    gaps = [
        (period, gap, interval(gap, error, "difference", trend.draws - 1) if error else None)
        for period, gap, error in zip(trend.periods, trend.gaps, trend.errors, strict=False)
    ]
    if gaps:
        caption = (
            f"Earlier differences in {name}. Each is the treated units' change less the controls', counted from "
            f"{trend.periods[-1]}, with its 95% confidence interval. Any covariates are adjusted for."
        )
        points = [*(_point(period, gap, one, factor) for period, gap, one in gaps), Point(trend.periods[-1], 0)]
        yield at_both_widths(caption, partial(differences_plot, points, across, difference_in(outcome)), counts)
        rows = [(Name(period), _cells(one, gap, factor)) for period, gap, one in gaps]
        headings = ("Period", f"{difference_in(outcome)} (95% CI)")
        yield Table(f"Earlier differences in {name}, in numbers.", headings, rows, supplementary=True, rests_on=counts)
    yield _verdict(trend.test, len(trend.periods) - 1, f"in {name} before anyone was treated")


def design_sections(version: Version) -> Iterator[Section]:
    yield Section("What difference in differences assumes", list(_assumptions(version)))
    if version.designed and (found := (summary := version.designed.event.summary).panel):
        yield Section("The cohorts", list(_cohorts(version, found, summary.arms[0].kept)))
        sizes = [arm.kept for arm in summary.arms]
        yield Section(
            "Earlier trends", [block for one in found.trends for block in _trend(one, version.protocol, sizes)]
        )


def _event_study(name: str, result: Result, protocol: Protocol) -> Iterator[Block]:
    outcome, effects = protocol.outcome(result.outcome), {int(k): one for k, one in (result.event_time or {}).items()}
    points, rows, factor = {-1: Point(tick_label(-1), 0)}, list[list[Cell]](), level_of(outcome)[1]
    for time, one in sorted(effects.items()):
        estimate = None if one.se is None else Estimate.model_validate(one, from_attributes=True)
        points[time] = _point(tick_label(time), one.estimate, estimate, factor, time >= 0)
        rows.append([tick_label(time), one.units, _cells(estimate, one.estimate, factor)])
    across, up = "Periods since treatment started", difference_in(outcome)
    yield at_both_widths(
        f"The event study of `{name}`. Differences are counted from the last period before treatment. Each 95% "
        "confidence interval holds for its own period alone.",
        partial(differences_plot, [points[time] for time in sorted(points)], across, up),
        [one.units for one in effects.values()],
    )
    headings = (across, "Units", f"{up} (95% CI)")
    yield Table(f"The event study of `{name}`, in numbers.", headings, rows, supplementary=True)
    if len({one.units for time, one in effects.items() if time >= 0}) > 1:
        yield Background("Longer times rest on the earlier cohorts alone, so a slope may also reflect who is in them.")
    if leads := sum(time < 0 for time in effects):
        yield _verdict(result.leads, leads, "before treatment")


def result_sections(version: Version) -> Iterator[Section]:
    for name, result in results_of(version).items():
        if len(result.event_time or ()) > 1:
            yield Section(f"The event study of {name}", list(_event_study(name, result, version.protocol)), [name])
