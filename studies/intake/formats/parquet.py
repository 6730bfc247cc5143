"""A Parquet file, or a folder of them. A subfolder named `COLUMN=VALUE` adds that column, as text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import polars as pl

from prespec_core.errors import InputError
from studies.intake.formats.base import Cells
from studies.protocol.data import Source

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def _is_part(path: Path) -> bool:
    with path.open("rb") as file:  # some writers give their parts no ending
        return path.suffix.lower() in Parquet.endings or file.read(4) == b"PAR1"


def _files_in(folder: Path) -> Iterator[Path]:
    """Unlike a glob, it passes over no subfolder that is a link or cannot be read."""
    for path in sorted(folder.iterdir()):
        if path.name == "_delta_log" or path.name.endswith(".metadata.json"):
            raise InputError(
                f"{path} marks a Delta or Iceberg table, whose files may hold deleted rows. Export plain Parquet."
            )
        if not path.name.startswith(".") and (not path.name.startswith("_") or "=" in path.name):
            if path.is_symlink() and folder.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{path} is a link to a folder that holds it. Remove it.")
            yield from _files_in(path) if path.is_dir() else [path]


def parts_of(folder: Path) -> list[Path]:
    if not (parts := list(filter(_is_part, _files_in(folder)))):
        raise InputError(f"{folder} is a folder, and holds no Parquet file. Name the file of data itself.")
    return parts


def _scan(part: Path, folder: Path) -> pl.LazyFrame:
    table = pl.scan_parquet(part, glob=False, hive_partitioning=False)
    pairs = [name.split("=", 1) for name in part.relative_to(folder).parts[:-1] if "=" in name]
    return table.with_columns(
        pl.lit(None if value == _NO_VALUE else unquote(value), pl.String).alias(unquote(name))
        for name, value in pairs
        if unquote(name) not in table.collect_schema()
    )


class Parquet(Cells):
    noun = "Parquet"
    endings = (".parquet", ".pq")
    signature = re.compile(rb"PAR1\x15")

    def __init__(self, path: Path) -> None:
        self.parts = {part: _scan(part, path) for part in (parts_of(path) if path.is_dir() else [path])}
        (first, schema), *others = ((part, table.collect_schema()) for part, table in self.parts.items())
        self.header = list(schema)
        for part, other in others:
            if differing := sorted(set(schema) ^ set(other)):
                raise InputError(
                    f"Of {first} and {part}, only one has the column `{differing[0]}`. Keep one table in a folder."
                )

    @classmethod
    @contextmanager
    def open(cls, path: Path, settings: Source, wanted: Sequence[str]) -> Iterator[Self]:
        try:
            yield cls(path)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise InputError(f"{path} is not readable as Parquet. Write it again.") from None

    def read(self, places: Sequence[int], most: int | None = None) -> list[pl.Series]:
        def picks(titles: list[str]) -> dict[str, pl.Expr]:
            found = {title: index for index, title in enumerate(titles)}
            return {str(place): pl.nth(found[self.header[place]]) for place in places}

        tables = [table.select(**picks(list(table.collect_schema()))) for table in self.parts.values()]
        schemas = [table.collect_schema() for table in tables]
        for place in places:
            kinds = {schema[str(place)] for schema in schemas} - {pl.Null()}
            if len(kinds) > 1 and not all(kind.is_integer() or kind == pl.Float64 for kind in kinds):
                raise InputError(f"`{self.header[place]}` differs in type among the folder's files. Write them alike.")
        table = pl.concat(tables, how="vertical_relaxed")
        return (table if most is None else table.head(most)).collect().get_columns()
