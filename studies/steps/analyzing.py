"""Unlocks the outcomes of a frozen design, and runs exactly the frozen plan."""

import math
from pathlib import Path

from pydantic import ValidationError

from analyzer.results import Result
from prespec_core.errors import Refusal
from studies.custody.exposure import holdings_of, seen_before
from studies.custody.releasing import lost_releases, release_outcomes, rollback_message
from studies.files import read_text
from studies.record.events import Analyzed, RollbackFound, Token, Unlocked
from studies.record.history import Version
from studies.record.receipt import Receipt
from studies.record.signatures import is_signed
from studies.steps.verifying import check_record
from studies.study import Study


def read_token(path: Path) -> Token:
    try:
        return Token.model_validate_json(read_text(path, "release token"))
    except ValidationError:
        raise Refusal(
            f"{path} is not a whole release token. Ask the custodian for the file that `release` wrote."
        ) from None


def _require_valid(token: Token, receipt: Receipt, study: Study) -> None:
    if not is_signed(token.release, token.signature, receipt.content.seal.public_key):
        raise Refusal(f"The token was not signed by the key that sealed `{study.name}`, or has been altered since.")
    if token.release.receipt != receipt.digest:
        which = "an earlier freeze" if token.release.receipt in study.history.receipts else "another frozen design"
        raise Refusal(
            f"The token is for {which} (receipt {token.release.receipt[:12]}), and opens no other. "
            f"Send the custodian this one's receipt: `prespec freeze {study.name} -o FILE`."
        )


def _release_to_self(study: Study, receipt: Receipt) -> Token:
    if receipt.content.seal.blinding == "custodian":
        raise Refusal(
            f"A custodian holds the key to `{study.name}`. Send them the receipt (`prespec freeze {study.name} -o "
            "FILE`), "
            f"and unlock with the token that they return: `prespec analyze {study.name} --release TOKEN`."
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
    return release_outcomes(receipt, key)


def _opened_by_others(study: Study, version: Version, token: Token) -> list[str]:
    """Studies that opened the same outcomes between this one's registration and its freeze."""
    assert version.frozen
    since, until = version.registration.entry.position, version.frozen.entry.position
    others = [
        registration
        for name, history in study.histories.items()
        for registration in history.registrations
        if name != study.name and since < (registration.opened_at or 0) < until
    ]
    if not others:
        return []
    ours = holdings_of(study.store, version.registration, token.release.keys)
    return [
        reason
        for other in others
        for reason in seen_before(ours, holdings_of(study.store, other, other.keys), other.entry.study)
    ]


def _unlock(study: Study, receipt: Receipt, token: Token | None) -> None:
    version = study.current
    if token is None and not set(version.protocol.outcome_columns) <= set(version.registration.keys):
        token = _release_to_self(study, receipt)
    not_blind = study.history.not_blind + (_opened_by_others(study, version, token) if token else [])
    if token and token.release.released_before and not not_blind:
        not_blind = [
            f"The key file shows that the same outcomes were released on {token.release.released_before[:10]}, "
            "for another design or plan."
        ]
    study.record([Unlocked(token=token, not_blind=list(dict.fromkeys(not_blind)))])


def _stands_as_planned(name: str, result: Result, study: Study) -> bool:
    """Whether an amendment left this analysis, its design and its answer just as they were prespecified."""

    def essence(version: Version) -> object:
        protocol = version.protocol
        analysis = next((one for one in protocol.analyses if one.name == name), None)
        return analysis and version.designed and (analysis.model_dump(), version.designed.event.fingerprint)

    for version in study.history.versions[:-1]:
        earlier = version.analyzed.event.results.get(name) if version.analyzed else None
        if (
            earlier
            and earlier.prespecified
            and earlier.outcome == result.outcome
            and essence(version) == essence(study.current)
        ):
            pairs = ((earlier.estimate, result.estimate), (earlier.se, result.se))
            return all(math.isclose(one or 0, other or 0, rel_tol=1e-9) for one, other in pairs)
    return False


def analyze_study(study: Study, token_path: Path | None = None) -> None:
    check_record(study)
    with study.attempting("analyze"):
        receipt = study.current.receipt
        if receipt is None:
            raise Refusal(
                f"The study `{study.name}` is not frozen, so its outcomes stay sealed. "
                f"Freeze its design first, with `prespec freeze {study.name}`."
            )
        token = read_token(token_path) if token_path else None
        if token:
            _require_valid(token, receipt, study)
        if not study.current.unlocked:
            _unlock(study, receipt, token)
    if study.current.analyzed:
        return
    results = study.estimate(study.current)
    if study.history.not_blind:
        results = {
            name: result.model_copy(update={"prespecified": _stands_as_planned(name, result, study)})
            for name, result in results.items()
        }
    study.record([Analyzed(results=results)])
