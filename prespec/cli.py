"""The command line. Each command imports what it needs when it runs, so that --help stays quick."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prespec.console import Console, command
from prespec_core.errors import InputError, Refusal, VerificationError

if TYPE_CHECKING:
    from studies.study import Study

DEFAULT_STORE = Path("prespec.duckdb")

app = typer.Typer(
    help="Run an observational study as a good trial is run: design first, outcomes last.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, which may hold outcomes
    rich_markup_mode=None,
)

ProtocolArgument = Annotated[Path, typer.Argument(metavar="PROTOCOL", help="The protocol's YAML file.")]
StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A study's name, or its protocol's path.")]
StoreOption = Annotated[Path, typer.Option(envvar="PRESPEC_STORE", metavar="FILE", help="The DuckDB store.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
OutputOption = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write it.")]
RequiredOutput = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it.")]
KeyOption = Annotated[Path | None, typer.Option(metavar="FILE", help="The custodian's key file.")]
ReleaseOption = Annotated[Path | None, typer.Option(metavar="TOKEN", help="The custodian's release token.")]


def _store_option(store: Path) -> str:
    return "" if store == DEFAULT_STORE else f" --store {shlex.quote(str(store))}"


@contextmanager
def _shown(console: Console, study: "Study", target: str | Path, *, name_next: bool = True) -> Iterator[None]:
    """Shows where the study stands after the steps inside, also when one of them is refused."""
    from prespec.views import show_next, show_study

    refusal = None
    try:
        yield
    except Refusal as error:
        refusal = error
    show_study(console, study.history)
    if refusal or name_next:
        show_next(console, study.history, shlex.quote(str(target)), _store_option(study.store.path))
    if refusal:
        raise refusal


def _wrote(console: Console, key: str, path: Path) -> None:
    console.answer[key] = str(path)
    console.say(f"{key.removesuffix('_file').capitalize()}: {path.absolute()}")


def _run(console: Console, protocol: Path, store: Path, output: Path | None, release: Path | None = None) -> None:
    from prespec import workflow
    from studies.steps.analyzing import analyze_study
    from studies.steps.designing import design_study
    from studies.steps.freezing import freeze_study

    with workflow.registered(protocol, store) as study:
        path = workflow.report_path(study, output)
        with _shown(console, study, protocol, name_next=False):
            design_study(study)
            freeze_study(study)
            analyze_study(study, release)
        _wrote(console, "report", workflow.write_report(study, path))


@app.command()
def demo(
    name: Annotated[str, typer.Argument(help="The example.")] = "nhefs",
    store: Annotated[
        Path | None, typer.Option(envvar="PRESPEC_STORE", metavar="FILE", help="Default: in the new folder.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a shipped example into a new folder, and run it."""
    from studies.examples import copy_example

    with command(as_json) as console:
        protocol = copy_example(name)
        _wrote(console, "protocol", protocol)
        _run(console, protocol, store or protocol.parent / DEFAULT_STORE, protocol.with_suffix(".html"))


@app.command()
def check(protocol: ProtocolArgument, as_json: JsonOption = False) -> None:
    """Validate a protocol and identify its effect. No data are read."""
    from prespec.views import show_identification
    from studies.protocol.loading import load_protocol

    with command(as_json) as console:
        file = load_protocol(protocol)
        console.answer |= {"study": file.protocol.study, "identification": file.identification.model_dump()}
        console.answer |= {
            "sealed_columns": file.roles.sealed,
            "next": f"prespec register {shlex.quote(str(protocol))}",
        }
        console.say(f"{protocol} is valid, and its effect is identified.", bold=True)
        show_identification(console, file.identification)
        for column, reason in file.roles.sealed.items():
            console.say(f"To be sealed: {column}, {reason}.")
        console.say(f"Next: {console.answer['next']}")


@app.command()
def register(
    protocol: ProtocolArgument, key: KeyOption = None, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Store the protocol and the baseline data, and seal the outcomes."""
    from prespec import workflow
    from prespec.views import show_next, show_study

    with command(as_json) as console, workflow.registered(protocol, store, key) as study:
        show_study(console, study.history)
        if key:
            console.say(f"Keep {key} and the source to yourself. Hand the analyst {store} and {protocol}.")
        show_next(console, study.history, shlex.quote(str(protocol)), _store_option(store))


@app.command()
def design(target: StudyArgument, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """Build a design, blind. Edit the protocol and repeat at will: every attempt is recorded."""
    from prespec.workflow import Target, up_to_date
    from studies.steps.designing import design_study

    with (
        command(as_json) as console,
        up_to_date(Target(target), store, "design") as study,
        _shown(console, study, target),
    ):
        design_study(study)


@app.command()
def freeze(
    target: StudyArgument,
    output: OutputOption = None,
    timestamp: Annotated[
        str | None, typer.Option(metavar="URL", help="An RFC 3161 authority to timestamp the receipt.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Check the gates, lock the design and the plan, and write the receipt."""
    from prespec.workflow import Target, receipt_path, up_to_date
    from studies.files import write_text
    from studies.steps.freezing import freeze_study

    with command(as_json) as console, up_to_date(Target(target), store, "freeze") as study:
        path = receipt_path(study, output)
        with _shown(console, study, target):
            write_text(path, freeze_study(study).text)
            _wrote(console, "receipt_file", path)
            if timestamp:
                from studies.steps.timestamping import timestamp_freeze

                timestamp_freeze(study, timestamp)


@app.command()
def release(
    receipt: Annotated[Path, typer.Argument(help="The receipt that the analyst sent.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The custodian's key file.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="TOKEN", help="Without it, nothing is signed.")
    ] = None,
    post_hoc: Annotated[bool, typer.Option("--post-hoc", help="Release although the store was rolled back.")] = False,
    as_json: JsonOption = False,
) -> None:
    """As the custodian: check and read a receipt, and consent to unlocking that one design."""
    from prespec.views import show_receipt
    from prespec.workflow import read_own_receipt, write_release

    with command(as_json) as console:
        frozen, key_file = read_own_receipt(receipt, key)
        show_receipt(console, frozen)
        console.say("The baseline is the one that this key signed.")
        if output is None:
            console.say("Nothing was released. To consent, run this again with -o TOKEN.")
            return
        token = write_release(frozen, key_file, output, post_hoc)
        console.answer["post_hoc"] = token.release.released_before is not None
        if earlier := token.release.released_before:
            console.say(
                f"These outcomes were already released on {earlier[:10]}, so the results will be post hoc.", alarm=True
            )
        _wrote(console, "token", output)
        console.say(f"Next: send it to the analyst, for prespec analyze {frozen.content.study} --release TOKEN")


@app.command()
def analyze(
    target: StudyArgument,
    release: ReleaseOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Unlock the outcomes, and run exactly the frozen plan."""
    from prespec.workflow import Target, up_to_date
    from studies.steps.analyzing import analyze_study

    with (
        command(as_json) as console,
        up_to_date(Target(target), store, "analyze") as study,
        _shown(console, study, target),
    ):
        analyze_study(study, release)


@app.command()
def report(
    target: StudyArgument, output: OutputOption = None, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Write one HTML file: a design report while blind, and the full report after."""
    from prespec.workflow import Target, existing, report_path, write_report

    with command(as_json) as console, existing(Target(target), store, "read") as study:
        console.answer |= {"study": study.name, "state": study.current.state}
        _wrote(console, "report", write_report(study, report_path(study, output)))


@app.command()
def run(
    protocol: ProtocolArgument,
    output: OutputOption = None,
    release: ReleaseOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Do every step that is still to do, from register to report."""
    with command(as_json) as console:
        _run(console, protocol, store, output, release)


@app.command()
def amend(
    protocol: ProtocolArgument,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the study changes. It goes in the report.")],
    key: KeyOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Put a change to a frozen study on record. The new version is then designed and frozen in its turn."""
    from prespec.workflow import Target, existing
    from studies.protocol.loading import load_protocol
    from studies.steps.registering import amend as amend_study

    with command(as_json) as console:
        file = load_protocol(protocol)
        with existing(Target(str(protocol.absolute())), store, "write") as study, _shown(console, study, protocol):
            amend_study(study, file, reason, key)


@app.command()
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
        console.say("\n".join(findings))


@app.command()
def export(
    target: StudyArgument, output: RequiredOutput, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Write the design, a row a unit, as CSV or Parquet."""
    from prespec.workflow import Target, existing
    from studies.steps.exporting import export_design

    with command(as_json) as console, existing(Target(target), store, "read") as study:
        console.answer |= {"study": study.name, "rows": export_design(study, output)}
        _wrote(console, "export", output)
        if study.current.protocol.data.id is None:
            console.say("The protocol has no `data.id`, so `id` counts the store's rows, and not the source's.")


@app.command()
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
        _wrote(console, "bundle", path)


@app.command()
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
                show_next(console, study.history, shlex.quote(target), _store_option(store))
        elif histories := histories_in(store):
            show_studies(console, histories, _store_option(store))
        else:
            console.answer["studies"] = []
            console.say(f"There is no study in {store}. Next: prespec demo, or prespec register PROTOCOL")


@app.command()
def log(target: StudyArgument, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """Show a study's ledger."""
    from prespec.views import show_log
    from prespec.workflow import Target, existing

    with command(as_json) as console, existing(Target(target), store, "read") as study:
        show_log(console, study.history)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="prespec")
    except SystemExit as ending:
        if ending.code == InputError.exit_status and "--json" in sys.argv and not Console.answered:
            typer.echo(
                json.dumps({"error": "The arguments are wrong: see standard error.", "exit_status": ending.code})
            )
        raise
