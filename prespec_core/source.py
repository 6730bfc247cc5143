"""The settings that say how a table is read: the study's, or an outside sample's."""

import io
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from prespec_core.settings import Settings, Text

EVERY_COLUMN = ""
LAST_HEADER_ROW = 1000


def _by_column(given: object) -> object:
    return {EVERY_COLUMN: given} if isinstance(given, list) else given


def _text_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name)
    except (LookupError, ValueError):
        raise ValueError("This is no known encoding. Name one such as `windows-1252`, `latin-1` or `utf-16`.") from None
    return name


def _one_character(given: str) -> str:
    character = "\t" if given in ("tab", "\\t") else given
    if len(character) != 1 or character.isalnum() or character in '" \r\n\0':
        raise ValueError('Give `tab`, or one sign in quotes, such as ";".')
    return character


MissingValues = Annotated[
    dict[str, tuple[Text, ...]],
    BeforeValidator(_by_column, json_schema_input_type=tuple[Text, ...] | dict[str, tuple[Text, ...]]),
]


class Source(Settings):
    """A table, and how to read it."""

    section: ClassVar[str] = "data"  # where in the protocol, for messages

    source: Text = Field(description="The file or Parquet folder, relative to the protocol.")
    missing_values: MissingValues = Field(
        default_factory=dict, description="Codes that mean a gap: one list for all columns, or a list by column."
    )
    sheet: Text | None = Field(None, description="A workbook's sheet, where several have the columns.")
    table: Text | None = Field(None, description="A database's table, where several have the columns.")
    header_row: int | None = Field(
        None, ge=1, le=LAST_HEADER_ROW, description="The row of a text file or sheet that holds the names."
    )
    delimiter: Annotated[str, AfterValidator(_one_character)] | None = Field(
        None, description="A text file's separator, where it is not a comma, semicolon, tab or bar."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="A text file's decimal mark. The other mark then separates thousands."
    )
    encoding: Annotated[Text, AfterValidator(_text_encoding)] | None = Field(
        None, description="Of a text file that is not UTF-8, or a Stata, SAS or SPSS file that misstates its own."
    )
    labels: bool = Field(True, description="Whether categories are read as their value labels, and not as codes.")
    catalog: Text | None = Field(None, description="The SAS catalog of value labels, relative to the source.")

    @property
    def reading(self) -> dict[str, Any]:
        """The settings that decide which values are read."""
        return self.model_dump(include=set(Source.model_fields))

    def setting(self, key: str, value: object = None) -> str:
        """How a message tells the user to set it."""
        return f"`{self.section}.{key}{'' if value is None else f': {value}'}`"

    def missing_codes(self, column: str) -> tuple[str, ...] | None:
        """None where the protocol does not say."""
        return self.missing_values.get(column, self.missing_values.get(EVERY_COLUMN))
