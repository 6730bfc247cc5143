"""The key file: one secret, and a note of every release made with it. Lines are only ever added."""

import hmac
import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import Field, ValidationError

from prespec_core.errors import InputError
from studies.files import cannot_write, read_text, writing
from studies.record.digests import canonical
from studies.record.events import Release, Seal, Stored
from studies.record.signatures import signed_bytes


class _Secret(Stored):
    prespec_key: Literal[1]
    secret: str = Field(pattern="^[0-9a-f]{64}$")


class ReleaseNote(Stored):
    time: str
    study: str
    seal: str
    outcome_marks: list[str]
    receipt: str
    plan: str
    controls_only: bool = False
    substance: str | None = None  # as `plan`, but without the protocol's layout and its manuscript


def beside(store: Path) -> Path:
    """Where a self-blinded store keeps its key."""
    return store.with_name(store.name + ".key")


def _add_line(path: Path, line: str, mode: str) -> None:
    with open(path, mode, encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(line)
        file.flush()
        os.fsync(file.fileno())


@dataclass(frozen=True)
class KeyFile:
    path: Path
    secret: bytes
    notes: list[ReleaseNote]

    @classmethod
    def read(cls, path: Path) -> "KeyFile":
        first, *others = read_text(path, "key file").splitlines() or [""]
        try:
            secret = _Secret.model_validate_json(first).secret
            # A line without its brace was cut short by a crash, before its release was handed out.
            notes = [ReleaseNote.model_validate_json(line) for line in others if line.rstrip().endswith("}")]
        except ValidationError:
            raise InputError(f"{path} is not a prespec key file, and was left as it is. Name another.") from None
        return cls(path, bytes.fromhex(secret), notes)

    @classmethod
    def read_or_create(cls, path: Path) -> "KeyFile":
        if not path.exists():
            with writing(path, replace=False) as draft:
                _add_line(draft, _Secret(prespec_key=1, secret=secrets.token_hex(32)).model_dump_json(), "x")
        return cls.read(path)

    def note(self, note: ReleaseNote) -> None:
        try:
            _add_line(self.path, "\n" + note.model_dump_json(), "a")
        except OSError as error:
            raise cannot_write(self.path, error) from None
        self.notes.append(note)

    def _derive(self, *purpose: str) -> bytes:
        return HKDF(hashes.SHA256(), 32, salt=None, info=canonical(["prespec", *purpose])).derive(self.secret)

    @cached_property
    def _signer(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self._derive("signing"))

    @property
    def public_key(self) -> str:
        return self._signer.public_key().public_bytes_raw().hex()

    def sign(self, statement: Seal | Release) -> str:
        return self._signer.sign(signed_bytes(statement)).hex()

    def outcome_keys(self, seal_id: str, outcomes: Iterable[str]) -> dict[str, str]:
        return {name: self._derive("outcome", seal_id, name).hex() for name in outcomes}

    def mark(self, content: bytes) -> str:
        """Keyed by a secret that no release gives away."""
        return hmac.new(self._derive("marks"), content, "sha256").hexdigest()
