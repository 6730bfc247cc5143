"""Opens a study in its store, and writes its files."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from prespec_core.errors import InputError, Refusal
from prespec_core.progress import announce
from studies.custody.key_file import KeyFile
from studies.custody.releasing import lost_releases, release_outcomes, require_own_seal, rollback_message
from studies.files import read_text, require_replaceable, write_text, writing
from studies.protocol.loading import ProtocolFile
from studies.record.events import Token
from studies.record.history import History, read_histories
from studies.record.receipt import Receipt
from studies.record.store import Access, CreatedMeanwhile, open_store
from studies.spreadsheets import as_spreadsheet_text
from studies.steps.exporting import rows_frame
from studies.steps.registering import register
from studies.steps.verifying import check_receipt, check_record
from studies.study import Study

BUNDLE_COMMENT = b"a prespec bundle"


@contextmanager
def registered(file: ProtocolFile, store: Path, custodian_key: Path | None, *, will_design: bool) -> Iterator[Study]:
    """The study, registered or with its edits recorded. Bad input leaves no new store behind."""
    with open_store(store, "create") as opened:
        study = Study(opened, file.protocol.study)
        try:
            register(study, file, custodian_key, will_design=will_design)
        except CreatedMeanwhile:
            study = Study(opened, file.protocol.study)
            register(study, file, custodian_key)
        yield study


@contextmanager
def existing(name: str, store: Path, access: Access) -> Iterator[Study]:
    with open_store(store, access) as opened:
        study = Study(opened, name)
        study.require_registered()
        yield study


def histories_in(store: Path) -> dict[str, History]:
    if not store.exists():
        return {}
    with open_store(store, "read") as opened:
        return read_histories(opened.chain)


def report_path(study: Study, output: Path | None) -> Path:
    path = output or Path(f"{study.name}.html")
    if output is None or path.suffix.lower() not in (".html", ".htm"):
        require_replaceable(path, b'name="generator" content="prespec"', "report")
    return path


def write_report(study: Study, path: Path, mask_below: int | None = None) -> Path:
    from reports.page import render_report

    check_record(study)
    announce("Writing the report")
    write_text(path, render_report(study.history, mask_below))
    return path


def receipt_path(study: Study, output: Path | None) -> Path:
    """An amended study's receipt gets a name of its own, so that the earlier one stays."""
    amended = study.current.recorded.event.amendment is not None
    path = output or Path(f"{study.name}{f'.{study.current.number}' if amended else ''}.receipt.json")
    require_replaceable(path, b'"prespec_receipt"', "receipt")
    return path


def write_receipt(study: Study, receipt: Receipt, path: Path) -> None:
    """A receipt that this store cannot write again is evidence, so it is moved aside and not replaced."""
    if path.exists() and path.stat().st_size:
        earlier = read_receipt(path)
        if all(version.receipt != earlier for version in study.history.versions):
            write_text(path.with_name(f"{path.stem}.{earlier.digest[:12]}{path.suffix}"), earlier.text)
    write_text(path, receipt.text)


def read_receipt(path: Path) -> Receipt:
    return Receipt.parse(read_text(path, "receipt"), str(path))


def read_own_receipt(path: Path, key_path: Path) -> tuple[Receipt, KeyFile]:
    receipt, key = read_receipt(path), KeyFile.read(key_path)
    require_own_seal(receipt, key)
    return receipt, key


def require_controls_passed(receipt: Receipt, store: Path) -> None:
    """A token's holder can read the outcomes whatever a gate says, so the custodian recomputes it before signing."""
    from studies.steps.controls import require_unbiased
    from studies.steps.recomputing import recompute

    if receipt.protocol.design.gates.max_ease is None:
        return
    # The copy that the custodian kept from the registration is often at hand, and ends before the freeze.
    history = histories_in(store).get(receipt.content.study)
    if history is None or history.log[-1].entry.position <= receipt.content.ledger_entries:
        raise Refusal(
            "The gate `max_ease` holds these outcomes shut until the negative controls pass. Release those first, with "
            "--controls. Then get the analyst's store as it is now, and name it here with --store."
        )
    with existing(receipt.content.study, store, "read") as study:
        check_record(study)
        require_unbiased(check_receipt(study, receipt))
        recompute(study)


def write_release(receipt: Receipt, key: KeyFile, output: Path, post_hoc: bool, controls_only: bool) -> Token:
    require_replaceable(output, b'"prespec_release"', "release token")
    if (lost := lost_releases(receipt, key)) and not post_hoc:
        raise Refusal(f"{rollback_message(lost)} To release it all the same, with its results marked, add --post-hoc.")
    with writing(output) as draft:
        draft.touch(mode=0o600)  # its holder can read the outcomes
        token = release_outcomes(receipt, key, controls_only)
        draft.write_text(token.model_dump_json(indent=1) + "\n", encoding="utf-8")
    return token


def write_bundle(study: Study, path: Path, with_rows: bool) -> None:
    from reports.bundle import RESULT_COLUMNS, bundle_files, result_rows

    if path.suffix.lower() != ".zip":
        raise InputError(f"A bundle is a zip archive. Give {path} the ending .zip.")
    require_replaceable(path, BUNDLE_COMMENT, "bundle")
    check_record(study)
    files = bundle_files(study.history, study.store.chain)
    results = pl.DataFrame(result_rows(study.history), RESULT_COLUMNS, infer_schema_length=None)
    files["results.csv"] = as_spreadsheet_text(results).write_csv()
    if with_rows:
        files["units.csv"] = as_spreadsheet_text(rows_frame(study)).write_csv()
    with writing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = BUNDLE_COMMENT
        for name, text in files.items():
            archive.writestr(name, text)
