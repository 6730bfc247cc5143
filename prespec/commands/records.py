"""Commands that read the record, and change nothing in it."""

from pathlib import Path
from typing import Annotated

import typer

from prespec import Study
from prespec.commands.common import (
    JsonOption,
    OutputOption,
    RequiredOutput,
    SchedulerOption,
    StoreOption,
    StudyArgument,
    shown,
    store_option,
)
from prespec.console import command
from prespec.target import DEFAULT_STORE


def report(
    target: StudyArgument,
    output: OutputOption = None,
    mask_below: Annotated[int | None, typer.Option(metavar="N", help="Hide counts from 1 to N-1.")] = None,
    exhibits: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also write tables, figures and methods as files.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Write one HTML file: a design report while blind, and the full report after."""
    with command(as_json) as console:
        study = Study(target, store=store)
        console.wrote("report", study.report(output, mask_below=mask_below, exhibits=exhibits))
        if exhibits:
            console.wrote("exhibits", exhibits)
        console.answer |= {"study": study._standing.study, "state": study._standing.state}


def verify(
    target: StudyArgument,
    receipt: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A receipt that the store must continue.")
    ] = None,
    recompute: Annotated[bool, typer.Option("--recompute", help="Redo the design and the analysis.")] = False,
    authority_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The timestamp authority's root, as PEM.")
    ] = None,
    scheduler: SchedulerOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Check the ledger, the signatures and every stored table."""
    with command(as_json) as console:
        console.answer["verified"] = False
        study = Study(target, store=store, scheduler=scheduler)
        study.verify(receipt=receipt, recompute=recompute, authority_cert=authority_cert)._show(console)


def export(
    target: StudyArgument,
    output: RequiredOutput,
    effects: Annotated[
        str | None, typer.Option(metavar="ANALYSIS", help="Add this learner's conditional effects.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Write the design, a row a unit, as CSV or Parquet."""
    with command(as_json) as console:
        study = Study(target, store=store)
        console.answer |= {"rows": study.export(output, effects=effects), "study": study._standing.study}
        console.wrote("export", output)
        if study._standing._history.current.protocol.data.id is None:
            console.say("The protocol has no `data.id`, so `id` counts the store's rows, and not the source's.")


def bundle(
    target: StudyArgument,
    output: OutputOption = None,
    with_rows: Annotated[bool, typer.Option("--with-rows", help="Add a row of data for each unit.")] = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Write a zip archive for a reviewer: protocols, receipts, ledger, results and report."""
    import zipfile

    with command(as_json) as console:
        study = Study(target, store=store)
        console.wrote("bundle", path := study.bundle(output, with_rows=with_rows))
        with zipfile.ZipFile(path) as archive:
            console.answer |= {"study": study._standing.study, "files": archive.namelist()}


def status(
    target: Annotated[str | None, typer.Argument(metavar="[STUDY]", help="Without it, every study.")] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Show where studies stand, and the next step."""
    from prespec.views import show_studies
    from prespec.workflow import histories_in

    with command(as_json) as console:
        if target:
            with shown(console, target, store) as study:
                study.status()
        elif histories := histories_in(store):
            show_studies(console, histories, store_option(store))
        else:
            console.answer["studies"] = []
            console.say(f"There is no study in {store}. Next: prespec demo, or prespec register PROTOCOL")


def log(target: StudyArgument, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """Show a study's ledger."""
    from prespec.views import show_log

    with command(as_json) as console:
        show_log(console, Study(target, store=store).status()._history)
