"""Writes the protocol's reference from its schema: python -m studies.protocol.reference docs/reference.md"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prespec_core.wording import join
from studies.files import write_text
from studies.protocol.schema import protocol_schema

Schema = dict[str, Any]

_OPENING = """\
# Protocol reference

Every key that a protocol may have, with what it takes. [The protocol](protocol.md) explains them. This page is made
from prespec's own models, by `python -m studies.protocol.reference docs/reference.md`.

Keys in bold are required. Where no default is shown, the key is unset, or prespec chooses from the rest of the study.
"""
_SCALARS = {"string": "text", "integer": "a whole number", "number": "a number", "boolean": "`true` or `false`"}
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}


def _code(value: object) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value).replace(chr(34), '')}`"


def _prose(schema: Schema) -> str:
    return " ".join(schema.get("description", "").split("\n\n")[0].split())


class _Reference:
    def __init__(self, root: Schema) -> None:
        self.root = root
        self.sections: dict[str, tuple[str, Schema]] = {}  # what a section describes -> its heading, and that

    def resolved(self, schema: Schema) -> Schema:
        found: Schema = self.root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        return found

    def link(self, schema: Schema, place: str) -> str:
        """A model has one section, at the first place where it is met."""
        identity = json.dumps(schema.get("allOf") or schema)
        heading = self.sections.setdefault(identity, (place, schema))[0]
        anchor = re.sub(r"[^\w-]", "", heading).lower()
        return f"[`{heading}`](#{anchor})"

    def takes(self, schema: Schema, place: str) -> str:
        schema = self.resolved(schema)
        if "anyOf" in schema:
            members = (self.takes(one, place) for one in schema["anyOf"] if one.get("type") != "null")
            return ", or ".join(dict.fromkeys(members))
        if "enum" in schema or "const" in schema:
            return join(map(_code, schema.get("enum") or [schema["const"]]), "or", most=sys.maxsize)
        if "properties" in schema:
            return f"the keys of {self.link(schema, place)}"
        if "prefixItems" in schema:
            return f"a list: {', then '.join(self.takes(one, place) for one in schema['prefixItems'])}"
        if schema.get("type") == "array":
            return "a list" + (f" (each {self.takes(schema['items'], f'{place}[]')})" if schema.get("items") else "")
        if schema.get("type") == "object":
            names = schema.get("propertyNames", {})
            keys = self.takes(names, place) if {"enum", "$ref"} & set(names) else "a name"
            values = schema.get("additionalProperties")
            return f"a mapping from {keys} to {self.takes(values if isinstance(values, dict) else {}, f'{place}.NAME')}"
        kind = _SCALARS.get((schema.get("type") or [""])[0], "anything")
        bounds = [f"{words} {schema[key]:,}" for key, words in _BOUNDS.items() if key in schema and "number" in kind]
        return ", ".join(filter(None, [kind, " and ".join(bounds)]))

    def rows(self, model: Schema, place: str) -> dict[str, str]:
        rows = {}
        for key, field in model["properties"].items():
            name = f"**`{key}`**" if key in model.get("required", ()) else f"`{key}`"
            default = field.get("default")
            shown = "" if default in (None, []) or isinstance(default, dict) else _code(default)
            takes = self.takes(field, f"{place}.{key}".lstrip("."))
            cells = (name, ". ".join(filter(None, [takes, _prose(field)])), shown)
            rows[key] = f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in cells)} |"
        return rows

    def union(self, union: Schema, place: str) -> Iterator[str]:
        """What all members share comes once, and then what each adds."""
        (key,) = union["properties"]
        members = {case["if"]["properties"][key]["const"]: self.resolved(case["then"]) for case in union["allOf"]}
        rows = {tag: self.rows(member, place) for tag, member in members.items()}
        first = next(iter(rows.values()))
        shared = {name: row for name, row in first.items() if all(row == one.get(name) for one in rows.values())}
        yield _table(self.rows(union, place) | {name: row for name, row in shared.items() if name != key})
        uses = Counter(map(_prose, members.values()))  # members that share a file share its description
        for tag, member in members.items():
            own = _table({name: row for name, row in rows[tag].items() if name not in (key, *shared)})
            prose = _prose(member) if uses[_prose(member)] == 1 else ""
            yield from (f"### `{key}: {tag}`", prose, own) if prose or own else ()

    def paragraphs(self) -> Iterator[str]:
        yield _table(self.rows(self.root, ""))
        yield from self.paragraphs_after(0)

    def paragraphs_after(self, known: int) -> Iterator[str]:
        """Each new section, followed by those that it is the first to link to."""
        for place, schema in list(self.sections.values())[known:]:
            known = len(self.sections)
            yield f"## `{place}`"
            yield from (
                self.union(schema, place) if "allOf" in schema else (_prose(schema), _table(self.rows(schema, place)))
            )
            yield from self.paragraphs_after(known)


def _table(rows: dict[str, str]) -> str:
    return "\n".join(["| key | takes | default |", "| --- | --- | --- |", *rows.values()]) if rows else ""


def reference(schema: Schema) -> str:
    return "\n\n".join([_OPENING.strip(), *filter(None, _Reference(schema).paragraphs())]) + "\n"


if __name__ == "__main__":
    write_text(Path(sys.argv[1]), reference(protocol_schema()))
