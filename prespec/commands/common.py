"""The arguments and the output that several commands share."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prespec.console import Console
from prespec_core.errors import Refusal

if TYPE_CHECKING:
    from studies.study import Study

DEFAULT_STORE = Path("prespec.duckdb")

ProtocolArgument = Annotated[Path, typer.Argument(metavar="PROTOCOL", help="The protocol's YAML file.")]
StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A study's name, or its protocol's path.")]
StoreOption = Annotated[Path, typer.Option(envvar="PRESPEC_STORE", metavar="FILE", help="The DuckDB store.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
OutputOption = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write it.")]
RequiredOutput = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it.")]
KeyOption = Annotated[Path | None, typer.Option(metavar="FILE", help="The custodian's key file.")]
ReleaseOption = Annotated[Path | None, typer.Option(metavar="TOKEN", help="The custodian's release token.")]


def store_option(store: Path) -> str:
    return "" if store == DEFAULT_STORE else f" --store {shlex.quote(str(store))}"


@contextmanager
def shown(console: Console, study: "Study", target: str | Path, *, name_next: bool = True) -> Iterator[None]:
    """Shows where the study stands after the steps inside, also when one of them is refused."""
    from prespec.views import show_next, show_study

    refusal = None
    try:
        yield
    except Refusal as error:
        refusal = error
    show_study(console, study.history)
    if refusal or name_next:
        show_next(console, study.history, shlex.quote(str(target)), store_option(study.store.path))
    if refusal:
        raise refusal


def wrote(console: Console, key: str, path: Path) -> None:
    console.answer[key] = str(path)
    console.say(f"{key.removesuffix('_file').capitalize()}: {path.absolute()}")
