"""Commands that ask a graph, and read no data."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from designer.graph.listing import MOST_LISTED
from prespec import Study
from prespec.commands.common import JsonOption, ProtocolArgument
from prespec.console import command
from prespec_core.errors import InputError

Names = list[str] | None


def _names(flag: str, text: str) -> Any:
    return typer.Option(flag, metavar="NAMES", help=text)


def _file(flag: str, text: str) -> Any:
    return typer.Option(flag, metavar="FILE", help=text)


def check(protocol: ProtocolArgument, as_json: JsonOption = False) -> None:
    """Validate a protocol and identify its effect. No data are read."""
    with command(as_json) as console:
        Study(protocol).check()._show(console)
        console.answer["next"] = f"prespec register {shlex.quote(str(protocol))}"
        console.say(f"Next: {console.answer['next']}")


def dag(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A graph in dagitty's syntax.")],
    exposure: Annotated[Names, _names("--exposure", "In place of the [exposure] marks.")] = None,
    outcome: Annotated[Names, _names("--outcome", "In place of the [outcome] marks.")] = None,
    adjust: Annotated[Names, _names("--adjust", "Judge this set, in place of the [adjusted] marks.")] = None,
    valid_set: Annotated[bool, typer.Option("--valid-set", help="Only find one minimal valid set.")] = False,
    separate: Annotated[Names, _names("--separate", "Only ask if these are d-separated from --from.")] = None,
    other: Annotated[Names, _names("--from", "The other side of --separate.")] = None,
    rule: Annotated[
        int | None, typer.Option(min=1, max=3, metavar="N", help="Only ask if this rule of do-calculus applies.")
    ] = None,
    on: Annotated[Names, _names("--on", "What the rule drops or exchanges.")] = None,
    do: Annotated[Names, _names("--do", "What is set on both sides of the rule.")] = None,
    given: Annotated[Names, _names("--given", "What --separate or --rule conditions on.")] = None,
    svg: Annotated[Path | None, _file("--svg", "Draw the graph, with roles and open paths.")] = None,
    swig: Annotated[Path | None, _file("--swig", "Draw the single-world intervention graph.")] = None,
    equivalence: Annotated[Path | None, _file("--equivalence", "Draw the Markov equivalence class.")] = None,
    export: Annotated[Path | None, _file("--export", "Write the graph for dagitty.")] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most that a search lists.")] = MOST_LISTED,
    latex: Annotated[bool, typer.Option("--latex", help="Print formulas as LaTeX.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Answer questions about a bare dagitty file.

    NAMES is one name, or several between commas; the option may also be repeated.
    """
    from prespec.dag_queries import DagQueries

    with command(as_json) as console:
        queries = DagQueries(
            console, file, {"exposure": exposure, "outcome": outcome, "adjusted": adjust}, limit, latex
        )
        asks_separation, asks_rule = separate or other, rule or on or do
        if given and not (asks_separation or asks_rule):
            raise InputError("--given goes with --separate or --rule. To judge an adjustment set, pass --adjust.")
        if asks_separation:
            queries.separation(separate, other, given)
        if asks_rule:
            queries.rule(rule, on, do, given)
        if valid_set:
            queries.valid_set()
        if not (asks_separation or asks_rule or valid_set):
            queries.everything()
        for path, write in (
            (svg, queries.draw),
            (swig, queries.draw_single_world),
            (equivalence, queries.draw_equivalence_class),
            (export, queries.export),
        ):
            if path:
                write(path)
