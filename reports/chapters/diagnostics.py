"""Overlap, weights and balance, all of them measured blind."""

from collections.abc import Iterator, Mapping
from functools import partial

from designer.diagnostics.groups import GroupBalance
from designer.diagnostics.histograms import Histogram, pooled
from designer.summary import DesignSummary
from reports.blocks import Block, Cell, Name, Paragraph, Section, Table
from reports.chapters.baseline import least_balanced, measured_units, withheld_rows
from reports.figures.canvas import ARM_PENS
from reports.figures.histograms import distributions_plot, overlap_plot, weights_plot
from reports.figures.love_plot import love_plot
from reports.figures.sizes import at_both_widths
from reports.masking import WITHHELD, Mask
from reports.numbers import fixed, optional, roughly, significant
from reports.subject import Subject


def _coarse(histogram: Histogram, mask: Mask) -> Histogram:
    """No bar stands for fewer units than the mask allows, and none gives an exact count."""

    def bars(heights: list[float], units: list[float]) -> list[float]:
        found = pooled(heights, [round(one, 2) for one in units], mask.fewest)
        return [mask.rounded(bar) if mask and bar >= mask.fewest else bar for bar in found]

    # A bar's kept units are not on record, so under a mask the lower of its two heights stands in for them.
    after = [
        bars(own, list(map(min, own, before)) if mask else before)
        for own, before in zip(histogram.after, histogram.before, strict=False)
    ]
    return histogram.model_copy(update={"before": [bars(own, own) for own in histogram.before], "after": after})


def _pooling(mask: Mask) -> str:
    return f" Bars of fewer than {mask.fewest} units are pooled with their neighbours."


def _overlap(subject: Subject, summary: DesignSummary) -> Iterator[Block]:
    if not (overlap := summary.overlap):
        return
    mask, sizes = subject.mask, measured_units(summary)

    def in_units(control: list[float], treated: list[float], sizes: list[int]) -> list[list[float]]:
        return [[share * size for share in shares] for shares, size in zip((control, treated), sizes, strict=True)]

    scores = Histogram(
        low=overlap.low,
        width=(overlap.high - overlap.low) / len(overlap.treated_before),
        before=in_units(overlap.control_before, overlap.treated_before, sizes),
        after=in_units(overlap.control_after, overlap.treated_after, [arm.kept for arm in summary.arms])
        * subject.adjusts,
    )
    caption = "Propensity scores by arm. Bars give each arm\u2019s share of units"
    caption += ", before adjustment (filled) and after it (outline)." if subject.adjusts else "."
    bounds = [1 - roughly(1 - one) if one > 0.5 else roughly(one) for one in summary.trim_bounds or ()]
    if bounds:
        kept = f"{bounds[0]:g} to {bounds[1]:g}"
        caption += f" Scores are those of the first fit; units outside about {kept} (dashed) were trimmed."
    yield at_both_widths(caption + _pooling(mask), partial(overlap_plot, _coarse(scores, mask), subject.arms, bounds))
    sentences = [mask.prose(one.split(" They differ")[0]) if mask else one for one in summary.without_counterpart]
    if summary.equipoise is not None and not mask.hides_share(summary.equipoise, sum(sizes)):
        share = mask.percent(summary.equipoise, sum(sizes), 0)
        yield Paragraph(f"Of the units, {share} are in equipoise, with a preference score between 0.3 and 0.7.")
    yield from map(Paragraph, sentences)


def _weights(subject: Subject, summary: DesignSummary) -> Iterator[Block]:
    mask = subject.mask
    if all(abs(arm.ess - arm.kept) < 1e-6 * arm.kept for arm in summary.arms):
        if subject.adjusts:
            yield Paragraph("Within an arm, every unit that was kept has the same weight.")
        return
    sizes = "; ".join(
        f"{mask.in_words(summary.arms[arm].ess)} of "
        f"{mask.in_words(summary.arms[arm].kept)}{f' under “{subject.arms[arm]}”' * bool(subject.arms[1:])}"
        for arm in subject.order
    )
    largest = "" if mask else f" The largest weight is {significant(summary.max_weight, 2)}."
    yield Paragraph(f"Unequal weights cost precision. The effective sample size is {sizes}.{largest}")
    if summary.weights:
        caption = "The weights of the units kept. Each panel has its own height."
        histogram = _coarse(summary.weights, mask) if mask else summary.weights
        yield at_both_widths(caption + _pooling(mask), partial(weights_plot, histogram, subject.arms, subject.order))


def _within(title: str, groups: Mapping[str, GroupBalance], subject: Subject) -> Table:
    withheld = withheld_rows(subject)
    rows: list[list[Cell]] = [
        [
            Name(name),
            *(one.kept[arm] for arm in subject.order),
            optional(one.max_smd, subject.mask.decimals),
            Name(one.worst or "It lacks an arm"),
        ]
        for name, one in groups.items()
    ]
    for row in rows:
        row[-2:] = [WITHHELD, WITHHELD] if row[-1] in withheld else row[-2:]
    headings = ["Group", *subject.arm_headings, "Largest SMD", "In"]
    return Table(f"Balance within {title}. Counts are of the units kept.", headings, rows, supplementary=True)


def _balance(subject: Subject, summary: DesignSummary) -> Iterator[Block]:
    if not subject.rests_on_balance:
        return
    mask, withheld, compared = subject.mask, withheld_rows(subject), len(subject.arms) > 1
    open_rows = {name: row for name, row in summary.balance.items() if name not in withheld}
    measure = "standardised mean difference" if compared else "correlation with the treatment"
    if rows := least_balanced(open_rows):
        if mask:
            rows = {
                name: row.model_copy(
                    update={key: round(getattr(row, key), mask.decimals) for key in ("smd_before", "smd_after")}
                )
                for name, row in rows.items()
            }
        caption = (
            f"Love plot of covariate balance. The largest {measure}{' after adjustment' * subject.adjusts} is "
            f"{summary.max_smd:.3f}."
        )
        caption += " Each is the largest between two levels." * (len(subject.arms) > 2)
        caption += f" Of {len(open_rows):,} rows, the {len(rows)} least balanced are drawn." * (
            len(rows) < len(open_rows)
        )
        caption += " Rows that the mask withholds are not drawn." * bool(withheld)
        limit = summary.gates["max_smd"].limit if "max_smd" in summary.gates else None
        yield at_both_widths(caption, partial(love_plot, rows, limit, measure, subject.adjusts))
    if summary.distributions and len(subject.arms) <= len(ARM_PENS):
        shown = {name: _coarse(one, mask) if mask else one for name, one in summary.distributions.items()}
        shown = {name: one if subject.adjusts else one.model_copy(update={"after": []}) for name, one in shown.items()}
        caption = (
            "Distributions of numeric covariates by arm. Those that were least balanced come first, and the end bars "
            f"hold all that lies beyond them.{_pooling(mask)}"
            f"{' A large arm is drawn from a random sample.' * summary.shapes_sampled}"
        )
        yield at_both_widths(caption, partial(distributions_plot, shown, subject.arms, subject.order))
    if summary.products and not mask:  # a product of two levels may have few units, and the record does not say
        word = "SMD" if compared else "Correlation"
        yield Table(
            f"The least balanced squares and interactions. The largest is {abs(summary.products[0].smd_after):.3f}.",
            ("Product", f"{word} before", f"{word} after"),
            [[Name(one.label), fixed(one.smd_before, 3), fixed(one.smd_after, 3)] for one in summary.products],
            note="In a large arm, these come from a random sample." * summary.shapes_sampled,
            supplementary=True,
        )
    if summary.strata:
        yield _within("the strata", summary.strata, subject)
    for name, groups in summary.subgroups.items():
        yield _within(f"the levels of {name}", groups, subject)


def diagnostic_sections(subject: Subject, summary: DesignSummary) -> Iterator[Section]:
    for title, blocks in (("Overlap", _overlap), ("Weights", _weights), ("Balance", _balance)):
        yield Section(title, list(blocks(subject, summary)))
