"""Takes a release, from the custodian or from the key beside the store, and puts the unlock on record."""

from pathlib import Path

from pydantic import ValidationError

from prespec_core.errors import Refusal
from studies.custody.exposure import holdings_of, seen_before
from studies.custody.releasing import lost_releases, release_outcomes, rollback_message
from studies.files import read_text
from studies.record.events import RollbackFound, Token, Unlocked
from studies.record.receipt import Receipt
from studies.record.signatures import is_signed
from studies.study import Study


def read_token(path: Path) -> Token:
    try:
        return Token.model_validate_json(read_text(path, "release token"))
    except ValidationError:
        raise Refusal(
            f"{path} is not a whole release token. Ask the custodian for the file that `release` wrote."
        ) from None


def require_valid(token: Token, receipt: Receipt, study: Study) -> None:
    if not is_signed(token.release, token.signature, receipt.content.seal.public_key):
        raise Refusal(f"The token was not signed by the key that sealed `{study.name}`, or has been altered since.")
    if token.release.receipt != receipt.digest:
        which = "an earlier freeze" if token.release.receipt in study.history.receipts else "another frozen design"
        raise Refusal(
            f"The token is for {which} (receipt {token.release.receipt[:12]}), and opens no other. "
            f"Send the custodian this one's receipt: `prespec freeze {study.name} -o FILE`."
        )


def release_to_self(study: Study, receipt: Receipt, controls_only: bool = False) -> Token:
    if receipt.content.seal.blinding == "custodian":
        raise Refusal(
            f"A custodian holds the key to `{study.name}`. Send them the receipt (`prespec freeze {study.name}`), and "
            f"unlock with the token that they return: `prespec analyze {study.name} --release TOKEN`."
        )
    key = study.own_key()
    if key is None:
        raise study.lost_key()
    if lost := lost_releases(receipt, key):
        if not study.current.rolled_back:
            study.record([RollbackFound(receipts=[note.receipt for note in lost])])
        raise Refusal(
            f"{rollback_message(lost)} Go back to the newer store, or go on post hoc with "
            '`prespec amend PROTOCOL --reason "..."`.'
        )
    return release_outcomes(receipt, key, controls_only)


def _shown_by_others(study: Study, token: Token) -> list[str]:
    """What other studies opened or stored between this one's registration and its freeze."""
    version = study.current
    assert version.frozen
    since, until = version.registration.entry.position, version.frozen.entry.position
    others = [
        other
        for name, history in study.histories.items()
        for other in history.registrations
        if name != study.name and any(since < at < until for at in (other.entry.position, *other.opened_at.values()))
    ]
    if not others:
        return []
    ours = holdings_of(study.store, version.registration, token.release.keys)
    theirs = (holdings_of(study.store, other, other.keys_before(until)) for other in others)
    return list(dict.fromkeys(reason for other in theirs for reason in seen_before(ours, other)))


def unlock(study: Study, receipt: Receipt, token: Token | None) -> None:
    version = study.current
    if token is None and not set(version.protocol.outcome_columns) <= set(version.registration.keys):
        token = release_to_self(study, receipt)
    study.record([Unlocked(token=token, not_blind=_shown_by_others(study, token) if token else [])])
