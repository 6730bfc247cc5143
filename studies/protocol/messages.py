"""Turns pydantic's errors into sentences that say where, what and how to fix it."""

import re
from typing import Any

from pydantic_core import ErrorDetails

from prespec_core.errors import Place, Problem
from prespec_core.settings import UnknownKey
from prespec_core.wording import did_you_mean, names

_WANTED = {
    "string_type": "text. Put quotes around it if it holds brackets or a colon",
    "string_too_short": "some text",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
    "bool_parsing": "`true` or `false`",
    "bool_type": "`true` or `false`",
    "list_type": "a list, such as [a, b] or lines that start with `- `",
    "tuple_type": "a list, such as [a, b] or lines that start with `- `",
    "too_short": "a list of at least one item",
    "dict_type": "keys with values, such as {key: value}",
    "model_type": "keys with values, such as {key: value}",
    "model_attributes_type": "keys with values, such as {key: value}",
}


def dotted(place: Place) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place).lstrip(".") or "The protocol"


def _in_document(location: Place, content: Any) -> Place:
    """Pydantic's location, less the names of union members that it passes through."""
    place: list[str | int] = []
    for key in location:
        if (isinstance(content, dict) and key in content) or (isinstance(content, list) and isinstance(key, int)):
            place.append(key)
            content = content[key]  # type: ignore[index]
    return tuple(place)


def _not_a_choice(place: Place, given: Any, listed: str) -> Problem:
    choices = re.findall(r"'([^']*)'", listed)
    offer = did_you_mean(str(given), choices) or f" Choose {names(choices, 'or', most=30)}."
    return Problem(place, f"{dotted(place)} cannot be {'empty' if given is None else f'`{given}`'}.{offer}")


def explain(error: ErrorDetails, content: Any) -> Problem:
    kind, context, given = error["type"], error.get("ctx", {}), error["input"]
    place = _in_document(error["loc"], content)
    where = dotted(place)
    if isinstance(given, UnknownKey):
        key = str(place[-1])
        fix = did_you_mean(key, given.known) or f" It has {names(given.known, most=30)}."
        if not key.isidentifier():
            fix += " Inside {...}, put quotes around a value that holds a comma."
        return Problem(place, f"{dotted(place[:-1])} has no setting `{key}`.{fix}")
    if kind == "missing":
        return Problem(place, f"{where} needs `{error['loc'][-1]}`. Add it.")
    if kind == "union_tag_not_found":
        return Problem(place, f"{where} needs `{context['discriminator'].strip(chr(39))}`. Add it.")
    if kind == "union_tag_invalid":
        return _not_a_choice((*place, context["discriminator"].strip("'")), context["tag"], context["expected_tags"])
    if kind in ("literal_error", "enum"):
        return _not_a_choice(place, given, context["expected"])
    if kind == "value_error":
        return Problem(place, f"{where}: {context['error']}")
    if given is None:
        return Problem(place, f"{where} is empty. Give it a value or, if it is optional, remove it.")
    wanted = _WANTED.get(kind) or error["msg"].removeprefix("Input should be ")
    return Problem(place, f"{where} must be {wanted}.")
