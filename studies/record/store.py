"""The DuckDB file. Nothing in it is ever updated or deleted, apart from the pointer to the ledger's end."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import duckdb
import polars as pl

from prespec_core.errors import InputError, PrespecError, VerificationError
from studies.arrow import ArrowStream
from studies.files import writing
from studies.record.digests import table_digest
from studies.record.events import Artefact, Event
from studies.record.ledger import ORIGIN, Entry, check_chain, damaged, next_entry
from studies.sql import NO_REACH

FORMAT = 1
SECONDS_TO_WAIT = 5.0

Access = Literal["read", "write", "create"]

_SCHEMA = f"""
CREATE TABLE store AS SELECT {FORMAT} AS format, 0::BIGINT AS entries, '{ORIGIN}' AS head;
CREATE TABLE ledger (
    position BIGINT, study VARCHAR, event VARCHAR, time VARCHAR, "user" VARCHAR, software VARCHAR,
    body VARCHAR, previous VARCHAR, hash VARCHAR
);
"""


class NewerFormat(InputError):
    """The store says that a later version wrote it."""


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _column_names(columns: Sequence[str]) -> list[str]:
    """DuckDB ignores letter case, so `a` and `A` need telling apart."""
    taken: dict[str, str] = {}
    for name in columns:
        while name.casefold() in taken:
            name += "_"
        taken[name.casefold()] = name
    return list(taken.values())


def artefact_of(kind: str, frame: pl.DataFrame) -> Artefact:
    digest = table_digest(frame)
    return Artefact(table=f"{kind}_{digest[:16]}", columns=frame.columns, digest=digest)


def _first_line(error: Exception) -> str:
    return str(error).splitlines()[0].rstrip(".")


class Store:
    def __init__(self, path: Path, database: duckdb.DuckDBPyConnection) -> None:
        self.path, self.database = path, database
        self.checked: set[str] = set()  # tables known to match their digests
        self.chain = self._read_chain()

    def _read_chain(self) -> list[Entry]:
        tables = self.tables()
        if not {"store", "ledger"} & tables:
            raise InputError(f"{self.path} is a database, but not a prespec store. Name another with --store.")
        try:
            heads = self.database.sql("FROM store").fetchall()
            if len(heads) == 1 and isinstance(heads[0][0], int) and heads[0][0] > FORMAT:
                raise NewerFormat(
                    f"{self.path} says that it has format {heads[0][0]}, and this prespec reads format {FORMAT}. "
                    "It was written by a newer version: upgrade prespec. Nothing was changed."
                )
            if len(heads) != 1 or len(heads[0]) != 3 or heads[0][0] != FORMAT:
                raise damaged("the table `store` has been altered")
            ledger = self.database.sql("FROM ledger ORDER BY position")
            if tuple(ledger.columns) != Entry._fields:
                raise damaged("the ledger's columns have been altered")
            chain = [Entry(*row) for row in ledger.fetchall()]
        except duckdb.Error as error:
            raise damaged(f"the ledger cannot be read ({_first_line(error)})") from None
        check_chain(chain, *heads[0][1:])
        return chain

    def tables(self) -> set[str]:
        if self.database.sql("FROM system.main.duckdb_views() WHERE NOT internal").fetchall():
            raise damaged("it holds a view, which prespec never makes")
        found = self.database.sql("SELECT schema_name, table_name FROM system.main.duckdb_tables()").fetchall()
        return {table if schema == "main" else f"{schema}.{table}" for schema, table in found}

    def read(self, artefact: Artefact) -> pl.DataFrame:
        """Raises VerificationError unless the table is as the ledger says."""
        try:
            frame = pl.DataFrame(self.database.sql(f"FROM {_quoted(artefact.table)}"))
        except (duckdb.Error, pl.exceptions.PolarsError):
            raise damaged(f"the table `{artefact.table}` is missing or cannot be read") from None
        if frame.columns != _column_names(artefact.columns):
            raise damaged(f"the columns of the table `{artefact.table}` have been altered")
        frame.columns = artefact.columns
        if table_digest(frame) != artefact.digest:
            raise damaged(f"the table `{artefact.table}` does not match its digest in the ledger")
        self.checked.add(artefact.table)
        return frame.rechunk()

    def append(self, study: str, events: Sequence[Event], tables: Mapping[str, pl.DataFrame] | None = None) -> None:
        """All of it is stored, or none."""
        chain, new = (list(self.chain), {name: (tables or {})[name] for name in set(tables or ()) - self.tables()})
        for event in events:
            chain.append(next_entry(chain, study, event))
        try:
            self.database.begin()
            for name, frame in new.items():
                renamed = frame.rename(dict(zip(frame.columns, _column_names(frame.columns), strict=True)))
                self.database.register("incoming", ArrowStream(renamed))
                self.database.execute(f"CREATE TABLE {_quoted(name)} AS FROM incoming")
                self.database.unregister("incoming")
            self.database.executemany("INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", chain[len(self.chain) :])
            self.database.execute("UPDATE store SET entries = ?, head = ?", [len(chain), chain[-1].hash])
            self.database.commit()
        except duckdb.Error as error:
            with suppress(duckdb.Error):
                self.database.rollback()
            raise _cannot_store(self.path, error) from None
        self.chain = chain
        self.checked |= set(new)


def _cannot_store(path: Path, error: duckdb.Error) -> InputError:
    return InputError(
        f"The store {path} cannot be written ({_first_line(error)}). The earlier steps are safe. "
        "Free some disk space, check that the folder exists and is yours, and run the command again."
    )


def _create(path: Path) -> None:
    try:
        with writing(path, replace=False) as draft, duckdb.connect(draft.absolute(), config=NO_REACH) as database:
            database.execute(_SCHEMA)
            database.checkpoint()
    except duckdb.Error as error:
        raise _cannot_store(path, error) from None


def _require_database(path: Path) -> None:
    # DuckDB would open a CSV or Parquet file as if it were a database.
    try:
        with path.open("rb") as file:
            is_database = file.read(12)[8:] == b"DUCK"
    except FileNotFoundError:
        raise InputError(
            f"There is no store at {path}. Start one with `prespec register PROTOCOL`, or name yours with --store."
        ) from None
    except OSError as error:
        raise InputError(f"The store {path} cannot be read: {error.strerror}. Check --store.") from None
    if not is_database:
        raise InputError(f"{path} is not a prespec store, and was left as it is. Name another with --store.")


def _connect(path: Path, read_only: bool) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + SECONDS_TO_WAIT
    while True:
        try:
            return duckdb.connect(path.absolute(), read_only=read_only, config=NO_REACH)
        except duckdb.Error as error:
            message = _first_line(error)
            if not any(sign in message for sign in ("set lock", "another process", "different configuration")):
                raise _cannot_open(path, error) from None
        if time.monotonic() > deadline:
            raise InputError(
                f"The store {path} is busy: another process has it open. Close that, or wait, and try again."
            )
        time.sleep(0.1)


def _cannot_open(path: Path, error: duckdb.Error) -> PrespecError:
    message = _first_line(error)
    if "version" in message:
        return NewerFormat(f"{path} was written by a newer version ({message}). Upgrade prespec and DuckDB.")
    if any(sign in message for sign in ("Permission denied", "Read-only", "No space", "too large")):
        return _cannot_store(path, error)
    return VerificationError(f"The store {path} is damaged ({message}). Restore it from a backup.")


@contextmanager
def open_store(path: Path, access: Access) -> Iterator[Store]:
    if access == "create" and not path.exists():
        _create(path)
    _require_database(path)
    with _connect(path, read_only=access == "read") as database:
        database.execute("SET enable_progress_bar = false")
        yield Store(path, database)
