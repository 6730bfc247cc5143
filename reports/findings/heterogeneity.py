"""How a learner's conditional effects vary, and whether held-out outcomes bear that out."""

from collections.abc import Iterator
from functools import partial

from analyzer.heterogeneity import Heterogeneity
from analyzer.outcome import Outcome
from reports.blocks import Block, Paragraph, Section, Table
from reports.effects import results_of
from reports.figures.effect_groups import QUARTERS, effect_groups
from reports.figures.sizes import at_both_widths
from reports.numbers import in_brackets, p_in_words, significant, with_interval
from studies.record.history import Version


def _verdict(found: Heterogeneity) -> Paragraph:
    if found.slope is None:
        return Paragraph(f"Whether the variation is real could not be checked. {found.reason}")
    slope, lower, upper = with_interval(found.slope, "difference")
    evidence = (
        f"In held-out units, the effect rose by {slope} (95% CI {lower} to {upper}; p "
        f"{p_in_words(found.slope.p_value)}) for each unit of predicted effect, where noise would give 0 and a "
        "calibrated learner 1."
    )
    if found.slope.lower <= 0:
        return Paragraph(
            f"The check does not confirm this variation, so do not choose treatments by it. {evidence} The effect may "
            "still vary in ways that these data cannot show.",
            alarm=True,
        )
    overstated = " The learner overstates how much they vary." if found.slope.upper < 1 else ""
    return Paragraph(f"The check confirms that the effects vary. {evidence}{overstated}")


def _blocks(found: Heterogeneity, outcome: Outcome) -> Iterator[Block]:
    factor, unit = (100, "percentage points") if outcome.type == "binary" else (1, outcome.unit)
    low, middle, high = (significant(factor * found.centiles[centile]) for centile in (10, 50, 90))
    yield Paragraph(
        f"The learner's effects on {outcome.label or outcome.column} have a median of {middle}"
        f"{f' {unit}' if unit else ''}, and four in five lie between {low} and {high}. Each is an estimated average "
        "for units with the same covariates, and has no interval."
    )
    yield _verdict(found)
    if not found.groups:
        if found.slope:
            yield Paragraph("An arm has too few outcomes in a quarter of the predicted effect to show those quarters.")
        return
    rows: list[list[str | int]] = [
        [
            name,
            group.units,
            significant(factor * group.predicted),
            in_brackets(group.effect, factor),
        ]
        for name, group in zip(QUARTERS, found.groups, strict=True)
    ]
    title = f"Effect on {outcome.label or outcome.column}{f', {unit}' if unit else ''}"
    note = "The units are those that were held out for the check."
    headings = ("Predicted effect", "Units", "Learner's mean", "Held-out estimate (95% CI)")
    yield at_both_widths(
        "Held-out effects by quarter of the predicted effect. If the variation is real, they rise with each quarter. "
        "Lines are 95% confidence intervals, and the dotted one marks no effect.",
        partial(effect_groups, found.groups, title, factor),
        [group.units for group in found.groups],
    )
    yield Table(f"Effects by quarter of the predicted effect. {title}.", headings, rows, note=note)


def result_sections(version: Version) -> Iterator[Section]:
    for name, result in results_of(version).items():
        if result.heterogeneity:
            outcome = version.protocol.outcome(result.outcome)
            yield Section(f"How the effect varies: {name}", list(_blocks(result.heterogeneity, outcome)), [name])
