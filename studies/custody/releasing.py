"""The key's holder consents to one frozen design. Custodians and self-blinded studies both go through here."""

from prespec_core.errors import InputError, Refusal, VerificationError
from studies.custody.key_file import KeyFile, ReleaseNote
from studies.record.events import Release, Token
from studies.record.ledger import now
from studies.record.receipt import Receipt
from studies.record.signatures import is_signed, key_fingerprint


def require_own_seal(receipt: Receipt, key: KeyFile) -> None:
    content, seal = receipt.content, receipt.content.seal
    if seal.public_key != key.public_key:
        raise Refusal(
            f"The study `{content.study}` was not sealed with {key.path}, whose fingerprint is "
            f"{key_fingerprint(key.public_key)}. Use the key file that registered it."
        )
    if not is_signed(seal, content.seal_signature, key.public_key) or seal.study != content.study:
        raise VerificationError(
            "The baseline that this receipt describes is not the one that this key signed. Do not release it: "
            "the store was altered after the registration."
        )


def _for_other_plans(notes: list[ReleaseNote], receipt: Receipt) -> list[ReleaseNote]:
    plan, substance = receipt.content.plan_digest, receipt.substance_digest
    return [note for note in notes if note.plan != plan and note.substance != substance]


def lost_releases(receipt: Receipt, key: KeyFile) -> list[ReleaseNote]:
    """Releases of this study, for other plans, that the receipt's store has forgotten."""
    content = receipt.content
    return [
        note
        for note in _for_other_plans(key.notes, receipt)
        if note.seal == content.seal.first_id
        and note.receipt not in content.continues
        and not any(earlier.receipt == receipt.digest and not earlier.controls_only for earlier in key.notes)
    ]


def rollback_message(lost: list[ReleaseNote]) -> str:
    return (
        f"The key file shows that these outcomes were released on {lost[0].time[:10]} for another design or plan "
        f"(receipt {lost[0].receipt[:12]}), which this store does not hold: an older copy of it was put back."
    )


def release_outcomes(receipt: Receipt, key: KeyFile, controls_only: bool = False) -> Token:
    """The note is on disk before the token exists."""
    content, seal = receipt.content, receipt.content.seal
    if blocked := [name for name, gate in content.gates.items() if gate.blocks]:
        raise Refusal(f"The receipt shows that the gate `{blocked[0]}` failed and was not waived. Do not release it.")
    protocol = receipt.protocol
    if controls_only and not protocol.control_columns:
        raise InputError("The receipt's protocol has no outcome with `role: negative_control`. Leave out --controls.")
    wanted = protocol.control_columns if controls_only else protocol.outcome_columns
    outcomes = [name for name in wanted if name in seal.outcome_marks]
    real = {mark for name in protocol.real_columns for mark in seal.outcome_marks.get(name, ())}

    own = next((one for one in key.notes if (one.receipt, one.controls_only) == (receipt.digest, controls_only)), None)
    # Controls may lead to a better design, on record. But their keys open any mediators too.
    harmless = () if protocol.design.sealed_columns else content.continues
    earlier = [
        note
        for note in _for_other_plans(key.notes[: key.notes.index(own) if own else None], receipt)
        if (note.seal == seal.first_id and not (note.controls_only and note.receipt in harmless))
        # Another study of the same outcomes spoils nothing if this one was frozen first.
        or (real.intersection(note.outcome_marks) and note.time < content.frozen_at)
    ]
    if own is None:
        own = ReleaseNote(
            time=now(),
            study=content.study,
            seal=seal.first_id,
            outcome_marks=[mark for name in outcomes for mark in seal.outcome_marks[name]],
            receipt=receipt.digest,
            plan=content.plan_digest,
            controls_only=controls_only,
            substance=receipt.substance_digest,
        )
        key.note(own)
    release = Release(
        study=content.study,
        receipt=receipt.digest,
        time=own.time,
        keys=key.outcome_keys(seal.id, outcomes),
        released_before=earlier[0].time if earlier else None,
    )
    return Token(release=release, signature=key.sign(release))
