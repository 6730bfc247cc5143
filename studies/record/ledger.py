"""The hash chain. One chain runs through all the studies of a store."""

import getpass
import hashlib
import json
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import NamedTuple

from prespec_core.errors import VerificationError
from studies.record.digests import digest_of
from studies.record.events import Event

ORIGIN = "0" * 64
LIBRARIES = ("prespec", "numpy", "polars", "duckdb", "numba", "cryptography")


class Entry(NamedTuple):
    position: int
    study: str
    event: str
    time: str
    user: str
    software: str
    body: str
    previous: str
    hash: str

    @property
    def expected_hash(self) -> str:
        """The body enters by its digest, so a chain can be checked with some bodies withheld."""
        body = hashlib.sha256(self.body.encode()).hexdigest()
        return digest_of(
            [self.position, self.study, self.event, self.time, self.user, self.software, body, self.previous]
        )

    @property
    def versions(self) -> dict[str, str]:
        versions: dict[str, str] = json.loads(self.software)
        return versions


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@cache
def software_versions() -> dict[str, str]:
    return {**{name: metadata.version(name) for name in LIBRARIES}, "python": platform.python_version()}


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def next_entry(chain: Sequence[Entry], study: str, event: Event) -> Entry:
    previous = chain[-1].hash if chain else ORIGIN
    software = json.dumps(software_versions())
    entry = Entry(len(chain) + 1, study, event.kind, now(), _user(), software, event.model_dump_json(), previous, "")
    return entry._replace(hash=entry.expected_hash)


def check_chain(chain: Sequence[Entry], length: object, head: object) -> None:
    previous = ORIGIN
    for position, entry in enumerate(chain, 1):
        if entry.position != position:
            raise damaged(f"ledger entry {position} is missing, repeated or out of place")
        if not all(isinstance(cell, str) for cell in entry[1:]) or entry.hash != entry.expected_hash:
            raise damaged(f"ledger entry {position} has been altered")
        if entry.previous != previous:
            raise damaged(f"ledger entry {position} does not follow from the one before it")
        previous = entry.hash
    if (length, head) != (len(chain), previous):
        raise damaged(f"the ledger ends at entry {len(chain)}, which is not where the table `store` says it ends")


def damaged(what: str) -> VerificationError:
    return VerificationError(f"The record is damaged: {what}. Restore the store from a backup or its original copy.")
