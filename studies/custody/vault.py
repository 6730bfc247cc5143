"""Seals outcomes with AES-256-GCM, each under a key of its own.

A sealed column is eight bytes a unit whatever its type and its gaps, so a ciphertext's length shows only
how many units there are.
"""

import os
from collections.abc import Mapping

import numpy as np
import polars as pl
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from prespec_core.arrays import Floats
from prespec_core.parallel import in_parallel
from studies.record.digests import canonical
from studies.record.ledger import damaged

UNITS_IN_A_PART = 1 << 20
NONCE_BYTES = 12


def _context(baseline_digest: str, outcome: str, part: int) -> bytes:
    """Ties a part to its place, so that it cannot be moved or set beside other baseline data."""
    return canonical([baseline_digest, outcome, part])


def seal_outcomes(outcomes: Mapping[str, Floats], keys: Mapping[str, str], baseline_digest: str) -> pl.DataFrame:
    def sealed(place: tuple[str, int]) -> pl.DataFrame:
        name, part = place
        plain = np.ascontiguousarray(outcomes[name].ravel()[part * UNITS_IN_A_PART :][:UNITS_IN_A_PART], "<f8")
        cipher, nonce = AESGCM(bytes.fromhex(keys[name])), os.urandom(NONCE_BYTES)
        text = nonce + cipher.encrypt(nonce, plain.data.cast("B"), _context(baseline_digest, name, part))
        return pl.DataFrame({"outcome": [name], "part": [part], "ciphertext": [text]})

    places = [(name, part) for name, rows in outcomes.items() for part in range(-(-rows.size // UNITS_IN_A_PART))]
    return pl.concat(in_parallel(sealed, places), rechunk=False)


def open_outcomes(vault: pl.DataFrame, keys: Mapping[str, str], baseline_digest: str, units: int) -> dict[str, Floats]:
    """Each outcome has a row for each of its sealed columns."""
    parts: dict[str, list[bytes]] = {name: [] for name in keys}
    for name, part, sealed in vault.filter(pl.col("outcome").is_in(list(keys))).iter_rows(buffer_size=1):
        try:
            cipher, context = AESGCM(bytes.fromhex(keys[name])), _context(baseline_digest, name, part)
            parts[name].append(cipher.decrypt(sealed[:NONCE_BYTES], memoryview(sealed)[NONCE_BYTES:], context))
        except (InvalidTag, ValueError):
            raise damaged(f"the sealed outcome `{name}` does not open with its key") from None
    return {name: np.frombuffer(b"".join(plain), "<f8").reshape(-1, units) for name, plain in parts.items()}
