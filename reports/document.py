"""The order of the chapters, and the numbers of the tables and figures. The page and the exhibits both follow it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from reports.blocks import Block, Figure, Paragraph, Section, Table
from reports.captions import tagged
from reports.chapters import authors, design, estimates, record
from reports.chapters.graph import graph_sections
from reports.chapters.methods import methods_sections
from reports.chapters.trial import trial_panel, trial_sections
from reports.chapters.units import unit_sections
from reports.subject import Subject

METHODS = "Methods, for a manuscript"


@dataclass(frozen=True)
class Placed:
    block: Block
    label: str = ""  # such as "Table 1" or "Figure S2"


@dataclass(frozen=True)
class Chapter:
    title: str
    sections: list[tuple[str, list[Placed]]]


def _redesign(lead: Subject, subject: Subject) -> Iterator[Section]:
    warning = (
        "This design was built after the outcomes had been opened. The earlier chapters describe version "
        f"{lead.version.number}."
    )
    yield Section("", [Paragraph(warning, alarm=True), trial_panel(subject)])
    parts = {"Its units": unit_sections(subject), "Its design": design.design_sections(subject, with_attempts=False)}
    graphs = [(one.protocol.dag, one.version.recorded.event.identification) for one in (lead, subject)]
    if graphs[0] != graphs[1]:
        parts = {"Its graph": graph_sections(subject), **parts}
    for first, sections in parts.items():
        yield from (Section(section.title or first, section.blocks) for section in sections)


def _chapters(subject: Subject) -> Iterator[tuple[str, Iterable[Section]]]:
    which = f" of version {subject.version.number}" * bool(subject.redesigned)
    yield "The question", authors.written_sections(subject, authors.QUESTION)
    yield "The target trial", trial_sections(subject)
    yield "The causal graph", graph_sections(subject)
    yield f"The units{which}", unit_sections(subject)
    yield f"The design{which}", design.design_sections(subject)
    yield "The analysis plan", design.plan_sections(subject)
    yield "The estimates", estimates.estimate_sections(subject)
    yield "Sensitivity", estimates.sensitivity_sections(subject)
    yield "Discussion", authors.written_sections(subject, authors.DISCUSSION)
    yield "Amendments", record.amendment_sections(subject)
    if later := subject.redesigned:
        sections = (tagged(one, f"version {later.number}, post hoc") for one in _redesign(subject, subject.at(later)))
        yield f"The post hoc design of version {later.number}", sections
    yield METHODS, methods_sections(subject)
    yield "Declarations", authors.written_sections(subject, authors.DECLARATIONS)
    yield "Checklist", authors.checklist_sections(subject)
    yield "The record", record.ledger_sections(subject)


def document(subject: Subject) -> list[Chapter]:
    """Without the chapters and sections that have nothing to say."""
    counts = Counter[str]()

    def placed(block: Block) -> Placed:
        if not isinstance(block, Table | Figure):
            return Placed(block)
        kind = "Figure" if isinstance(block, Figure) else "Table" if block.labels < len(block.headings) else "Panel"
        series = f"{kind} {'S' * block.supplementary}"
        counts[series] += 1
        return Placed(block, f"{series}{counts[series]}")

    chapters = (
        Chapter(title, [(one.title, [placed(block) for block in one.blocks]) for one in sections if one.blocks])
        for title, sections in _chapters(subject)
    )
    return [chapter for chapter in chapters if chapter.sections]
