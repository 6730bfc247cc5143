"""A command's two streams: its answer on standard output, and progress and errors on standard error."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import typer

from prespec_core.errors import PrespecError
from prespec_core.progress import listening

QUIET_SECONDS = 2.0
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Users' text cannot move the cursor, recolour the terminal or reverse a line."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """Users' text cannot pass for lines of ours."""
    return printable(text.replace("\n", " "))


class Console:
    answered = False  # whether any command has printed its JSON object

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.answer: dict[str, Any] = {}
        self._spinner = ExitStack()
        self._show: Callable[[str], None] | None = None
        self._started = time.monotonic()

    def say(self, text: str = "", *, bold: bool = False, alarm: bool = False) -> None:
        if not self.as_json:
            self.end_progress()
            typer.secho(one_line(text), bold=bold or alarm, fg="red" if alarm else None)

    def wrote(self, key: str, path: Path) -> None:
        self.answer[key] = str(path)
        self.say(f"{key.removesuffix('_file').capitalize()}: {path.absolute()}")

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[int] = ()) -> None:
        if self.as_json:
            return
        from rich import box, console, table, text

        self.end_progress()
        drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, heading in enumerate(headings):
            drawn.add_column(heading, justify="right" if index in numeric else "left", overflow="fold")
        for row in rows:
            drawn.add_row(*(text.Text(one_line(cell)) for cell in row))
        console.Console(width=None if sys.stdout.isatty() else 160).print("", drawn, "")

    def progress(self, activity: str) -> None:
        if sys.stderr.isatty():
            self._show = self._show or self._start_spinner()
            self._show(printable(activity))
        elif time.monotonic() - self._started > QUIET_SECONDS:
            typer.echo(f"{printable(activity)}...", err=True)

    def _start_spinner(self) -> Callable[[str], None]:
        from rich import console, text

        status = self._spinner.enter_context(console.Console(stderr=True).status(""))
        return lambda activity: status.update(text.Text(activity))

    def end_progress(self) -> None:
        self._spinner.close()
        self._show = None


@contextmanager
def command(as_json: bool) -> Iterator[Console]:
    """Prints the answer once, and turns a failure into its message and exit status."""
    console, failure = Console(as_json), None
    try:
        with listening(console.progress):
            yield console
    except PrespecError as error:
        failure = error
        console.answer |= {"error": str(error), "exit_status": error.exit_status}
    finally:
        console.end_progress()
    if as_json:
        typer.echo(json.dumps(console.answer, indent=1))
        Console.answered = True
    if failure:
        typer.echo(printable(str(failure)), err=True)
        raise typer.Exit(failure.exit_status)
