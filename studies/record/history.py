"""A study's history, read from the ledger: the versions of its protocol, and how far each came."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, Literal, TypeVar

from pydantic import ValidationError

from designer.plan import Brief
from designer.search import chosen_plan
from designer.summary import GateResult
from prespec_core.errors import InputError
from studies.protocol.loading import parse_protocol
from studies.protocol.model import Protocol
from studies.protocol.roles import Roles
from studies.record import events
from studies.record.blindness import is_prespecified, why_not_blind
from studies.record.ledger import Entry, damaged
from studies.record.receipt import Receipt

Kind = TypeVar("Kind", bound=events.Event, covariant=True)
State = Literal["registered", "designed", "frozen", "analyzed"]


@dataclass(frozen=True)
class Recorded(Generic[Kind]):
    entry: Entry
    event: Kind


@dataclass
class Registration:
    entry: Entry
    event: events.Registered
    protocol_text: str
    opened_at: dict[str, int] = field(default_factory=dict)  # outcome -> the position of its first unlock
    keys: dict[str, str] = field(default_factory=dict)  # of the outcomes that have been unlocked
    is_unlocked: bool = False  # beyond its negative controls

    def take_keys(self, token: events.Token | None, position: int) -> None:
        for name, key in token.release.keys.items() if token else ():
            self.keys[name] = key
            self.opened_at.setdefault(name, position)

    def marks(self, outcomes: Iterable[str]) -> set[str]:
        return {mark for name in outcomes for mark in self.event.seal.outcome_marks.get(name, ())}

    @property
    def is_shut(self) -> bool:
        return len(self.keys) < len(self.event.seal.outcome_marks)

    def keys_before(self, position: float) -> dict[str, str]:
        return {name: key for name, key in self.keys.items() if self.opened_at[name] < position}

    @cached_property
    def roles(self) -> Roles:
        return Roles(parse_protocol(self.protocol_text))


@dataclass
class Version:
    number: int
    recorded: Recorded[events.ProtocolRecorded]
    registration: Registration
    designed: Recorded[events.Designed] | None = None
    rehearsed: Recorded[events.Rehearsed] | None = None  # the latest
    frozen: Recorded[events.Frozen] | None = None
    timestamps: list[Recorded[events.Timestamped]] = field(default_factory=list)
    controls_unlocked: Recorded[events.ControlsUnlocked] | None = None
    controls: Recorded[events.ControlsAnalyzed] | None = None
    unlocked: Recorded[events.Unlocked] | None = None
    analyzed: Recorded[events.Analyzed] | None = None
    rolled_back: bool = False
    opened_by_others: list[str] = field(default_factory=list)  # studies that opened its outcomes before its freeze

    @property
    def protocol(self) -> Protocol:
        return parse_protocol(self.recorded.event.text)

    @property
    def brief(self) -> Brief:
        """With the design that a search chose, once it has."""
        brief = self.protocol.brief
        return replace(brief, plan=chosen_plan(brief.plan, self.designed.event.tried if self.designed else []))

    @property
    def receipt(self) -> Receipt | None:
        return Receipt.parse(self.frozen.event.receipt, "The recorded receipt") if self.frozen else None

    @property
    def gates(self) -> dict[str, GateResult]:
        """The design's, and that of the negative controls once they are open."""
        late = self.controls.event.controls.gate if self.controls else None
        return {**(self.designed.event.summary.gates if self.designed else {}), **({"max_ease": late} if late else {})}

    @property
    def state(self) -> State:
        return (
            "analyzed" if self.analyzed else "frozen" if self.frozen else "designed" if self.designed else "registered"
        )

    def is_same_study_as(self, other: "Version") -> bool:
        """Apart from the manuscript's text, which may rightly be written after the results."""
        changed = set(other.protocol.sections_changed_from(self.protocol))
        return self.registration is other.registration and changed <= {"manuscript"}

    @property
    def exclusions(self) -> list[events.Exclusion]:
        return self.registration.event.seal.exclusions + (self.designed.event.exclusions if self.designed else [])


@dataclass
class History:
    study: str
    log: list[Recorded[events.Event]] = field(default_factory=list)
    versions: list[Version] = field(default_factory=list)
    registrations: list[Registration] = field(default_factory=list)
    receipts: list[str] = field(default_factory=list)  # digests: its own, and any that a rollback had lost

    @property
    def current(self) -> Version:
        return self.versions[-1]

    @property
    def ever_frozen(self) -> bool:
        return any(version.frozen for version in self.versions)

    @property
    def outcomes_opened(self) -> bool:
        return any(version.unlocked or version.rolled_back or version.opened_by_others for version in self.versions)

    @property
    def not_blind(self) -> list[str]:
        return self.not_blind_in(self.current)

    def not_blind_in(self, version: Version) -> list[str]:
        """Why a version was not, or can no longer be, designed blind."""
        return why_not_blind(self.versions[: version.number])

    def is_prespecified(self, version: Version, name: str) -> bool:
        return is_prespecified(self.versions[: version.number], name)

    def follow(self, entry: Entry, event: events.Event) -> bool:
        """Takes in the next event, and says whether it could have happened at this point."""
        last = self.log[-1] if self.log else None
        self.log.append(Recorded(entry, event))
        if isinstance(event, events.Registered):
            if last is None or not isinstance(last.event, events.ProtocolRecorded):
                return False
            self.registrations.append(Registration(entry, event, last.event.text))
            self.versions[-1:] = [
                Version(len(self.versions) or 1, Recorded(last.entry, last.event), self.registrations[-1])
            ]
            return True
        if not self.versions:  # the first protocol becomes a version with its registration
            return last is None and isinstance(event, events.ProtocolRecorded)
        current = self.current
        match event:
            case events.ProtocolRecorded() if event.amendment or not self.ever_frozen:
                self.versions.append(Version(current.number + 1, Recorded(entry, event), current.registration))
            case events.Designed() if not current.designed:
                current.designed = Recorded(entry, event)
            case events.Rehearsed() if current.designed:
                current.rehearsed = Recorded(entry, event)
            case events.Frozen() if current.designed and not current.frozen:
                current.frozen = Recorded(entry, event)
                self.receipts.append(Receipt.parse(event.receipt, "The recorded receipt").digest)
            case events.Timestamped() if current.frozen:
                current.timestamps.append(Recorded(entry, event))
            case events.ControlsUnlocked() if current.frozen and not (current.controls_unlocked or current.unlocked):
                current.controls_unlocked, columns = Recorded(entry, event), set(current.protocol.control_columns)
                current.registration.take_keys(event.token, entry.position)
                return set(event.token.release.keys if event.token else ()) <= columns <= set(current.registration.keys)
            case events.ControlsAnalyzed() if (current.controls_unlocked or current.unlocked) and not current.controls:
                current.controls = Recorded(entry, event)
            case events.Unlocked() if current.frozen and not current.unlocked:
                current.unlocked, current.registration.is_unlocked = Recorded(entry, event), True
                current.registration.take_keys(event.token, entry.position)
                return set(current.protocol.outcome_columns) <= set(current.registration.keys)
            case events.Analyzed() if current.unlocked and not current.analyzed:
                current.analyzed = Recorded(entry, event)
            case events.RollbackFound():
                current.rolled_back = True
                self.receipts += event.receipts
            case _:
                return isinstance(event, events.Refused)
        return True


def read_histories(chain: Sequence[Entry]) -> dict[str, History]:
    histories: dict[str, History] = {}
    for entry in chain:
        history = histories.setdefault(entry.study, History(entry.study))
        try:
            in_order = history.follow(entry, events.EVENTS[entry.event].model_validate_json(entry.body))
        except (KeyError, ValidationError, InputError):
            raise damaged(f"ledger entry {entry.position} is not one that this version of prespec writes") from None
        if not in_order:
            raise damaged(f"ledger entry {entry.position} ({entry.event}) cannot follow the entries before it")
    if unregistered := [name for name, history in histories.items() if not history.versions]:
        raise damaged(f"the registration of `{unregistered[0]}` is missing")
    _note_shared_outcomes(histories)
    return histories


def _note_shared_outcomes(histories: dict[str, History]) -> None:
    openings = [
        (name, position, registration.marks([outcome]))
        for name, history in histories.items()
        for registration in history.registrations
        for outcome, position in registration.opened_at.items()
    ]
    for name, history in histories.items():
        for version in history.versions if len(histories) > 1 else ():
            marks = version.registration.marks(version.registration.event.seal.outcome_marks)
            if not any(marks & opened for other, _, opened in openings if other != name):
                continue  # and so the protocol need not be parsed
            marks -= version.registration.marks(version.protocol.control_columns)
            # Writing the manuscript does not move the freeze of a study that has its results.
            alike = [
                one for one in history.versions[: version.number] if one.unlocked and one.is_same_study_as(version)
            ]
            frozen = (alike[0] if alike else version).frozen
            until = frozen.entry.position if frozen else math.inf
            version.opened_by_others = sorted(
                {other for other, at, opened in openings if other != name and at < until and marks & opened}
            )
