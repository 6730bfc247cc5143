"""Reads a protocol, and reports all of its faults at once."""

import copy
import operator
from dataclasses import dataclass
from functools import lru_cache, reduce
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from designer.identification import Identification
from prespec_core.errors import InputError, Problem, Refusal
from prespec_core.settings import UnknownKey
from studies.files import read_text
from studies.protocol.checks import column_problems, plan_problems
from studies.protocol.document import Document, read_document
from studies.protocol.messages import explain
from studies.protocol.model import Protocol
from studies.protocol.roles import Roles

if TYPE_CHECKING:
    from studies.intake.formats.frames import Frame

_last_loaded: dict[str, Protocol] = {}  # by its text, which is about to be read back from the ledger


@dataclass(frozen=True)
class ProtocolFile:
    """A protocol that is valid, and whose effect is identified."""

    path: Path
    text: str
    roles: Roles
    identification: Identification
    frame: "Frame | None" = None  # in place of `data.source`

    @property
    def protocol(self) -> Protocol:
        return self.roles.protocol

    @property
    def source(self) -> "Path | Frame":
        return self.frame or self.path.parent / self.protocol.data.source


def _validate(document: Document) -> tuple[Protocol | None, list[Problem]]:
    """An unknown key does not hide the faults behind it: the protocol is read again without it."""
    try:
        return Protocol.model_validate(document.content), []
    except ValidationError as error:
        details = error.errors()
    problems = [explain(detail, document.content) for detail in details]
    if not all(isinstance(detail["input"], UnknownKey) for detail in details):
        return None, problems
    content = copy.deepcopy(document.content)
    for problem in problems:
        del reduce(operator.getitem, problem.place[:-1], content)[problem.place[-1]]
    try:
        return Protocol.model_validate(content), problems
    except ValidationError as error:
        return None, problems + [explain(detail, content) for detail in error.errors()]


def _all_at_once(document: Document, problems: list[Problem]) -> InputError:
    located = [(document.line_of(place), message) for place, message in problems] + document.repeated
    ordered = sorted(dict.fromkeys(located), key=lambda fault: fault[0])
    return InputError("\n".join(f"{document.origin}:{line}: {message}" for line, message in ordered))


def load_protocol(path: Path) -> ProtocolFile:
    text = read_text(path, "protocol")
    document = read_document(text, str(path))
    protocol, problems = _validate(document)
    if protocol is None:
        raise _all_at_once(document, problems)
    roles, identification, unidentified = Roles(protocol), None, None
    if faults := list(column_problems(roles)):
        problems += faults
    else:
        try:
            identification = protocol.design.identify(roles.question)
        except Refusal as refusal:
            unidentified = refusal
    problems += plan_problems(protocol, identification)
    if problems or document.repeated:
        raise _all_at_once(document, problems)
    if identification is None:
        raise Refusal(f"{path}:{document.line_of(('dag',))}: {unidentified}")
    _last_loaded.clear()
    _last_loaded[text] = protocol
    return ProtocolFile(path, text, roles, identification)


@lru_cache(maxsize=64)
def parse_protocol(text: str) -> Protocol:
    """For a protocol on record, which passed its checks when it was recorded."""
    if loaded := _last_loaded.get(text):
        return loaded
    document = read_document(text, "the recorded protocol")
    protocol, problems = _validate(document)
    if protocol is None or problems:
        raise _all_at_once(document, problems)
    return protocol


def study_named_in(path: Path) -> str:
    """Only the name, so that a study's record can be read while its protocol is being edited."""
    name = read_document(read_text(path, "protocol"), str(path)).content.get("study")
    if not isinstance(name, str):
        raise InputError(f"{path}:1: The protocol needs `study`. Add it.")
    return name.strip()
