"""How an expression reads each column that it names.

A CSV cell such as 250.10 is a number in `x > 250` and a code in `x = '250.10'`, so each mention
of a column gets the reading that its place in the expression calls for.
"""

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import polars as pl

from prespec_core.errors import InputError
from studies.intake.values import GAP_WORDS, as_text, has_leading_zeros, is_whole, read_numbers, widened, without
from studies.sql import TEXT_FUNCTIONS, Node, children, walk


class Reading(StrEnum):
    TEXT = "text"
    VALUE = "value"  # a number or a date, if every cell is one
    ORDERED = "ordered value"
    AS_IT_IS = "itself"  # a value, unless that would lose a leading zero or merge two codes


@dataclass(frozen=True)
class Mention:
    column: str
    reading: Reading
    equals: tuple[str, ...] = ()  # the quoted texts that it is tested against


_EQUALITIES = {
    "COMPARE_EQUAL",
    "COMPARE_NOTEQUAL",
    "COMPARE_IN",
    "COMPARE_NOT_IN",
    "COMPARE_DISTINCT_FROM",
    "COMPARE_NOT_DISTINCT_FROM",
}
_CHOOSERS = {"OPERATOR_COALESCE", "CASE_EXPR", "if", "ifnull", "nullif"}
_ALL_TEXT = {"||", "concat", "contains", "ends_with", "position", "starts_with", "strpos"}
# Only forms that no country reads in another way.
_DATE_FORMS = {
    r"\d{4}-": "%Y-%m-%d",
    r"\d{4}/": "%Y/%m/%d",
    r"\d\d? [A-Za-z]{3} \d{4}": "%d %b %Y",
    r"\d\d?-[A-Za-z]{3}-\d{4}": "%d-%b-%Y",
    r"\d\d?[A-Za-z]{3}\d{4}": "%d%b%Y",
}
_GAP_TESTS = {"OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL", "OPERATOR_COALESCE", "ifnull"}


def _kind(node: Node) -> str:
    return str(node.get("function_name", "").lower() or node["type"])


def _conditions(node: Node) -> list[Node]:
    if _kind(node) == "if":
        return list(children(node))[:1]
    return [check["when_expr"] for check in node.get("case_checks", ())]


def _literal(node: Node, kind: str) -> bool:
    return bool(node.get("literal", {}).get("kind") == kind)


def _among(operands: list[Node], otherwise: Reading) -> Reading:
    """The reading of operands that are compared with, or stand in for, one another."""
    if any(
        _literal(one, "STRING") or _kind(one) in TEXT_FUNCTIONS - {"length", "position", "strpos", "strptime"}
        for one in operands
    ):
        return Reading.TEXT
    plain = all(
        one["class"] == "COLUMN_REF" or _kind(one) in _CHOOSERS or _literal(one, "NULL_LITERAL") for one in operands
    )
    return otherwise if plain else Reading.VALUE


def _mentions(node: Node, reading: Reading, equals: tuple[str, ...] = ()) -> Iterator[tuple[Node, Mention]]:
    kind, operands = _kind(node), list(children(node))
    if node["class"] == "COLUMN_REF":
        yield node, Mention(node["column_names"][0], reading, equals)
        return
    readings, equals = [Reading.VALUE] * len(operands), ()
    if kind in _EQUALITIES:
        readings = [_among(operands, Reading.AS_IT_IS)] * len(operands)
        equals = tuple(one["literal"]["text"] for one in operands if _literal(one, "STRING"))
    elif kind in _CHOOSERS:
        conditions = _conditions(node)
        passed = _among([one for one in operands if one not in conditions], reading)
        readings = [Reading.VALUE if one in conditions else passed for one in operands]
    elif node["class"] in ("COMPARISON", "BETWEEN") or kind in ("greatest", "least"):
        readings = [Reading.ORDERED] * len(operands)
    elif kind in _ALL_TEXT:
        readings = [Reading.TEXT] * len(operands)
    elif kind in TEXT_FUNCTIONS or node.get("type_expr", {}).get("type_name", "").lower() in (
        "varchar",
        "text",
        "string",
    ):
        readings[0] = Reading.TEXT
    for operand, wanted in zip(operands, readings, strict=True):
        yield from _mentions(operand, wanted, equals)


def with_readings(tree: Node) -> tuple[Node, dict[str, Mention]]:
    """A copy of the tree in which each mention has a name of its own, and what each name stands for."""
    tree, aliases = copy.deepcopy(tree), dict[Mention, str]()
    for node, mention in list(_mentions(tree, Reading.AS_IT_IS)):
        node["column_names"] = [aliases.setdefault(mention, f"column {len(aliases) + 1}")]
    return tree, {alias: mention for mention, alias in aliases.items()}


def gaps_hidden_in(tree: Node) -> set[str]:
    """The columns in which a gap would give an ordinary value, though the expression never asks about gaps."""

    def columns(nodes: list[Node]) -> set[str]:
        return {one["column_names"][0] for node in nodes for one in walk(node) if one["class"] == "COLUMN_REF"}

    nodes = list(walk(tree))
    deciding = [one for node in nodes for one in _conditions(node)]
    deciding += [node for node in nodes if _kind(node) in ("concat", "greatest", "least")]
    return columns(deciding) - columns([node for node in nodes if _kind(node) in _GAP_TESTS])


def as_values(text: pl.Series) -> pl.Series:
    integers = text.cast(pl.Int64, strict=False)
    if integers.null_count() == text.null_count():
        return integers
    numbers, strange = read_numbers(text)
    if not strange.any():
        return numbers
    known = without(text, text.is_in(GAP_WORDS))
    first = known.drop_nulls()[0]
    form = next((form for start, form in _DATE_FORMS.items() if re.match(start, first)), None)
    if form is None:
        return text
    dates = known.str.to_date(form, strict=False)
    if dates.null_count() == known.null_count():
        return dates
    moments = known.str.replace("T", " ", literal=True).str.to_datetime(
        "%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False
    )
    return moments if moments.null_count() == known.null_count() else text


def _merges_codes(text: pl.Series) -> bool:
    distinct = text.unique()
    values = as_values(distinct).drop_nulls()
    return has_leading_zeros(distinct) or values.n_unique() < values.len()


def _require_same_spelling(text: pl.Series, literals: tuple[str, ...]) -> None:
    if not literals or text.is_in(list(literals)).any():
        return
    wanted, distinct = pl.Series(literals), text.unique().drop_nulls()
    numbers = (read_numbers(one)[0].drop_nulls() for one in (distinct, wanted.str.replace(",", ".")))
    if (
        distinct.str.to_lowercase().is_in(wanted.str.to_lowercase().to_list()).any()
        or next(numbers).is_in(next(numbers).to_list()).any()
    ):
        raise InputError(
            f"no cell of `{text.name}` is the text '{literals[0]}', though some spell it in another way. Use the "
            "data's letter case, and write numbers, TRUE and FALSE without quotes."
        )


def read_as(column: pl.Series, mention: Mention) -> pl.Series:
    if mention.reading is Reading.TEXT and not column.dtype.is_temporal():
        _require_same_spelling(as_text(column), mention.equals)
        return as_text(column)
    if column.dtype == pl.String and not (mention.reading is Reading.AS_IT_IS and _merges_codes(column)):
        column = as_values(column)
    if column.dtype == pl.String and mention.reading is Reading.ORDERED:
        digits = column.drop_nulls().str.contains(r"^[-+<>]?\d")
        if 2 * digits.sum() > digits.len():
            raise InputError(
                f"not every cell of `{column.name}` is a plain number or a date like 2020-12-31, so it would be "
                "compared alphabetically. Convert it, as in strptime(x, '%d/%m/%Y') or with TRY_CAST, set a text "
                "file's `data.decimal`, or CAST it AS VARCHAR if that is meant."
            )
    if not column.dtype.is_numeric():
        return column
    return column.cast(pl.Int64) if is_whole(column) else widened(column)
