"""The arguments and the output that several commands share."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from prespec import InputError, Refusal, Study
from prespec.console import Console
from prespec.target import DEFAULT_STORE

ProtocolArgument = Annotated[Path, typer.Argument(metavar="PROTOCOL", help="The protocol's YAML file.")]
StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A study's name, or its protocol's path.")]
StoreOption = Annotated[Path, typer.Option(envvar="PRESPEC_STORE", metavar="FILE", help="The DuckDB store.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
OutputOption = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write it.")]
RequiredOutput = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it.")]
KeyOption = Annotated[Path | None, typer.Option(metavar="FILE", help="The custodian's key file.")]
SchedulerOption = Annotated[
    str | None, typer.Option(envvar="PRESPEC_SCHEDULER", metavar="ADDRESS", help="A Dask cluster, for heavy work.")
]
ControlsOption = Annotated[bool, typer.Option("--controls", help="Only the negative controls.")]
ReleaseOption = Annotated[Path | None, typer.Option(metavar="TOKEN", help="The custodian's release token.")]


def store_option(store: Path) -> str:
    return "" if store == DEFAULT_STORE else f" --store {shlex.quote(str(store))}"


@contextmanager
def shown(
    console: Console, target: str | Path, store: Path, scheduler: str | None = None, *, with_next: bool = True
) -> Iterator[Study]:
    """Shows where the study stands after the step inside, also when it is refused or had written a file."""
    from prespec.views import show_next

    study, failure = Study(target, store=store, scheduler=scheduler), None
    try:
        yield study
    except (Refusal, InputError) as error:
        failure = error
    if (status := study.latest) and (status.files or not isinstance(failure, InputError)):
        status._show(console)
        if failure or with_next:
            show_next(console, status._history, shlex.quote(str(target)), store_option(store))
    if failure:
        raise failure
