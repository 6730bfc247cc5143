"""Commands that read the record, and change nothing in it."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from prespec.commands.common import (
    DEFAULT_STORE,
    JsonOption,
    OutputOption,
    RequiredOutput,
    StoreOption,
    StudyArgument,
    store_option,
    wrote,
)
from prespec.console import command
from prespec_core.errors import VerificationError


def report(
    target: StudyArgument, output: OutputOption = None, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Write one HTML file: a design report while blind, and the full report after."""
    from prespec.workflow import Target, existing, report_path, write_report

    with command(as_json) as console, existing(Target(target), store, "read") as study:
        console.answer |= {"study": study.name, "state": study.current.state}
        wrote(console, "report", write_report(study, report_path(study, output)))


def verify(
    target: StudyArgument,
    receipt: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A receipt that the store must continue.")
    ] = None,
    recompute: Annotated[bool, typer.Option("--recompute", help="Redo the design and the analysis.")] = False,
    authority_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The timestamp authority's root, as PEM.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Check the ledger, the signatures and every stored table."""
    from prespec.workflow import Target, existing, read_receipt
    from studies.record.store import NewerFormat
    from studies.steps.auditing import audit

    with command(as_json) as console:
        console.answer["verified"] = False
        try:
            with existing(Target(target), store, "read") as study:
                findings = audit(study, read_receipt(receipt) if receipt else None, recompute, authority_cert)
        except NewerFormat as error:
            raise VerificationError(f"{error} If it was not, its table `store` has been altered.") from None
        console.answer |= {"verified": True, "study": study.name, "state": study.current.state, "findings": findings}
        console.say(f"{study.name} is verified.", bold=True)
        for finding in findings:
            console.say(finding)


def export(
    target: StudyArgument, output: RequiredOutput, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Write the design, a row a unit, as CSV or Parquet."""
    from prespec.workflow import Target, existing
    from studies.steps.exporting import export_design

    with command(as_json) as console, existing(Target(target), store, "read") as study:
        console.answer |= {"study": study.name, "rows": export_design(study, output)}
        wrote(console, "export", output)
        if study.current.protocol.data.id is None:
            console.say("The protocol has no `data.id`, so `id` counts the store's rows, and not the source's.")


def bundle(
    target: StudyArgument,
    output: OutputOption = None,
    with_rows: Annotated[bool, typer.Option("--with-rows", help="Add a row of data for each unit.")] = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Write a zip archive for a reviewer: protocols, receipts, ledger, results and report."""
    from prespec.workflow import Target, existing, write_bundle

    with command(as_json) as console, existing(Target(target), store, "read") as study:
        path = output or Path(f"{study.name}.zip")
        console.answer |= {"study": study.name, "files": write_bundle(study, path, with_rows)}
        wrote(console, "bundle", path)


def status(
    target: Annotated[str | None, typer.Argument(metavar="[STUDY]", help="Without it, every study.")] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Show where studies stand, and the next step."""
    from prespec.views import show_next, show_studies, show_study
    from prespec.workflow import Target, existing, histories_in

    with command(as_json) as console:
        if target:
            with existing(Target(target), store, "read") as study:
                show_study(console, study.history)
                show_next(console, study.history, shlex.quote(target), store_option(store))
        elif histories := histories_in(store):
            show_studies(console, histories, store_option(store))
        else:
            console.answer["studies"] = []
            console.say(f"There is no study in {store}. Next: prespec demo, or prespec register PROTOCOL")


def log(target: StudyArgument, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """Show a study's ledger."""
    from prespec.views import show_log
    from prespec.workflow import Target, existing

    with command(as_json) as console, existing(Target(target), store, "read") as study:
        show_log(console, study.history)
