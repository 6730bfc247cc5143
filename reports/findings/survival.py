"""A time to an event: its curves, its follow-up, and its answer in words."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from analyzer.outcome import Outcome
from analyzer.results import Result
from analyzer.survival.curves import Curves
from reports.blocks import Block, Cell, Name, Paragraph, Section, Table
from reports.effects import results_of
from reports.figures.risk_curves import risk_curves
from reports.figures.sizes import at_both_widths
from reports.numbers import p_in_words, significant
from reports.sentences import arm_names, arm_order
from reports.survival_sentences import event_name
from studies.record.history import Version


def _follow_up(curves: Curves, arms: Sequence[str], outcome: Outcome) -> Table:
    unit, order = f", {outcome.unit}" if outcome.unit else "", arm_order(len(arms))
    own = [curves.arms[arm] for arm in order]
    medians = [one.median_follow_up for one in own]
    rows: list[list[Cell]] = [
        ["Ended in the event", *(one.events for one in own)],
        ["Ended with no event (censored)", *(one.censored for one in own)],
        [f"Total time at risk{unit}", *(significant(one.total_time) for one in own)],
        [f"Median follow-up{unit}", *("not reached" if one is None else significant(one) for one in medians)],
    ]
    if outcome.competing:
        rows.insert(1, ["Ended in a competing event", *(one.competing for one in own)])
    caption = (
        "Follow-up, and why it ended. It is counted without weights. The median is by the reverse Kaplan-Meier method."
    )
    return Table(caption, ["Follow-up", *(Name(arms[arm]) for arm in order)], rows)


def _proportionality(name: str, found: float | None) -> Paragraph:
    if found is None:
        return Paragraph(
            f"`{name}`: the events or the clusters are too few to check that the hazards are proportional."
        )
    if found < 0.05:
        return Paragraph(
            f"`{name}`: the hazard ratio changes over time (p {p_in_words(found)}), so the estimate is an average that "
            "depends on the length of follow-up. The curves say more.",
            alarm=True,
        )
    return Paragraph(f"`{name}`: the hazard ratio shows no clear trend over time (p {p_in_words(found)}).")


def _blocks(curves: Curves, results: Mapping[str, Result], arms: Sequence[str], outcome: Outcome) -> Iterator[Block]:
    time = f"Time, {outcome.unit}" if outcome.unit else "Time"
    if len(curves.times) > 1:
        horizons = sorted({one.horizon for one in results.values() if one.horizon and one.horizon <= curves.times[-1]})
        yield at_both_widths(
            f"The cumulative risk of {event_name(outcome)}. The curves are under the design's weights"
            f"{', and allow for competing events' * bool(outcome.competing)}; bands are pointwise 95% confidence "
            "intervals. They join their values at round times, and stop when few are left at risk."
            f"{' A dashed upright line marks each horizon.' * bool(horizons[1:])}",
            partial(risk_curves, curves, arms, time, horizons),
            rests_on=None,
        )
    yield Table(
        "Units still at risk. They are counted without weights.",
        [time, *(f"{tick:,.10g}" for tick in curves.ticks)],
        [[Name(arms[arm]), *curves.arms[arm].at_risk] for arm in arm_order(len(arms))],
    )
    yield _follow_up(curves, arms, outcome)
    for name, result in results.items():
        if result.proportionality:
            yield _proportionality(name, result.proportionality.p_value)


def result_sections(version: Version) -> Iterator[Section]:
    """One for each outcome, since its analyses share their curves."""
    protocol, results = version.protocol, results_of(version)
    for outcome in protocol.trial.outcomes:
        own = {name: one for name, one in results.items() if one.outcome == outcome.column and one.curves}
        if curves := next((one.curves for one in own.values()), None):
            blocks = list(_blocks(curves, own, arm_names(protocol), outcome))
            yield Section(f"Time to {event_name(outcome)}", blocks, list(own))
