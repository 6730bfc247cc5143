"""What a ledger entry can say. These shapes are part of the store's format: add to them, and change nothing."""

from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict

from analyzer.negative_controls import Controls
from analyzer.rehearsal import Rehearsal
from analyzer.results import Result
from designer.graph_evidence import GraphEvidence
from designer.identification import Identification
from designer.search import Tried
from designer.summary import DesignSummary

Blinding = Literal["self", "custodian"]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Event(Stored):
    kind: ClassVar[str]


class Artefact(Stored):
    """A table of the store."""

    table: str
    columns: list[str]
    digest: str
    categories: list[str] = []  # those of the columns that are stored as codes
    flags: list[str] = []  # and as bits


class Exclusion(Stored):
    where: str
    excluded: int
    unknown: int  # those of them for whom the criterion could not be judged


class Amendment(Stored):
    reason: str
    sections: list[str]
    diff: str
    outcomes_opened: bool


class ProtocolRecorded(Event):
    kind: ClassVar[str] = "protocol"
    text: str
    identification: Identification
    amendment: Amendment | None = None


class Seal(Stored):
    """What the key's holder signs. A mark is a keyed digest, so it lets nobody test a guess."""

    id: str
    first_id: str  # of the study's first seal, which an edit may have replaced
    study: str
    blinding: Blinding
    public_key: str
    protocol_digest: str
    screened: int
    exclusions: list[Exclusion]
    baseline_digest: str
    vault_digest: str
    source_mark: str
    outcome_marks: dict[str, list[str]]
    not_blind: list[str]  # what the store had already shown of these outcomes
    outside_digest: str | None = None  # of the population's sample


class Registered(Event):
    kind: ClassVar[str] = "registered"
    seal: Seal
    signature: str
    baseline: Artefact
    vault: Artefact
    sealed_columns: dict[str, str]  # with the reason
    outside: Artefact | None = None


class Designed(Event):
    kind: ClassVar[str] = "designed"
    fingerprint: str
    design: Artefact
    exclusions: list[Exclusion]  # by criteria added since the registration
    summary: DesignSummary
    tried: list[Tried] = []  # a search's candidates; the summary is that of the first in rank
    graph_evidence: GraphEvidence | None = None


class Rehearsed(Event):
    kind: ClassVar[str] = "rehearsed"
    rehearsal: Rehearsal


class Frozen(Event):
    kind: ClassVar[str] = "frozen"
    receipt: str


class Timestamped(Event):
    kind: ClassVar[str] = "timestamped"
    authority: str
    time: str
    response: str  # RFC 3161, in base 64


class Release(Stored):
    """The key's holder's consent to open the outcomes for one receipt."""

    study: str
    receipt: str  # its digest
    time: str
    keys: dict[str, str]
    released_before: str | None  # when the same outcomes were first released, if before this freeze


class Token(Stored):
    prespec_release: Literal[1] = 1
    release: Release
    signature: str


class ControlsUnlocked(Event):
    kind: ClassVar[str] = "controls unlocked"
    token: Token | None  # None where an earlier version had already opened them


class ControlsAnalyzed(Event):
    kind: ClassVar[str] = "controls analyzed"
    controls: Controls


class Unlocked(Event):
    kind: ClassVar[str] = "unlocked"
    token: Token | None  # None where an earlier version had already opened the same seal
    not_blind: list[str]  # what the other studies' data showed, once there was a key to compare them with


class Analyzed(Event):
    kind: ClassVar[str] = "analyzed"
    results: dict[str, Result]


class Refused(Event):
    kind: ClassVar[str] = "refused"
    step: str
    message: str


class RollbackFound(Event):
    """The key file knows of releases that this ledger does not."""

    kind: ClassVar[str] = "rollback found"
    receipts: list[str]


EVENTS: dict[str, type[Event]] = {event.kind: event for event in Event.__subclasses__()}
