"""A time to an event: its curves, its follow-up, and its answer in words."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from analyzer.outcome import Outcome
from analyzer.results import Result
from analyzer.survival.curves import Curves
from reports.blocks import Block, Cell, Figure, Paragraph, Section, Table
from reports.figures.risk_curves import risk_curves
from reports.numbers import p_value, significant
from reports.sentences import arm_names
from reports.survival_sentences import event_name
from studies.record.history import Version


def _follow_up(curves: Curves, arms: Sequence[str], outcome: Outcome) -> Table:
    unit, own = f", {outcome.unit}" if outcome.unit else "", curves.arms
    medians = [one.median_follow_up for one in own]
    rows: list[list[Cell]] = [
        ["Ended in the event", *(one.events for one in own)],
        ["Ended with no event (censored)", *(one.censored for one in own)],
        [f"Total time at risk{unit}", *(significant(one.total_time) for one in own)],
        [f"Median follow-up{unit}", *("not reached" if one is None else significant(one) for one in medians)],
    ]
    if outcome.competing:
        rows.insert(1, ["Ended in a competing event", *(one.competing for one in own)])
    caption = "Follow-up and why it ended, without weights. The median is by the reverse Kaplan-Meier method."
    return Table(caption, ["Follow-up", *arms], rows)


def _proportionality(name: str, found: float | None) -> Paragraph:
    if found is None:
        return Paragraph(f"{name}: the events or the clusters are too few to check that the hazards are proportional.")
    if found < 0.05:
        return Paragraph(
            f"{name}: the hazard ratio changes over time (p {p_value(found)}), so the estimate is an average that "
            "depends on the length of follow-up. The curves say more.",
            alarm=True,
        )
    return Paragraph(f"{name}: the hazard ratio shows no clear trend over time (p {p_value(found)}).")


def _blocks(curves: Curves, results: Mapping[str, Result], arms: Sequence[str], outcome: Outcome) -> Iterator[Block]:
    time = f"Time, {outcome.unit}" if outcome.unit else "Time"
    if len(curves.times) > 1:
        horizons = sorted({one.horizon for one in results.values() if one.horizon and one.horizon <= curves.times[-1]})
        yield Figure(
            f"The cumulative risk of {event_name(outcome)} under the design's weights"
            f"{', allowing for competing events' * bool(outcome.competing)}, with pointwise 95% intervals. The curves "
            f"join their values at round times, and stop when few are left at risk."
            f"{' A dotted line marks a horizon.' * bool(horizons)}",
            partial(risk_curves, curves, arms, time, horizons),
        )
    yield Table(
        "Units still at risk, without weights.",
        [time, *(f"{tick:,.10g}" for tick in curves.ticks)],
        [[name, *one.at_risk] for name, one in zip(arms, curves.arms, strict=True)],
    )
    yield _follow_up(curves, arms, outcome)
    for name, result in results.items():
        if result.proportionality:
            yield _proportionality(name + " (post hoc)" * (not result.prespecified), result.proportionality.p_value)


def survival_sections(version: Version) -> Iterator[Section]:
    """One for each outcome, since its analyses share their curves."""
    protocol, results = version.protocol, version.analyzed.event.results if version.analyzed else {}
    for outcome in protocol.trial.outcomes:
        own = {name: one for name, one in results.items() if one.outcome == outcome.column and one.curves}
        if curves := next((one.curves for one in own.values()), None):
            post_hoc = "" if any(one.prespecified for one in own.values()) else " (post hoc)"
            blocks = list(_blocks(curves, own, arm_names(protocol), outcome))
            yield Section(f"Time to {event_name(outcome)}{post_hoc}", blocks)
