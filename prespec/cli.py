"""The command line."""

import gc
import json
import os
import sys

import typer

from prespec.commands import graphs, records, starting, steps
from prespec.console import Console
from prespec_core.errors import InputError

app = typer.Typer(
    help="Run an observational study as a good trial is run: design first, outcomes last.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, which may hold outcomes
    rich_markup_mode=None,
)

for function in (
    starting.demo,
    starting.init,
    graphs.check,
    graphs.dag,
    steps.register,
    steps.design,
    steps.rehearse,
    steps.freeze,
    steps.release,
    steps.analyze,
    records.report,
    steps.run,
    steps.amend,
    records.verify,
    records.export,
    records.bundle,
    records.status,
    records.log,
    starting.schema,
):
    app.command()(function)


def main() -> None:
    # BLAS is held to one thread wherever it is used, and its others would spin for a while after they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # loading the libraries makes many objects and little garbage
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
    finally:
        gc.freeze()  # spares the exit a last walk over them
