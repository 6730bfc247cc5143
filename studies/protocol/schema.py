"""The protocol's JSON Schema, made from its models.

The loader takes every scalar as the text that was typed, and an editor takes it as YAML does. So text may
look like a number here, and a number may be in quotes.
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from studies.protocol.model import Protocol

TITLE = "A prespec protocol"
_DIALECT = "http://json-schema.org/draft-07/schema#"  # the one that every editor reads
_NUMBER = r"^\s*[-+]?[\d_.]+([eE][-+]?\d+)?\s*$"
_TRUTHS = ("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n", "1", "0")
_TRUTH = "^({})$".format("|".join("".join(f"[{one}{one.upper()}]" for one in word) for word in _TRUTHS))
_ANY_TEXT = ["string", "number", "boolean"]


def _makes_of(convert: Callable[[Any], Any], sample: Any) -> Any:
    """None where a validator takes only particular values of the sample's shape."""
    try:
        return convert(sample)
    except (ValueError, TypeError, AttributeError):
        return None


def _default_to(union: JsonSchemaValue, key: str, choice: str) -> None:
    union["required"], union["properties"][key]["default"] = [], choice
    for case in union["allOf"]:
        if case["if"]["properties"][key]["const"] == choice:
            del case["if"]["required"]


class _AsLoaded(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {**super().str_schema(schema), "type": _ANY_TEXT}

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {**super().int_schema(schema), "type": ["integer", "string"], "pattern": _NUMBER}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return {**super().float_schema(schema), "type": ["number", "string"], "pattern": _NUMBER}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"type": ["boolean", "string", "integer"], "pattern": _TRUTH, "minimum": 0, "maximum": 1}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described, model = super().model_schema(schema), schema["cls"]
        fields = described.get("properties", {})
        tags = [key for key, field in fields.items() if "const" in field]
        # Whether a union's key may be left out is for the union to say.
        described["required"] = [key for key in described.get("required", ()) if key not in tags]
        if tags and not model.__doc__:  # a method is one file, which describes it
            described["description"] = inspect.getdoc(sys.modules[model.__module__]) or ""
        return described

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """As cases, so that an editor reports the faults of the chosen member and of no other."""
        key = schema["discriminator"]
        if not isinstance(key, str):
            return {"anyOf": list(map(self.generate_inner, schema["choices"].values()))}
        cases = [
            {"if": {"properties": {key: {"const": tag}}, "required": [key]}, "then": self.generate_inner(member)}
            for tag, member in schema["choices"].items()
        ]
        return {
            "type": "object",
            "properties": {key: {"enum": list(schema["choices"])}},
            "required": [key],
            "allOf": cases,
        }

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        """A validator that does not declare what it takes is tried on a value of each shape."""
        described = super().function_before_schema(schema)
        if "json_schema_input_schema" in schema or schema["function"]["type"] != "no-info":
            return described
        convert: Callable[..., Any] = schema["function"]["function"]
        for key, choice in (_makes_of(convert, {}) or {}).items() if "allOf" in described else ():
            _default_to(described, key, choice)
        others: list[JsonSchemaValue] = []
        if (text := _makes_of(convert, "?")) == ["?"] and "items" in described:
            others.append(described["items"])
        elif text != "?":
            others.append({"type": _ANY_TEXT})
        if described.get("type") != "array" and _makes_of(convert, []) != []:
            others.append({"type": "array"})
        return {"anyOf": [described, *others]} if others else described


def protocol_schema(model: type[BaseModel] = Protocol) -> dict[str, Any]:
    content = model.model_json_schema(schema_generator=_AsLoaded)
    del content["title"]
    return {"$schema": _DIALECT, "title": TITLE, **content}
