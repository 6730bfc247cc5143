"""The report's sections on instruments."""

from collections.abc import Iterator
from functools import partial

from designer.diagnostics.compliance import Compliance, InstrumentFindings
from designer.first_stage import WEAK_BELOW
from designer.gates import DEFAULT_MAX_SMD
from designer.strategies.instrument import Instrument
from designer.summary import DesignSummary
from prespec_core.bins import Bin
from prespec_core.wording import names
from reports.blocks import Background, Block, Name, Paragraph, Section, Table, split
from reports.effects import level_of, results_of
from reports.figures.local_effects import first_stage_plot
from reports.figures.sizes import at_both_widths
from reports.findings.local_effects import MOST_ROWS, counts_in, f_in_words, robust_set_blocks
from reports.numbers import fixed, p_in_words, significant
from studies.record.history import Version

MOST_FIGURES = 3


def _assumptions(version: Version, plan: Instrument) -> Iterator[Block]:
    treatment, each = version.protocol.trial.treatment, names(plan.instruments)
    yield Background(
        f"Unmeasured causes may confound `{treatment.column}`. The study gets round them with {each}, on four "
        "assumptions. The data can confirm only the first."
    )
    yield Table(
        "What an instrument must be.",
        ("Assumption", "It says"),
        [
            ("Relevance", "The instrument changes the treatment of some units."),
            ("Independence", "Given the covariates' main effects, it is as good as randomly assigned."),
            ("Exclusion", "It acts on the outcome only through the treatment."),
            ("Monotonicity", "It moves nobody's treatment the opposite way."),
        ],
        labels=2,
    )
    yield Background(
        "The estimate is then an average effect in the compliers, whose treatment the instrument changes, and it "
        "counts most those whom it moves most. It need not hold for others."
    )


def _first_stage(summary: DesignSummary, found: dict[str, InstrumentFindings], treatment: str) -> Iterator[Block]:
    strength = summary.first_stage_f or 0
    weak = strength < WEAK_BELOW or not summary.gates["min_f"].passed
    yield Paragraph(
        f"The robust first-stage F is {f_in_words(strength)}, against a limit of {summary.gates['min_f'].limit:g}."
        + " That is weak: only the Anderson-Rubin set can be trusted." * weak,
        weak,
    )
    are_shares = len(summary.arms) == 2
    measure, factor = ("Share treated, %", 100) if are_shares else (f"Mean {treatment}", 1)
    for name, one in list(found.items())[:MOST_FIGURES]:
        if len(one.uptake) > 1:
            yield at_both_widths(
                f"The treatment by the instrument `{name}`. No covariate is adjusted for.",
                partial(first_stage_plot, one, name, measure, factor),
                counts_in(one.uptake, are_shares),
            )


def _rare_levels(summary: DesignSummary) -> list[float]:
    """The counts of the covariates' levels, which a difference in their shares could give away."""
    shares = (row.means_before for row in summary.balance.values() if row.is_share)
    sizes = [arm.kept for arm in summary.arms]
    return [sum(each) for means in shares for each in zip(*map(split, means, sizes), strict=True)]


def _balance(found: dict[str, InstrumentFindings], summary: DesignSummary) -> Iterator[Block]:
    labels = next(iter(found.values())).balance
    largest = {label: max(abs(one.balance[label]) for one in found.values()) for label in labels}
    if not largest:
        return
    worst = sorted(largest, key=lambda label: -largest[label])
    yield Table(
        "Balance across the instrument. Values are standardised differences, or correlations with a continuous one."
        + f" These are the {MOST_ROWS} least balanced." * (len(worst) > MOST_ROWS),
        ("Covariate", *found),
        [(Name(label), *(fixed(one.balance[label], 3) for one in found.values())) for label in worst[:MOST_ROWS]],
        rests_on=_rare_levels(summary),
    )
    if uneven := [label for label in worst if largest[label] > DEFAULT_MAX_SMD]:
        yield Paragraph(
            f"The imbalance across the instrument exceeds {DEFAULT_MAX_SMD:g} for {names(uneven, most=6)}. The "
            "analyses adjust for these. If it is more than chance, unmeasured causes may be uneven too, and the "
            "first stage magnifies the bias that they bring."
        )


def _compliance(instrument: str, found: Compliance, uptake: list[Bin], summary: DesignSummary) -> Iterator[Block]:
    kinds = found.compliers, found.always_takers, found.never_takers
    yield Background(
        f"Compliers are treated only when `{instrument}` is `{found.encouraging}`. Always-takers are treated either "
        "way, and never-takers neither way. Nobody can be named as a complier, but their share and their means follow "
        "from the assumptions. These are estimates, and rough where the share is small."
    )
    shares = {label for label, row in summary.balance.items() if row.is_share}

    def shown(label: str, means: dict[str, float]) -> str:
        return "" if not means else f"{means[label]:z.1%}" if label in shares else significant(means[label])

    labels, columns = list(found.everyone)[:MOST_ROWS], [found.everyone, *(kind.means for kind in kinds)]
    # Always-takers and never-takers are each seen at one level of the instrument.
    fewest = min(one.units for one in uptake)
    seen = [split(kind.means[one], kind.share * fewest) for kind in kinds[1:] for one in shares & kind.means.keys()]
    yield Table(
        "Who the compliers are." + f" These are the first {MOST_ROWS} rows." * (len(found.everyone) > MOST_ROWS),
        ("Characteristic", "Everyone", "Compliers", "Always-takers", "Never-takers"),
        [
            ("Share of the units", "100%", *(f"{kind.share:.1%}" for kind in kinds)),
            *((Name(label), *(shown(label, means) for means in columns)) for label in labels),
        ],
        rests_on=[*counts_in(uptake, True), *_rare_levels(summary), *(units for pair in seen for units in pair)],
    )


def design_sections(version: Version) -> Iterator[Section]:
    plan = version.protocol.design
    assert isinstance(plan, Instrument)
    yield Section("What the instrument assumes", list(_assumptions(version, plan)))
    if not version.designed or not (found := version.designed.event.summary.instruments):
        return
    summary, treatment = version.designed.event.summary, version.protocol.trial.treatment.column
    yield Section("The first stage", [*_first_stage(summary, found, treatment), *_balance(found, summary)])
    name, first = next(iter(found.items()))
    why_not = Paragraph(
        "Their share and their means are given only for a binary treatment and one two-valued instrument, of which "
        "every kind of unit could have had either value."
    )
    yield Section(
        "The compliers",
        list(_compliance(name, first.compliance, first.uptake, summary)) if first.compliance else [why_not],
    )


def result_sections(version: Version) -> Iterator[Section]:
    results, blocks = results_of(version), list(robust_set_blocks(version))
    for name, result in results.items():
        if test := result.overidentification:
            disagree = test.p_value < 0.05
            verdict = (
                "The instruments disagree: one is invalid, or they move units whose effects differ."
                if disagree
                else "They do not disagree, which cannot show that any of them is valid."
            )
            figures = f"J = {significant(test.statistic)} on {test.freedom} df, p {p_in_words(test.p_value)}"
            blocks.append(
                Paragraph(f"Hansen's test of the instruments in `{name}` gives {figures}. {verdict}", disagree)
            )
    for name, result in results.items():
        if means := result.means_by_instrument:
            level, factor = level_of(version.protocol.outcome(result.outcome))
            rows = [(Name(value), significant(factor * mean, 4)) for value, mean in means.items()]
            found = version.designed.event.summary.instruments if version.designed else None
            sizes = [one.units for own in (found or {}).values() for one in own.uptake]
            counts = [units for mean in means.values() for size in sizes for units in split(mean, size)]
            caption = f"The outcome by the instrument, in `{name}`. Any covariates are adjusted for."
            blocks.append(Table(caption, ("Instrument", level), rows, rests_on=sizes if factor == 1 else counts))
    if blocks:
        yield Section("What the instrument shows", blocks)
