"""The report's sections on a cutoff."""

from collections.abc import Iterator
from functools import partial

from designer.cutoff.findings import CutoffFindings
from designer.strategies.discontinuity import Discontinuity
from prespec_core.wording import names
from reports.blocks import Block, Figure, Paragraph, Section, Table
from reports.figures.local_effects import density_plot, jump_plot, uptake_plot
from reports.findings.local_effects import MOST_ROWS, assumed_graph_figure, f_in_words, robust_set_blocks
from reports.numbers import p_in_words, p_value, significant
from studies.record.history import Version

MANY_TIES = 0.2  # the share of a side's units that repeat a value


def _assumptions(version: Version, plan: Discontinuity, found: CutoffFindings | None) -> Iterator[Block]:
    yield Paragraph(
        f"Units just below and just above {plan.cutoff:g} in `{plan.running}` are compared. The estimate is the effect "
        "at that cutoff, and it need not hold away from it. The data can speak against these assumptions, but cannot "
        "prove them."
    )
    rows = [
        ("Continuity", "Under either treatment, the mean outcome would pass smoothly through the cutoff."),
        ("No sorting", "Units cannot choose precisely which side they fall on."),
        ("Nothing else", "No other rule or programme changes at the same cutoff."),
    ]
    if not (found and found.sharp):
        rows.append(("Monotonicity", "If some units ignore the cutoff, none is moved the opposite way by it."))
    yield Table("What a cutoff must be", ("Assumption", "It says"), rows, labels=2)
    yield from assumed_graph_figure(version, plan, "running variable")


def _assignment(plan: Discontinuity, found: CutoffFindings, strength: float | None) -> Iterator[Block]:
    side = "above" if found.treated_above else "below"
    if strength is None:
        yield Paragraph(f"The design is sharp: every unit {side} the cutoff is treated, and no other.")
    else:
        yield Paragraph(
            f"The design is fuzzy: the share treated is {100 * abs(found.jump):.1f} percentage points higher just "
            f"{side} the cutoff (first-stage F {f_in_words(strength)}). The effect is that of the compliers there."
        )
        yield Figure("The share treated, in bins.", partial(uptake_plot, found.uptake, plan.cutoff, plan.running))
    yield Table(
        "The running variable",
        ("Side", "Units", "Distinct values"),
        list(zip(("Below", "Above"), found.units, (f"{number:,}" for number in found.distinct), strict=True)),
    )
    if any(distinct <= (1 - MANY_TIES) * units for distinct, units in zip(found.distinct, found.units, strict=True)):
        yield Paragraph(
            "Many units share a value. The bandwidths allow for that, but between the nearest values and the cutoff "
            "the curves are extrapolated."
        )


def _density(plan: Discontinuity, found: CutoffFindings) -> Iterator[Block]:
    if not (density := found.density):
        yield Paragraph("One side is too short for a histogram, so the density could not be tested.", True)
        return
    jumps = density.p_value < 0.05
    verdict = "jumps at the cutoff, as it would if units chose their side" if jumps else "shows no jump at the cutoff"
    yield Paragraph(f"The density of `{plan.running}` {verdict} (p {p_in_words(density.p_value)}).", jumps)
    yield Figure(
        "Units near the cutoff. The dots are each side's smoothed height there.",
        partial(density_plot, density, plan.cutoff, plan.running),
    )


def _continuity(found: CutoffFindings) -> Iterator[Block]:
    tests = sorted(found.continuity.items(), key=lambda item: item[1].p_value)
    if not tests:
        yield Paragraph("No covariate varies near the cutoff, so none could be tested for a jump.")
        return
    if jumping := [label for label, one in tests if one.adjusted_p_value < 0.05]:
        yield Paragraph(
            f"There is a jump at the cutoff in {names(jumping, most=6)}. The sides then differ in more than the "
            "treatment, and adjusting does not mend that.",
            True,
        )
    yield Table(
        f"Jumps in the covariates from below to above, at a bandwidth of {significant(found.bandwidth)}, with "
        "Bonferroni's correction." + f" These are the {MOST_ROWS} clearest." * (len(tests) > MOST_ROWS),
        ("Covariate", "Jump", "SE", "p", "Corrected p"),
        [
            (label, significant(one.jump), significant(one.se), p_value(one.p_value), p_value(one.adjusted_p_value))
            for label, one in tests[:MOST_ROWS]
        ],
    )


def discontinuity_design(version: Version) -> Iterator[Section]:
    plan, summary = version.protocol.design, version.designed.event.summary if version.designed else None
    if not isinstance(plan, Discontinuity):
        return
    found = summary.cutoff if summary else None
    yield Section("What the cutoff assumes", list(_assumptions(version, plan, found)))
    if summary and found:
        blocks = [*_assignment(plan, found, summary.first_stage_f), *_density(plan, found), *_continuity(found)]
        yield Section("The cutoff", blocks)


def discontinuity_results(version: Version) -> Iterator[Section]:
    plan, results = version.protocol.design, version.analyzed.event.results if version.analyzed else {}
    fits = [
        (name, one, one.bandwidth, one.at_cutoff) for name, one in results.items() if one.bandwidth and one.at_cutoff
    ]
    if not isinstance(plan, Discontinuity) or not fits:
        return
    table = Table(
        "Each interval is centred on the corrected estimate. The counts are of the units within the bandwidth.",
        ("Analysis", "Bandwidth", "For the bias", "Below", "Above", "Corrected estimate"),
        [
            (name, significant(bandwidth), significant(fit.bias_bandwidth), *fit.units, significant(fit.corrected))
            for name, _, bandwidth, fit in fits
        ],
    )
    first_of_each = {one.outcome: (name, bandwidth, fit) for name, one, bandwidth, fit in reversed(fits)}
    figures = [
        Figure(
            f"Means of `{outcome.column}` in bins, and the lines of `{name}`, before any covariate.",
            partial(jump_plot, fit, bandwidth, plan.cutoff, plan.running, f"Mean {outcome.label or outcome.column}"),
        )
        for outcome in version.protocol.trial.outcomes
        if outcome.column in first_of_each
        for name, bandwidth, fit in [first_of_each[outcome.column]]
    ]
    yield Section("The jump at the cutoff", [*figures, table, *robust_set_blocks(results)])
