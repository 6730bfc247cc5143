"""Records a protocol: the first time, as an edit, or as an amendment."""

import difflib
from pathlib import Path

import numpy as np
import polars as pl

from prespec_core.errors import InputError, Refusal
from studies.custody.exposure import holdings_of, refuse_sealed_names
from studies.custody.key_file import KeyFile, beside
from studies.intake.outside import outside_changed
from studies.intake.source import FRAME_MARK, mark_source
from studies.intake.splitting import split_source
from studies.intake.units import assemble_units, why_source_is_needed
from studies.intake.values import spelt_out
from studies.protocol.loading import ProtocolFile
from studies.record.digests import table_digest
from studies.record.events import Amendment, ProtocolRecorded, Refused
from studies.steps.sealing import seal_source
from studies.study import Study


def register(study: Study, file: ProtocolFile, custodian_key: Path | None, *, will_design: bool = False) -> None:
    """Registers a new study, or records the edits made to a registered one."""
    if study.is_registered:
        record_edits(study, file, custodian_key)
        return
    if custodian_key and custodian_key.resolve() == beside(study.store.path).resolve():
        raise InputError(
            f"{custodian_key} is where a self-blinded store keeps its key. Give the custodian's another name."
        )
    key_path = custodian_key or beside(study.store.path)
    for other in study.histories if not (custodian_key or key_path.exists()) else ():
        registration = study.histories[other].current.registration
        if registration.is_shut and registration.event.seal.blinding == "self":
            raise Study(study.store, other).lost_key()  # a new key would take the lost one's place
    with study.attempting("register"):
        seal_source(study, file, key_path, "custodian" if custodian_key else "self", will_design=will_design)


def _key_in_force(study: Study, custodian_key: Path | None) -> KeyFile | None:
    if custodian_key is None:
        return study.own_key()
    key, seal = KeyFile.read(custodian_key), study.current.registration.event.seal
    if key.public_key != seal.public_key:
        how = "self-blinded" if seal.blinding == "self" else "with another custodian's key"
        raise Refusal(f"The study `{study.name}` was registered {how}. Use that key, or register it in a new store.")
    return key


def _why_source_is_absent(study: Study, file: ProtocolFile) -> str | None:
    """A file never stands in for the frame that was registered in its place."""
    registration = study.current.registration
    if file.frame or file.protocol.data.source != registration.roles.protocol.data.source:
        return None
    if registration.event.seal.source_mark.startswith(FRAME_MARK):
        return "that was a data frame. Pass it as `data`, from Python"
    return None if file.source.exists() else f"{file.source} is not there. Put it back"


def _source_changed(study: Study, file: ProtocolFile, key: KeyFile | None) -> bool:
    registration = study.current.registration
    seal = registration.event.seal
    if file.protocol.data.source != registration.roles.protocol.data.source or _why_source_is_absent(study, file):
        return False
    if key:
        return mark_source(file.source, registration.roles, key.mark) != seal.source_mark
    if seal.blinding == "custodian" and not registration.is_unlocked:
        return False  # the analyst's commands never read the source
    intake, opened = (
        split_source(file.source, registration.roles),
        holdings_of(study.store, registration, registration.keys),
    )
    coded = registration.event.baseline.categories  # none, in a store that an earlier version wrote
    baseline = pl.DataFrame([one if one.name in coded else spelt_out(one) for one in intake.baseline])
    return table_digest(baseline) != seal.baseline_digest or not all(
        np.array_equal(np.sort(values), np.sort(intake.outcomes[name]), equal_nan=True)
        for name, values in opened.outcomes.items()
    )


def _changes(study: Study, file: ProtocolFile, key: KeyFile | None) -> list[str]:
    sections = file.protocol.sections_changed_from(study.current.protocol)
    registration = study.current.registration
    if outside_changed(file.path.parent, file.protocol, registration.roles.protocol, registration.event.seal):
        sections.append("outside sample")
    return [*sections, "source file"] if _source_changed(study, file, key) else sections


def _refuse_changes(study: Study, file: ProtocolFile, changes: list[str]) -> Refusal:
    parts = ["the data frame" if file.frame and one == "source file" else one for one in changes]
    what = f"{file.path.name} differs from the study on record ({', '.join(parts)})"
    if study.history.ever_frozen:
        return Refusal(
            f"{what}, and the study has been frozen. Undo the edit, or put it on record with "
            f'`prespec amend {file.path.name} --reason "..."`.'
        )
    return Refusal(f"{what}. Record the edit and see its design first, with `prespec design {file.path.name}`.")


def require_unedited(study: Study, file: ProtocolFile, step: str) -> None:
    with study.attempting(step):
        if changes := _changes(study, file, study.own_key()):
            raise _refuse_changes(study, file, changes)


def record_edits(study: Study, file: ProtocolFile, custodian_key: Path | None = None) -> None:
    with study.attempting("edit"):
        key = _key_in_force(study, custodian_key)
        changes = _changes(study, file, key)
        if changes and study.history.ever_frozen:
            raise _refuse_changes(study, file, changes)
        if changes:
            _record_version(study, file, key, changes)


def amend(study: Study, file: ProtocolFile, reason: str, custodian_key: Path | None = None) -> None:
    if not reason.strip():
        raise InputError("An amendment needs its reason. Give it with --reason.")
    with study.attempting("amend"):
        key, current = _key_in_force(study, custodian_key), study.current
        changes = _changes(study, file, key)
        if not changes and not current.rolled_back:
            raise InputError(f"{file.path} says the same as version {current.number} on record. Edit it first.")
        before, after = current.recorded.event.text.splitlines(), file.text.splitlines()
        diff = difflib.unified_diff(
            before, after, f"version {current.number}", f"version {current.number + 1}", lineterm=""
        )
        opened = study.history.outcomes_opened
        amendment = Amendment(reason=reason.strip(), sections=changes, diff="\n".join(diff), outcomes_opened=opened)
        _record_version(study, file, key, changes, amendment)


def _record_version(
    study: Study, file: ProtocolFile, key: KeyFile | None, changes: list[str], amendment: Amendment | None = None
) -> None:
    try:
        _store_version(study, file, key, changes, amendment)
    except InputError:
        # The message itself may quote a unit's data, which the ledger never holds.
        study.record([Refused(step="edit", message=f"An edit ({', '.join(changes)}) did not fit the data.")])
        raise


def _store_version(
    study: Study, file: ProtocolFile, key: KeyFile | None, changes: list[str], amendment: Amendment | None = None
) -> None:
    for earlier in study.history.registrations:
        refuse_sealed_names(file.roles.baseline, earlier)
    registration = study.current.registration
    blinding = registration.event.seal.blinding
    need = next((f"follows a change of the {one}" for one in ("source file", "outside sample") if one in changes), None)
    need = need or why_source_is_needed(file.roles, registration.roles)
    if need is None:
        baseline, outside = study.table(registration.event.baseline), study.outside(study.current)
        units = assemble_units(baseline, file.roles, registration.roles, file.identification.adjustment_set, outside)
        study.record(
            [ProtocolRecorded(text=file.text, identification=file.identification, amendment=amendment)], units=units
        )
    elif key is None and blinding == "self":
        raise study.lost_key()
    elif key is None:
        command = "amend PROTOCOL --reason TEXT" if amendment else "register PROTOCOL"
        raise Refusal(
            f"This edit {need}, so it needs the source and the key. Give the custodian the store and the protocol, "
            f"to run `prespec {command} --key FILE`."
        )
    elif absent := _why_source_is_absent(study, file):
        raise Refusal(f"This edit {need}, so it needs the source, and {absent}.")
    else:
        seal_source(study, file, key.path, blinding, amendment)
