"""SQL expressions over one row.

Two fences keep an expression from anything else. Its syntax tree may hold only listed kinds of node
and listed functions, and it runs in a database that has no file access and holds only its own columns.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator

from prespec_core.settings import Text
from prespec_core.wording import did_you_mean

if TYPE_CHECKING:
    import duckdb

LONGEST = 100_000
NO_REACH: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}

_NODES = {
    "COLUMN_REF",
    "CONSTANT",
    "FUNCTION",
    "COMPARISON",
    "CONJUNCTION",
    "OPERATOR",
    "BETWEEN",
    "CASE",
    "CAST",
    "TYPE",
}
TEXT_FUNCTIONS = frozenset(
    """|| ~~ !~~ ~~* !~~* concat contains ends_with left length lower lpad ltrim position regexp_extract
    regexp_full_match regexp_matches regexp_replace replace right rpad rtrim split_part starts_with strpos strptime
    substr substring trim upper""".split()  # noqa: SIM905
)
FUNCTIONS = TEXT_FUNCTIONS | frozenset(
    """+ - * / % ** ^ abs ceil ceiling exp floor greatest if ifnull least ln log log10 log2 mod nullif pow power
    round sign sqrt trunc date_diff date_part date_sub date_trunc datediff day dayofweek make_date month quarter
    to_days to_months to_weeks to_years year""".split()  # noqa: SIM905
)
Node = dict[str, Any]


@dataclass(frozen=True)
class Expression:
    tree: Node
    columns: tuple[str, ...]  # as the expression spells them


def sandbox() -> "duckdb.DuckDBPyConnection":
    import duckdb

    # Without a temporary directory nothing can spill to disk; without IEEE results, 1/0 is an error
    # instead of a NaN that SQL ranks above every number.
    return duckdb.connect(config={**NO_REACH, "temp_directory": "", "ieee_floating_point_ops": False})


_parser = cache(sandbox)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def children(node: Any) -> Iterator[Node]:
    for value in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        if isinstance(value, dict) and "class" in value:
            yield value
        else:
            yield from children(value)


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def _ask_parser(function: str, text: str) -> str:
    return str(_parser().cursor().execute(f"SELECT {function}(?)", [text]).fetchall()[0][0])


def _query_tree(selected: str) -> Node:
    tree: Node = json.loads(_ask_parser("json_serialize_sql", f"SELECT {selected}\n"))
    return tree


def _only_expression(text: str) -> Node:
    """The tree of the text, provided that it adds nothing else to the query around it."""
    bare, parsed = _query_tree("1"), _query_tree(text)
    if parsed["error"]:
        raise ValueError(
            f"This is not a SQL expression ({parsed['error_message'].splitlines()[0]}). "
            "Put double quotes around a column's odd name, and single quotes around text."
        )
    bare["statements"][0]["node"].pop("select_list")
    selected: list[Node] = parsed["statements"][0]["node"].pop("select_list", [])
    if parsed != bare or len(selected) != 1 or selected[0].get("alias"):
        raise ValueError("Give one expression over one row, without FROM, AS or any other clause.")
    return selected[0]


def as_query(tree: Node) -> str:
    """`SELECT` and the expression, written from the tree that was checked."""
    query = _query_tree("1")
    query["statements"][0]["node"]["select_list"] = [tree]
    return _ask_parser("json_deserialize_sql", json.dumps(query))


def _require_allowed(node: Node) -> None:
    if node["class"] not in _NODES:
        kind = {"STAR": "`*` or COLUMNS"}.get(node["class"], "a " + node["class"].lower().replace("_", " "))
        raise ValueError(f"An expression sees one row of named columns, so it cannot hold {kind}.")
    if len(node.get("column_names", ())) > 1 or len(node.get("qualified_name", {}).get("path", ())) > 1:
        raise ValueError("A name cannot have a qualifier. If a column's name holds a dot, put it in double quotes.")
    if node["class"] == "FUNCTION" and (name := node["function_name"].lower()) not in FUNCTIONS:
        fix = " Use floor(a / b)." if name == "//" else did_you_mean(name, FUNCTIONS)
        raise ValueError(f"`{name}` is not one of the functions allowed over one row (see docs/protocol.md).{fix}")


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Expression:
    """Raises ValueError with a message for the user."""
    if len(text) > LONGEST or "\0" in text:
        raise ValueError(f"An expression is plain text of at most {LONGEST:,} characters.")
    try:
        nodes = list(walk(_only_expression(text)))
    except RecursionError:
        raise ValueError("The expression nests too deeply. Split it into steps under `data.derive`.") from None
    for node in nodes:
        _require_allowed(node)
    columns = dict.fromkeys(node["column_names"][0] for node in nodes if node["class"] == "COLUMN_REF")
    return Expression(nodes[0], tuple(columns))


def _valid(text: str) -> str:
    parse_expression(text)
    return text


Sql = Annotated[Text, AfterValidator(_valid)]
