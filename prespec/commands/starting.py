"""Commands for a first study."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

import prespec
from prespec.commands.common import JsonOption, OutputOption
from prespec.console import command


def demo(
    name: Annotated[str, typer.Argument(help="The example.")] = "nhefs",
    listing: Annotated[bool, typer.Option("--list", help="Only list the examples.")] = False,
    store: Annotated[
        Path | None, typer.Option(envvar="PRESPEC_STORE", metavar="FILE", help="Default: in the new folder.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a shipped example into a new folder, and run it."""
    with command(as_json) as console:
        if not listing:
            prespec.demo(name, store=store)._show(console)
            return
        examples = prespec.examples()
        console.answer["examples"] = [{"name": name, "title": title} for name, title in examples.items()]
        console.table(("Example", "Asks"), examples.items())
        console.say("Next: prespec demo EXAMPLE")


def init(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The file of data, or a folder of Parquet files.")],
    output: OutputOption = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="A workbook's sheet.")] = None,
    table: Annotated[str | None, typer.Option(metavar="NAME", help="A database's table.")] = None,
    header_row: Annotated[int | None, typer.Option(metavar="N", help="The row that holds the names.")] = None,
    delimiter: Annotated[str | None, typer.Option(metavar="SIGN", help="A text file's separator.")] = None,
    decimal: Annotated[Literal["point", "comma"] | None, typer.Option(help="A text file's decimal mark.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Where it is not UTF-8.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Draft a commented protocol from a file's column names and types. It shows no values."""
    with command(as_json) as console:
        path = prespec.init(
            data,
            output,
            sheet=sheet,
            table=table,
            header_row=header_row,
            delimiter=delimiter,
            decimal=decimal,
            encoding=encoding,
        )
        console.wrote("protocol", path)
        console.answer["next"] = f"fill in the lines marked TODO, then prespec check {shlex.quote(str(path))}"
        console.say(f"Next: {console.answer['next']}")


def schema(output: OutputOption = None, as_json: JsonOption = False) -> None:
    """Print or write the protocol's JSON Schema, which gives editors completion."""
    with command(as_json) as console:
        content = prespec.schema(output)
        if output:
            console.wrote("schema", output)
        elif as_json:
            console.answer |= content
        else:
            typer.echo(json.dumps(content, indent=1))
