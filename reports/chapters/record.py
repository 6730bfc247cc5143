"""The amendments, the ledger, and how to check them."""

from collections.abc import Iterator

from prespec_core.wording import names
from reports.blocks import Alarm, Block, Name, Note, Paragraph, Section, Table, Verbatim
from reports.numbers import moment
from reports.subject import Subject
from studies.record.events import Event, Refused
from studies.record.standing import describe


def amendment_sections(subject: Subject) -> Iterator[Section]:
    rows, changes = [], []
    for one in subject.amended:
        amendment = one.recorded.event.amendment
        assert amendment
        when = (
            Alarm("After the outcomes were opened") if amendment.outcomes_opened else "Before the outcomes were opened"
        )
        sections = names(amendment.sections) or "nothing"
        rows.append([str(one.number), moment(one.recorded.entry.time), when, sections, Name(amendment.reason)])
        if amendment.diff:
            changes.append(Verbatim(amendment.diff, folded_under=f"What version {one.number} changed"))
    if rows:
        headings = ("Version", "Time", "When", "Changed", "The authors\u2019 reason")
        yield Section("", [Table("Amendments since the first freeze.", headings, rows, labels=5), *changes])


def _event(event: Event, subject: Subject) -> str:
    if subject.mask and isinstance(event, Refused):
        return f"{event.step.capitalize()} refused. The message may hold counts, and is withheld."
    return describe(event)


def _how_to_verify(subject: Subject) -> Iterator[Block]:
    yield Paragraph(
        "With the store and the receipt, this command checks the record and recomputes every number. Whoever owns a "
        "store can rebuild its chain, so the chain proves something only against a receipt that was kept elsewhere."
    )
    yield Verbatim(f"prespec verify {subject.history.study} --store STORE --receipt RECEIPT --recompute")
    yield Note(f"The study\u2019s last entry has the hash `{subject.history.log[-1].entry.hash}`.")
    for one in {one.number: one for one in (subject.version, subject.history.current)}.values():
        yield Verbatim(one.recorded.event.text, folded_under=f"The protocol as recorded, version {one.number}")
        if one.receipt and subject.mask:
            yield Note(
                f"The receipt of version {one.number}, `{one.receipt.digest}`, holds exact counts and is withheld."
            )
        elif one.receipt:
            yield Verbatim(one.receipt.text, folded_under=f"The receipt of version {one.number}", on_paper=False)


def ledger_sections(subject: Subject) -> Iterator[Section]:
    log = subject.history.log
    rows = [
        [
            str(one.entry.position),
            moment(one.entry.time),
            Name(one.entry.user),
            _event(one.event, subject),
            f"`{one.entry.hash[:12]}`",
        ]
        for one in log
    ]
    software = dict.fromkeys(
        ", ".join(f"{name} {number}" for name, number in one.entry.versions.items()) for one in log
    )
    caption = "The ledger. Every step, failed ones too, is an entry in a hash chain."
    note = f"Gaps in the numbering belong to other studies in the same store. Software: {'; then '.join(software)}."
    yield Section("", [Table(caption, ("No.", "Time", "User", "Event", "Hash"), rows, labels=5, note=note)])
    yield Section("How to verify this report", list(_how_to_verify(subject)))
