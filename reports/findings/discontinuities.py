"""The report's sections on a cutoff."""

from collections.abc import Iterator
from functools import partial

from designer.cutoff.findings import CutoffFindings
from designer.diagnostics.overlap import FEWEST_DESCRIBED
from designer.strategies.discontinuity import Discontinuity
from prespec_core.wording import names
from reports.blocks import Background, Block, Name, Paragraph, Section, Table
from reports.effects import Effect, level_of, results_of
from reports.figures.local_effects import Cutoff, density_plot, jump_plot, uptake_plot
from reports.figures.sizes import at_both_widths
from reports.findings.local_effects import MOST_ROWS, counts_in, f_in_words, robust_set_blocks
from reports.numbers import p_in_words, p_value, significant
from studies.record.history import Version

MANY_TIES = 0.2  # the share of a side's units that repeat a value


def _cutoff(plan: Discontinuity, found: CutoffFindings) -> Cutoff:
    return Cutoff(plan.running, plan.cutoff, found.treated_above)


def _assumptions(plan: Discontinuity, found: CutoffFindings | None) -> Iterator[Block]:
    yield Background(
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
    yield Table("What a cutoff must be.", ("Assumption", "It says"), rows, labels=2)


def _assignment(plan: Discontinuity, found: CutoffFindings, strength: float | None) -> Iterator[Block]:
    side = "above" if found.treated_above else "below"
    if strength is None:
        yield Paragraph(f"The design is sharp: every unit {side} the cutoff is treated, and no other.")
    else:
        yield Paragraph(
            f"The design is fuzzy: the share treated is {100 * abs(found.jump):.1f} percentage points higher just "
            f"{side} the cutoff (first-stage F {f_in_words(strength)}). The effect is that of the compliers there."
        )
        yield at_both_widths(
            "The share treated on each side of the cutoff. Each point is a bin of units.",
            partial(uptake_plot, found.uptake, found.jump, _cutoff(plan, found)),
            counts_in([*found.uptake[0], *found.uptake[1]], True),
        )
    yield Table(
        "The running variable.",
        ("Side", "Units", "Distinct values"),
        list(zip(("Below", "Above"), found.units, found.distinct, strict=True)),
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
    yield at_both_widths(
        "Units near the cutoff. The two points are each side's smoothed height there. Bars of fewer than "
        f"{FEWEST_DESCRIBED} units are pooled with their neighbours.",
        partial(density_plot, density, _cutoff(plan, found)),
        rests_on=None,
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
        f"Jumps in the covariates. Each is from below to above, at a bandwidth of {significant(found.bandwidth)}. The "
        "correction is Bonferroni's." + f" These are the {MOST_ROWS} clearest." * (len(tests) > MOST_ROWS),
        ("Covariate", "Jump", "SE", "p", "Corrected p"),
        [
            (
                Name(label),
                significant(one.jump),
                significant(one.se),
                p_value(one.p_value),
                p_value(one.adjusted_p_value),
            )
            for label, one in tests[:MOST_ROWS]
        ],
    )


def design_sections(version: Version) -> Iterator[Section]:
    plan, summary = version.protocol.design, version.designed.event.summary if version.designed else None
    assert isinstance(plan, Discontinuity)
    found = summary.cutoff if summary else None
    yield Section("What the cutoff assumes", list(_assumptions(plan, found)))
    if summary and found:
        blocks = [*_assignment(plan, found, summary.first_stage_f), *_density(plan, found), *_continuity(found)]
        yield Section("The cutoff", blocks)


def result_sections(version: Version) -> Iterator[Section]:
    protocol, found = version.protocol, version.designed.event.summary.cutoff if version.designed else None
    assert isinstance(protocol.design, Discontinuity) and found
    figures, rows = dict[str, Block](), []
    for name, one in results_of(version).items():
        if not (one.bandwidth and (fit := one.at_cutoff)):
            continue
        (level, factor), effect = level_of(protocol.outcome(one.outcome)), Effect(name, None, one, None, protocol)
        widths = significant(one.bandwidth), significant(fit.bias_bandwidth)
        rows.append((Name(name), *widths, *fit.units, significant(effect.factor * fit.corrected)))
        figure = at_both_widths(
            f"The jump in {effect.outcome} at the cutoff. Points are means in bins. The lines are those of `{name}`, "
            "within its bandwidth and before any covariate.",
            partial(jump_plot, fit, one.bandwidth, _cutoff(protocol.design, found), level, factor),
            counts_in([*fit.bins[0], *fit.bins[1]], factor != 1),
        )
        figures.setdefault(one.outcome, figure)
    table = Table(
        "Bandwidths and corrected estimates. Each interval is centred on the corrected estimate, which is on the same "
        "scale. The counts are of the units within the bandwidth.",
        ("Analysis", "Bandwidth", "Bandwidth for the bias", "Units below", "Units above", "Corrected estimate"),
        rows,
    )
    if rows:
        yield Section("The jump at the cutoff", [*figures.values(), table, *robust_set_blocks(version)])
