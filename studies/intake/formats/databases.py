"""A table of a DuckDB or SQLite file. The file is opened read-only, and none of its views is run."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

import duckdb
import polars as pl

from prespec_core.errors import InputError
from studies.intake.formats.base import Cells, choose_table, likeness, series_of, spelling
from studies.protocol.data import Source
from studies.sql import NO_REACH, quoted

_AS_THEY_ARE = re.compile(
    r"BOOLEAN|U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)|VARCHAR|DATE|TIMESTAMP[\w ]*"
)


class DatabaseTable(Cells):
    takes = ("table",)

    def __init__(
        self, headers: dict[str, list[str]], views: Iterable[str], path: Path, settings: Source, wanted: Sequence[str]
    ) -> None:
        views = list(map(spelling, views))
        named = settings.table and spelling(settings.table) in views
        if named or (views and not any(likeness(header, wanted) for header in headers.values())):
            raise InputError(
                f"{f'`{settings.table}` is a view of' if named else 'No table has the columns, though a view may, in'} "
                f"{path}. A view is a query, and prespec runs none from a file. Save its rows with CREATE TABLE ... AS."
            )
        self.name = choose_table(headers, wanted, "table", settings, path)
        self.header = headers[self.name]

    @property
    def chosen(self) -> dict[str, object]:
        return {"table": self.name}


def _unreadable(path: Path, engine: str) -> InputError:
    return InputError(
        f"{path} cannot be read as a {engine} database. Close any program or connection that has it open, and check "
        "that it is whole, not encrypted, and needs no extension."
    )


class DuckDbTable(DatabaseTable):
    noun = "a DuckDB database"
    endings = (".duckdb", ".ddb")
    signature = re.compile(rb"(?s).{8}DUCK.{0,3}\0")

    def __init__(
        self, database: duckdb.DuckDBPyConnection, path: Path, settings: Source, wanted: Sequence[str]
    ) -> None:
        # Named in full, since a macro in the file could take the bare name.
        views = database.sql("SELECT schema_name, view_name FROM system.main.duckdb_views() WHERE NOT internal")
        tables = database.sql("SELECT database_name, schema_name, table_name FROM system.main.duckdb_tables()")
        self.tables = {
            self._name(*place[1:]): database.sql(f"FROM {'.'.join(map(quoted, place))}") for place in tables.fetchall()
        }
        headers = {name: table.columns for name, table in self.tables.items()}
        super().__init__(headers, (self._name(*place) for place in views.fetchall()), path, settings, wanted)

    @staticmethod
    def _name(schema: str, table: str) -> str:
        return table if schema == "main" else f"{schema}.{table}"

    @classmethod
    @contextmanager
    def open(cls, path: Path, settings: Source, wanted: Sequence[str]) -> Iterator[Self]:
        try:
            with duckdb.connect(path.absolute(), read_only=True, config={**NO_REACH, "temp_directory": ""}) as database:
                database.execute("SET enable_progress_bar = false")
                yield cls(database, path, settings, wanted)
        except (duckdb.Error, pl.exceptions.PolarsError):
            raise _unreadable(path, "DuckDB") from None

    def read(self, places: Sequence[int], most: int | None = None) -> list[pl.Series]:
        table = self.tables[self.name]
        casts = ["" if _AS_THEY_ARE.fullmatch(str(kind)) else "::VARCHAR" for kind in table.types]
        table = table.select(", ".join(f"{quoted(self.header[place])}{casts[place]} AS c{place}" for place in places))
        return pl.DataFrame(table if most is None else table.limit(most)).get_columns()


class SqliteTable(DatabaseTable):
    noun = "a SQLite database"
    endings = (".sqlite", ".sqlite3", ".db")
    signature = re.compile(rb"SQLite format 3\0")

    def __init__(self, database: sqlite3.Connection, path: Path, settings: Source, wanted: Sequence[str]) -> None:
        self.database = database
        database.execute("PRAGMA trusted_schema = OFF")
        # A view or a virtual table has no page of its own.
        listed = "SELECT name, rootpage FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        pages = dict(database.execute(listed))
        headers = {
            name: [column[0] for column in database.execute(f"SELECT * FROM {quoted(name)} LIMIT 0").description]
            for name in filter(pages.get, pages)
        }
        super().__init__(headers, pages.keys() - headers, path, settings, wanted)

    @classmethod
    @contextmanager
    def open(cls, path: Path, settings: Source, wanted: Sequence[str]) -> Iterator[Self]:
        try:
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
                yield cls(database, path, settings, wanted)
        except sqlite3.Error:
            raise _unreadable(path, "SQLite") from None

    def read(self, places: Sequence[int], most: int | None = None) -> list[pl.Series]:
        picks = ", ".join(quoted(self.header[place]) for place in places)
        query = f"SELECT {picks} FROM {quoted(self.name)} NOT INDEXED LIMIT ?"
        rows = self.database.execute(query, [most or -1]).fetchall()
        return [series_of(row[index] for row in rows) for index in range(len(places))]
