"""Checks that the record is whole. Opening the store has already checked the chain and the order of events."""

from collections.abc import Iterable, Iterator

from prespec_core.errors import VerificationError
from prespec_core.progress import announce
from prespec_core.wording import join, names
from studies.record.digests import digest_of
from studies.record.events import Artefact, Designed, Registered
from studies.record.history import History, Registration, Version
from studies.record.ledger import damaged
from studies.record.packing import table_names
from studies.record.receipt import Receipt
from studies.record.signatures import is_signed
from studies.study import Study


def artefacts(history: History) -> Iterator[Artefact]:
    for recorded in history.log:
        if isinstance(recorded.event, Registered):
            yield from filter(None, (recorded.event.baseline, recorded.event.vault, recorded.event.outside))
        elif isinstance(recorded.event, Designed):
            yield recorded.event.design


def _registration_faults(registration: Registration, first: Registration) -> Iterator[str]:
    event, seal = registration.event, registration.event.seal
    signed = (seal.study, seal.protocol_digest, seal.baseline_digest, seal.vault_digest, seal.public_key)
    found = (
        registration.entry.study,
        digest_of(registration.protocol_text),
        event.baseline.digest,
        event.vault.digest,
        first.event.seal.public_key,
    )
    same_outside = seal.outside_digest == (event.outside.digest if event.outside else None)
    if signed != found or not same_outside or not is_signed(seal, event.signature, seal.public_key):
        yield f"the registration in entry {registration.entry.position} is not the one that the key signed"


def _version_faults(history: History, version: Version) -> Iterator[str]:
    receipt, registered = version.receipt, version.registration.event
    if not (receipt and version.frozen and version.designed):
        return
    content, entry, designed = receipt.content, version.frozen.entry, version.designed.event
    for what, claimed, found in (
        ("place in the ledger", (content.ledger_entries + 1, content.ledger_head), (entry.position, entry.previous)),
        ("protocol", "\n".join(content.protocol), version.recorded.event.text),
        ("registration", (content.seal, content.seal_signature), (registered.seal, registered.signature)),
        ("design", (content.design_digest, content.design_fingerprint), (designed.design.digest, designed.fingerprint)),
        ("gates", content.gates, designed.summary.gates),
    ):
        if claimed != found:
            yield f"the receipt in entry {entry.position} differs from the record in its {what}"
    if designed.summary.blocking_gates:
        yield f"entry {entry.position} freezes a design that failed a gate"
    for opening in (version.controls_unlocked, version.unlocked):
        if opening and (token := opening.event.token):
            signed = is_signed(token.release, token.signature, content.seal.public_key)
            if token.release.receipt != receipt.digest or not signed:
                yield f"the unlock in entry {opening.entry.position} was not signed for its receipt"
    if version.unlocked and version.protocol.design.gates.max_ease:
        judged = version.controls
        gate = judged and judged.entry.position < version.unlocked.entry.position and judged.event.controls.gate
        if not gate or gate.blocks:
            yield f"entry {version.unlocked.entry.position} unlocks outcomes that the gate `max_ease` held shut"
    for name, result in version.analyzed.event.results.items() if version.analyzed else ():
        if result.prespecified and not history.is_prespecified(version, name):
            yield f"the result `{name}` of version {version.number} is post hoc, and is marked as prespecified"


def check_record(study: Study) -> None:
    """Checks the signatures, and every table that the study's entries point to."""
    history = study.history
    faults = [fault for one in history.registrations for fault in _registration_faults(one, history.registrations[0])]
    faults += [fault for version in history.versions for fault in _version_faults(history, version)]
    if faults:
        raise damaged(join(faults))
    _check_tables(study, artefacts(history))


def _check_tables(study: Study, expected: Iterable[Artefact]) -> None:
    for artefact in expected:
        if artefact not in study.store.checked:
            announce(f"Checking {artefact.table}")
            study.store.read(artefact)


def check_store(study: Study) -> None:
    """Also the other studies' tables, since they decide whether this one was blind, and that there are no more."""
    check_record(study)
    known = [artefact for history in study.histories.values() for artefact in artefacts(history)]
    _check_tables(study, known)
    accounted = {name for artefact in known for name in table_names(artefact)}
    if strays := sorted(study.store.tables() - {"store", "ledger", *accounted}):
        raise damaged(f"the ledger does not account for the table {names(strays)}")


def check_receipt(study: Study, receipt: Receipt) -> Version:
    """The version that the receipt froze. The receipt holds the chain's head, so it vouches for all before it."""
    for version in study.history.versions:
        if (recorded := version.receipt) and recorded.digest == receipt.digest:
            return version
    content, chain = receipt.content, study.store.chain
    if content.study != study.name:
        why = f"it is for the study `{content.study}`"
    elif content.ledger_entries >= len(chain):
        why = f"the ledger ends at entry {len(chain)}, before the freeze, so this is an older or another copy"
    elif content.ledger_entries < 1 or chain[content.ledger_entries - 1].hash != content.ledger_head:
        why = f"entry {content.ledger_entries} has another hash, so the ledger was rebuilt or is another store's"
    else:
        why = "the freeze on record differs from it, so either the receipt was edited or the study was frozen anew"
    raise VerificationError(f"The store does not continue the receipt: {why}.")
