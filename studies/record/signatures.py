"""Checks Ed25519 signatures. It needs no secret."""

import hashlib

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from studies.record.digests import canonical
from studies.record.events import Release, Seal


def signed_bytes(statement: Seal | Release) -> bytes:
    """Defaults are left out, so that a field added in a later version leaves old signatures valid."""
    purpose = "prespec seal" if isinstance(statement, Seal) else "prespec release"
    return canonical([purpose, statement.model_dump(exclude_defaults=True)])


def is_signed(statement: Seal | Release, signature: str, public_key: str) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(
            bytes.fromhex(signature), signed_bytes(statement)
        )
    except (InvalidSignature, ValueError):
        return False
    return True


def key_fingerprint(public_key: str) -> str:
    digest = hashlib.sha256(bytes.fromhex(public_key)).hexdigest()
    return " ".join(digest[start : start + 4] for start in range(0, 32, 4))
