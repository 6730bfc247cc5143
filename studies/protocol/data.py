"""The `data` section of a protocol."""

from pydantic import Field

from prespec_core.settings import Text
from prespec_core.source import EVERY_COLUMN, LAST_HEADER_ROW, Source
from studies.sql import Sql

__all__ = ["EVERY_COLUMN", "LAST_HEADER_ROW", "NO_FILE", "Data", "Source"]

NO_FILE = "data frame"


class Data(Source):
    """The study's table, and how to read it."""

    source: Text = Field(
        NO_FILE, description="The file or Parquet folder, relative to the protocol. Python may pass a frame instead."
    )
    id: Text | None = Field(None, description="A column that tells the units apart.")
    period: Text | None = None
    cluster: Text | None = Field(None, description="A column of groups, which variances and folds follow.")
    keep: tuple[Text, ...] = Field((), description="Spare baseline columns to store, for later edits.")
    derive: dict[Text, Sql] = Field(
        default_factory=dict, description="New columns, each a SQL expression over one row."
    )

    def missing_codes(self, column: str) -> tuple[str, ...] | None:
        return self.missing_values.get(column, ()) if column == self.id else super().missing_codes(column)
