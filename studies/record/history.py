"""A study's history, read from the ledger: the versions of its protocol, and how far each came."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, Literal, TypeVar

from pydantic import ValidationError

from prespec_core.errors import InputError
from studies.protocol.loading import parse_protocol
from studies.protocol.model import Protocol
from studies.protocol.roles import Roles
from studies.record import events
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
    opened_at: int | None = None  # the ledger position of its first unlock
    keys: dict[str, str] = field(default_factory=dict)  # of the outcomes that have been unlocked

    @cached_property
    def roles(self) -> Roles:
        return Roles(parse_protocol(self.protocol_text))


@dataclass
class Version:
    number: int
    recorded: Recorded[events.ProtocolRecorded]
    registration: Registration
    designed: Recorded[events.Designed] | None = None
    frozen: Recorded[events.Frozen] | None = None
    timestamps: list[Recorded[events.Timestamped]] = field(default_factory=list)
    unlocked: Recorded[events.Unlocked] | None = None
    analyzed: Recorded[events.Analyzed] | None = None
    rolled_back: bool = False

    @property
    def protocol(self) -> Protocol:
        return parse_protocol(self.recorded.event.text)

    @property
    def receipt(self) -> Receipt | None:
        return Receipt.parse(self.frozen.event.receipt, "The recorded receipt") if self.frozen else None

    @property
    def state(self) -> State:
        return (
            "analyzed" if self.analyzed else "frozen" if self.frozen else "designed" if self.designed else "registered"
        )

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
        return any(version.unlocked or version.rolled_back for version in self.versions)

    @property
    def not_blind(self) -> list[str]:
        """Why the current version was not, or can no longer be, designed blind."""
        current = self.current
        if current.unlocked:
            return current.unlocked.event.not_blind
        reasons = [reason for registration in self.registrations for reason in registration.event.not_blind]
        if any(version.unlocked for version in self.versions):
            reasons.append("The protocol was amended after the outcomes had been opened.")
        if any(version.rolled_back for version in self.versions):
            reasons.append("The outcomes had been released for a design that this copy of the store does not hold.")
        return list(dict.fromkeys(reasons))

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
            case events.Frozen() if current.designed and not current.frozen:
                current.frozen = Recorded(entry, event)
                self.receipts.append(Receipt.parse(event.receipt, "The recorded receipt").digest)
            case events.Timestamped() if current.frozen:
                current.timestamps.append(Recorded(entry, event))
            case events.Unlocked() if current.frozen and not current.unlocked:
                current.unlocked = Recorded(entry, event)
                current.registration.opened_at = current.registration.opened_at or entry.position
                current.registration.keys |= event.token.release.keys if event.token else {}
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
    return histories
