"""The report's sections on instruments."""

from collections.abc import Iterator
from functools import partial

from designer.diagnostics.compliance import Compliance, InstrumentFindings
from designer.first_stage import WEAK_BELOW
from designer.gates import DEFAULT_MAX_SMD
from designer.strategies.instrument import Instrument
from designer.summary import DesignSummary
from prespec_core.wording import names
from reports.blocks import Block, Figure, Paragraph, Section, Table
from reports.figures.local_effects import first_stage_plot
from reports.findings.local_effects import MOST_ROWS, assumed_graph_figure, f_in_words, robust_set_blocks
from reports.numbers import fixed, p_in_words, significant
from studies.record.history import Version

MOST_FIGURES = 3


def _assumptions(version: Version, plan: Instrument) -> Iterator[Block]:
    treatment, each = version.protocol.trial.treatment, names(plan.instruments)
    yield Paragraph(
        f"Unmeasured causes may confound `{treatment.column}`. The study gets round them with {each}, on four "
        "assumptions. The data can confirm only the first."
    )
    yield Table(
        "What an instrument must be",
        ("Assumption", "It says"),
        [
            ("Relevance", "The instrument changes the treatment of some units."),
            ("Independence", "Given the covariates' main effects, it is as good as randomly assigned."),
            ("Exclusion", "It acts on the outcome only through the treatment."),
            ("Monotonicity", "It moves nobody's treatment the opposite way."),
        ],
        labels=2,
    )
    yield Paragraph(
        "The estimate is then an average effect in the compliers, whose treatment the instrument changes, and it "
        "counts most those whom it moves most. It need not hold for others."
    )
    yield from assumed_graph_figure(version, plan, "instrument")


def _first_stage(summary: DesignSummary, found: dict[str, InstrumentFindings], treatment: str) -> Iterator[Block]:
    strength = summary.first_stage_f or 0
    weak = strength < WEAK_BELOW or not summary.gates["min_f"].passed
    yield Paragraph(
        f"The robust first-stage F is {f_in_words(strength)}, against a limit of {summary.gates['min_f'].limit:g}."
        + " That is weak: only the Anderson-Rubin set can be trusted." * weak,
        weak,
    )
    measure = "Share treated" if len(summary.arms) == 2 else f"Mean {treatment}"
    for name, one in list(found.items())[:MOST_FIGURES]:
        if len(one.uptake) > 1:
            yield Figure(
                f"{measure} by `{name}`, before any adjustment.", partial(first_stage_plot, one, name, measure)
            )


def _balance(found: dict[str, InstrumentFindings]) -> Iterator[Block]:
    labels = next(iter(found.values())).balance
    largest = {label: max(abs(one.balance[label]) for one in found.values()) for label in labels}
    if not largest:
        return
    worst = sorted(largest, key=lambda label: -largest[label])
    yield Table(
        "Balance across the instrument: standardised differences, or correlations with a continuous one."
        + f" These are the {MOST_ROWS} least balanced." * (len(worst) > MOST_ROWS),
        ("Covariate", *found),
        [(label, *(fixed(one.balance[label], 3) for one in found.values())) for label in worst[:MOST_ROWS]],
    )
    if uneven := [label for label in worst if largest[label] > DEFAULT_MAX_SMD]:
        yield Paragraph(
            f"It exceeds {DEFAULT_MAX_SMD:g} for {names(uneven, most=6)}. The analyses adjust for these. If it is more "
            "than chance, unmeasured causes may be uneven too, and the first stage magnifies the bias that they bring."
        )


def _compliance(instrument: str, found: Compliance) -> Iterator[Block]:
    kinds = found.compliers, found.always_takers, found.never_takers
    yield Paragraph(
        f"Compliers are treated only when `{instrument}` is `{found.encouraging}`. Always-takers are treated either "
        "way, and never-takers neither way. Nobody can be named as a complier, but their share and their means follow "
        "from the assumptions. These are estimates, and rough where the share is small."
    )
    rows = [
        (label, significant(mean), *(significant(kind.means[label]) if kind.means else "" for kind in kinds))
        for label, mean in list(found.everyone.items())[:MOST_ROWS]
    ]
    yield Table(
        "Who the compliers are" + f", by the first {MOST_ROWS} columns" * (len(found.everyone) > MOST_ROWS),
        ("", "Everyone", "Compliers", "Always-takers", "Never-takers"),
        [("Share", "100%", *(f"{kind.share:.1%}" for kind in kinds)), *rows],
    )


def instrument_design(version: Version) -> Iterator[Section]:
    plan = version.protocol.design
    if not isinstance(plan, Instrument):
        return
    yield Section("What the instrument assumes", list(_assumptions(version, plan)))
    if not version.designed or not (found := version.designed.event.summary.instruments):
        return
    summary, treatment = version.designed.event.summary, version.protocol.trial.treatment.column
    yield Section("The first stage", [*_first_stage(summary, found, treatment), *_balance(found)])
    name, first = next(iter(found.items()))
    why_not = Paragraph(
        "Their share and their means are given only for a binary treatment and one two-valued instrument, of which "
        "every kind of unit could have had either value."
    )
    yield Section("The compliers", list(_compliance(name, first.compliance)) if first.compliance else [why_not])


def instrument_results(version: Version) -> Iterator[Section]:
    if not isinstance(version.protocol.design, Instrument) or not version.analyzed:
        return
    results = version.analyzed.event.results
    blocks = list(robust_set_blocks(results))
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
    if rows := [
        (name, level, significant(mean, 4))
        for name, result in results.items()
        for level, mean in (result.means_by_instrument or {}).items()
    ]:
        blocks.append(Table("The outcome by the instrument", ("Analysis", "Instrument", "Adjusted mean"), rows, 2))
    if blocks:
        yield Section("What the instrument shows", blocks)
