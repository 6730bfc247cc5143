"""The `data` section of a protocol."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from prespec_core.settings import Settings, Text
from studies.sql import Sql

EVERY_COLUMN = ""


def _by_column(given: object) -> object:
    return {EVERY_COLUMN: given} if isinstance(given, list) else given


class Source(Settings):
    """A table, and how to read it."""

    source: Text
    missing_values: Annotated[dict[str, tuple[Text, ...]], BeforeValidator(_by_column)] = Field(default_factory=dict)

    @property
    def reading(self) -> dict[str, Any]:
        """The settings that decide which values are read."""
        return self.model_dump(include=set(Source.model_fields))


class Data(Source):
    id: Text | None = None
    period: Text | None = None
    cluster: Text | None = None
    keep: tuple[Text, ...] = ()
    derive: dict[Text, Sql] = Field(default_factory=dict)

    def missing_codes(self, column: str) -> tuple[str, ...] | None:
        """None where the protocol does not say."""
        return self.missing_values.get(column, self.missing_values.get(EVERY_COLUMN) if column != self.id else ())
