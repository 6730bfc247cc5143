"""What only the authors can write, and a checklist of what they have yet to."""

from collections.abc import Iterator, Mapping
from operator import attrgetter

from prespec_core.wording import count, names
from reports.blocks import Alarm, Note, Paragraph, Section, Table
from reports.subject import Subject

QUESTION = {
    "background": "Background",
    "question": "The causal question",
    "rationale": "Why emulate a trial",
    "data_sources": "Data sources",
}
DISCUSSION = {"interpretation": "Interpretation", "limitations": "Limitations"}
DECLARATIONS = {
    "ethics": "Ethics approval",
    "registration": "Registration",
    "data_access": "Access to data and code",
    "funding": "Funding",
    "competing_interests": "Competing interests",
}


def _from_manuscript(items: str, titles: Mapping[str, str]) -> list[tuple[str, str, tuple[str, ...]]]:
    return [
        (item, title, (f"manuscript.{key}",)) for item, (key, title) in zip(items.split(), titles.items(), strict=True)
    ]


_ASKED_OF_AUTHORS = [
    *_from_manuscript("2 3 4 5", QUESTION),
    ("6, 7", "Treatment strategies", ("trial.strategies",)),
    ("6, 7, 10", "Time zero and follow-up", ("trial.time_zero", "trial.follow_up")),
    (
        "6, 7",
        "Identifying assumptions",
        tuple(f"assumptions.{key}" for key in ("treatment_versions", "no_interference", "measurement_error")),
    ),
    *_from_manuscript("15 16", DISCUSSION),
    *_from_manuscript("17 18 19 20 21", DECLARATIONS),
]


def written_sections(subject: Subject, titles: Mapping[str, str]) -> Iterator[Section]:
    for key, title in titles.items():
        if text := getattr(subject.latest.manuscript, key):
            yield Section(title, [Paragraph(" ".join(part.split())) for part in text.split("\n\n") if part.strip()])


def checklist_sections(subject: Subject) -> Iterator[Section]:
    protocol, rows = subject.latest, []
    for item, title, keys in _ASKED_OF_AUTHORS:
        if keys == ("trial.strategies",) and (
            protocol.trial.treatment.kind != "binary" or protocol.manuscript.target_trial.strategies
        ):
            keys = ("manuscript.target_trial.strategies",)
        lacking = [key for key in keys if not attrgetter(key)(protocol)]
        rows.append([title, item, names(lacking or keys), Alarm("To write") if lacking else "Written"])
    left = sum(isinstance(row[-1], Alarm) for row in rows)
    verdict = (
        f"The authors have yet to write {left} of the {count(len(rows), 'item')}"
        if left
        else f"The authors have written all {len(rows)} items"
    )
    note = (
        "This report is arranged after the TARGET statement (JAMA 2025, doi:10.1001/jama.2025.13350), and claims no "
        "conformance to it. The record supplies the other items. prespec does not judge what the authors wrote. "
        "The keys under `trial` define the study, so they belong before the freeze."
    )
    table = Table("What the authors write in the protocol.", ("Content", "TARGET item", "Key", "State"), rows, labels=4)
    yield Section("", [Paragraph(f"{verdict} that the record cannot supply."), table, Note(note)])
