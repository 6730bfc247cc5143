"""How the design was built, what else was tried, and how the plan did in rehearsal."""

import math
from collections.abc import Iterator

from designer.summary import DesignSummary
from prespec_core.wording import count, join
from reports import findings, tables
from reports.blocks import Alarm, Block, Name, Note, Paragraph, Section, Table
from reports.chapters.diagnostics import diagnostic_sections
from reports.chapters.gates import gates_table, population_size
from reports.effects import measure_in_words
from reports.numbers import moment, significant
from reports.subject import BY_ADJUSTMENT, Subject
from studies.record.history import Version

MOST_ANALYSES, MOST_REHEARSAL_ROWS = 12, 30


def design_in_words(version: Version) -> str:
    trial, plan = version.protocol.trial, version.brief.plan
    text = plan.describe(trial.estimand, trial.treatment.kind)
    if plan.strategy in BY_ADJUSTMENT:
        return text
    # "No adjustment" would be misread, since these strategies' analyses adjust for the covariates themselves.
    return text.replace(plan.adjustment.describe(trial.estimand), "The design neither weighted nor matched the units.")


def _facts(subject: Subject, summary: DesignSummary) -> Iterator[str]:
    mask = subject.mask
    if summary.sets:
        one, several = (
            ("matched set", "matched sets") if subject.version.brief.plan.adjustment.matches else ("stratum", "strata")
        )
        yield f"The units fall into {mask.in_words(summary.sets)} {several if mask or summary.sets > 1 else one}."
    if summary.clipped is not None:
        yield f"Clipping moved {mask.in_words(summary.clipped)} score{'s' * (bool(mask) or summary.clipped != 1)}."
    yield from map(mask.prose, summary.notes)
    if summary.caliper_width:
        yield f"The caliper\u2019s width is {significant(summary.caliper_width)}."
    if summary.redundant_columns:
        columns = join(summary.redundant_columns, most=40)
        yield f"The propensity model left out {columns} as constant or redundant, which changes no score."


def _search(subject: Subject) -> Iterator[Block]:
    assert subject.version.designed
    mask, rows = subject.mask, []
    for one in sorted(subject.version.designed.event.tried, key=lambda one: one.rank or math.inf):
        rank, name, gates, smd, dropped, size = tables.search_row(one)
        if one.ess is not None and one.population_dropped is not None:
            dropped, size = mask.percent(one.population_dropped, population_size(subject)), mask.count(one.ess)
        rows.append([rank, Name(name), mask.prose(gates), smd, dropped, size])
    if rows:
        rule = tables.ranking_in_words(subject.protocol.design.rank_by)
        yield Table(
            f"The search\u2019s candidates. They were ranked by {rule}, as the protocol states. The first is the "
            "design described here.",
            ("Rank", "Candidate", "Gates", "Largest SMD", "Population dropped", "Effective size"),
            rows,
            labels=3,
        )


def _attempts(subject: Subject) -> Iterator[Block]:
    """A design that several versions share is listed once: where it was first frozen, or else last built."""
    history, distinct = subject.history, dict[tuple[str, str], Version]()
    for one in history.versions:
        if one.designed:
            gates = one.designed.event.summary.gates.items()
            faults = ", ".join(
                f"{name} {'waived' if gate.waived else 'failed'}" for name, gate in gates if not gate.passed
            )
            key = one.designed.event.fingerprint, faults
            if key not in distinct or not distinct[key].frozen:
                distinct[key] = one
    rows = []
    for (_, faults), one in sorted(distinct.items(), key=lambda item: item[1].number):
        assert one.designed
        summary, plan = one.designed.event.summary, one.brief.plan
        rows.append(
            [
                f"{one.number}, {'frozen' if one.frozen else 'current' if one is history.current else 'abandoned'}",
                Alarm("Not blind") if history.not_blind_in(one) else "Blind",
                f"`{plan.adjustment.method}`" + f", trimmed by `{plan.trim.rule}`" * (plan.trim.rule != "none"),
                Alarm(faults) if faults else "Passed",
                f"{summary.max_smd:.3f}" * subject.at(one).rests_on_balance,
                subject.mask.count(summary.kept),
            ]
        )
    if rows[1:]:
        headings = ("Version", "Built", "Adjustment", "Gates", "Largest SMD", "Units kept")
        yield Table("Every design on record.", headings, rows, labels=4)


def design_sections(subject: Subject, with_attempts: bool = True) -> Iterator[Section]:
    version, summary = subject.version, subject.summary
    if not (summary and version.designed):
        yield Section("", [Paragraph("No design has been built for this version of the protocol.")])
        yield from map(subject.mask.section, findings.design_sections(version))
        return
    blocks: list[Block] = [
        Paragraph(text) for text in (design_in_words(version), " ".join(_facts(subject, summary))) if text
    ]
    if summary.gates:
        blocks.append(gates_table(subject))
    built = f"Built {moment(version.designed.entry.time)}, with the fingerprint `{version.designed.event.fingerprint}`."
    yield Section("", [*blocks, Note(built)])
    yield from map(subject.mask.section, findings.design_sections(version))
    yield from diagnostic_sections(subject, summary)
    tried = [*_search(subject), *(_attempts(subject) if with_attempts else ())]
    if with_attempts or tried:
        yield Section("Designs tried", tried or [Paragraph("This is the only design that was built.")])


def plan_sections(subject: Subject) -> Iterator[Section]:
    protocol, first_with = subject.protocol, dict[str, str]()

    def method(name: str, words: str) -> str:
        first = first_with.setdefault(words, name)
        return words if first == name else f"As for `{first}`."

    rows = [
        [
            Name(one.name),
            Name((outcome := protocol.outcome(one.outcome)).label or outcome.column),
            measure_in_words(one.measure, one.outcome, protocol),
            method(one.name, one.describe(protocol.trial.treatment.kind)),
        ]
        for one in protocol.analyses
    ]
    state = (
        "was frozen before it ran"
        if subject.version.analyzed
        else "is frozen"
        if subject.version.frozen
        else "is not yet frozen"
    )
    plan = f"The plan has {count(len(rows), 'analysis', 'analyses')}, and {state}."
    headings = ("Analysis", "Outcome", "Measure", "Method")
    table = Table(
        "The analyses. The first is the primary one.", headings, rows, 4, supplementary=len(rows) > MOST_ANALYSES
    )
    yield Section("", [Paragraph(plan), table])
    rehearsed = next(
        (one for one in reversed(subject.history.versions[: subject.version.number]) if one.rehearsed), None
    )
    if rehearsed and rehearsed.rehearsed:
        rehearsal = rehearsed.rehearsed.event.rehearsal
        earlier = f" This is the rehearsal of version {rehearsed.number}, whose design or plan was then changed." * (
            rehearsed is not subject.version
        )
        table = Table(
            f"How the plan did on simulated outcomes.{earlier}",
            tables.REHEARSAL_HEADINGS,
            [tables.rehearsal_row(row) for row in rehearsal.rows],
            labels=2,
            note=tables.rehearsal_note(rehearsal),
            supplementary=len(rehearsal.rows) > MOST_REHEARSAL_ROWS,
        )
        yield Section("The rehearsal", [table])
