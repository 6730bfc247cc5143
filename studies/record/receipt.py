"""The receipt of a freeze: short, public, and enough to hold a store to what was frozen."""

import hashlib
import json
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from designer.summary import GateResult
from prespec_core.errors import InputError
from studies.protocol.loading import parse_protocol
from studies.protocol.model import Protocol
from studies.record.digests import canonical, digest_of
from studies.record.events import Seal, Stored


class ReceiptContent(Stored):
    prespec_receipt: Literal[1] = 1
    study: str
    version: int
    frozen_at: str
    ledger_entries: int  # the ledger's length and last hash just before the freeze
    ledger_head: str
    design_fingerprint: str
    design_digest: str
    gates: dict[str, GateResult]
    continues: list[str]  # the digests of the study's earlier receipts
    seal: Seal
    seal_signature: str
    protocol: list[str]

    def as_text(self) -> str:
        return json.dumps(self.model_dump(exclude_none=True), indent=1, ensure_ascii=False) + "\n"

    @property
    def plan_digest(self) -> str:
        """Equal for two freezes of the same design and plan, as when a study is replicated."""
        return digest_of([self.protocol, self.design_fingerprint])


@dataclass(frozen=True)
class Receipt:
    text: str
    content: ReceiptContent
    canonical: bytes  # the JSON value alone, so line ends and indentation may change in transit

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.canonical).hexdigest()

    @property
    def protocol(self) -> Protocol:
        return parse_protocol("\n".join(self.content.protocol))

    @property
    def substance_digest(self) -> str:
        """Equal too where only comments, layout or the manuscript differ."""
        settings = self.protocol.model_dump(mode="json", exclude={"manuscript"})
        return digest_of([json.dumps(settings), self.content.design_fingerprint])

    @classmethod
    def parse(cls, text: str, origin: str) -> "Receipt":
        try:
            return cls(text, ReceiptContent.model_validate_json(text), canonical(json.loads(text)))
        except (ValidationError, ValueError):
            raise InputError(
                f"{origin} is not a whole prespec receipt. Copy it again, or write it with `prespec freeze STUDY "
                "-o FILE`."
            ) from None
