"""Hands polars frames to DuckDB."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class ArrowStream:
    """Shows DuckDB only the Arrow interface; given the frame itself, it would ask for pyarrow."""

    frame: pl.DataFrame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__(requested_schema)
