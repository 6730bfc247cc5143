"""The DuckDB file. Nothing in it is ever updated or deleted, apart from the pointer to the ledger's end."""

import time
from collections.abc import Iterator, Sequence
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
from studies.record.packing import pack, table_names, unpack
from studies.sql import NO_REACH, quoted

FORMAT = 1
SECONDS_TO_WAIT = 5.0

Access = Literal["read", "write", "create"]
Tables = Sequence[tuple[Artefact, pl.DataFrame]]

_TYPES = {"TINYINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "VARCHAR", "BLOB", "DATE", "TIMESTAMP"}
_SCHEMA = f"""
CREATE TABLE store AS SELECT {FORMAT} AS format, 0::BIGINT AS entries, '{ORIGIN}' AS head;
CREATE TABLE ledger (
    position BIGINT, study VARCHAR, event VARCHAR, time VARCHAR, "user" VARCHAR, software VARCHAR,
    body VARCHAR, previous VARCHAR, hash VARCHAR
);
"""


class NewerFormat(InputError):
    """The store says that a later version wrote it."""


class CreatedMeanwhile(Exception):
    """Another process made the store first. It is now open, and nothing of ours is in it."""


def _first_line(error: Exception) -> str:
    return str(error).splitlines()[0].rstrip(".")


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.chain: list[Entry] = []
        self.checked: list[Artefact] = []  # those that their tables are known to match
        self._database: duckdb.DuckDBPyConnection | None = None

    @property
    def database(self) -> duckdb.DuckDBPyConnection:
        assert self._database is not None
        return self._database

    def open(self, read_only: bool) -> None:
        _require_database(self.path)
        self._database = _connect(self.path, read_only)
        self.chain = self._read_chain()

    def close(self) -> None:
        if self._database is not None:
            self._database.close()

    def _read_chain(self) -> list[Entry]:
        tables = self.tables()
        if not {"store", "ledger"} & tables:
            raise InputError(f"{self.path} is a database, but not a prespec store. Name another with --store.")
        try:
            head = self.database.sql("FROM store")
            heads = head.fetchall()
            if len(heads) == 1 and isinstance(heads[0][0], int) and heads[0][0] > FORMAT:
                raise NewerFormat(
                    f"{self.path} says that it has format {heads[0][0]}, and this prespec reads format {FORMAT}. "
                    "It was written by a newer version: upgrade prespec. Nothing was changed."
                )
            if len(heads) != 1 or head.columns != ["format", "entries", "head"] or heads[0][0] != FORMAT:
                raise damaged("the table `store` has been altered")
            ledger = self.database.sql("FROM ledger ORDER BY position")
            if tuple(ledger.columns) != Entry._fields or str(ledger.types[0]) != "BIGINT":
                raise damaged("the ledger's columns have been altered")
            chain = [Entry(*row) for row in ledger.fetchall()]
        except duckdb.Error as error:
            raise damaged(f"the ledger cannot be read ({_first_line(error)})") from None
        if not chain:
            raise damaged("the ledger is empty")
        check_chain(chain, *heads[0][1:])
        return chain

    def tables(self) -> set[str]:
        if self.database.sql("FROM system.main.duckdb_views() WHERE NOT internal").fetchall():
            raise damaged("it holds a view, which prespec never makes")
        found = self.database.sql("SELECT schema_name, table_name FROM system.main.duckdb_tables()").fetchall()
        return {table if schema == "main" else f"{schema}.{table}" for schema, table in found}

    def _read_table(self, name: str) -> pl.DataFrame:
        try:
            table = self.database.sql(f"FROM {quoted(name)}")
            if not set(map(str, table.types)) <= _TYPES:
                raise damaged(f"a column of the table `{name}` has been given another type")
            return pl.DataFrame(table).rechunk()
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except (duckdb.Error, pl.exceptions.PolarsError):
            raise damaged(f"the table `{name}` is missing or cannot be read") from None

    def read(self, artefact: Artefact) -> pl.DataFrame:
        """Raises VerificationError unless the table is as the ledger says."""
        tables = list(map(self._read_table, table_names(artefact)))
        try:
            frame = unpack(tables, artefact)
        except (ValueError, KeyError, TypeError, pl.exceptions.PolarsError):
            raise damaged(f"the columns of the table `{artefact.table}` have been altered") from None
        if table_digest(frame) != artefact.digest:
            raise damaged(f"the table `{artefact.table}` does not match its digest in the ledger")
        self.checked.append(artefact)
        return frame

    def append(self, study: str, events: Sequence[Event], tables: Tables = ()) -> None:
        """All of it is stored, or none."""
        chain = list(self.chain)
        for event in events:
            chain.append(next_entry(chain, study, event))
        try:
            if self._database is None:
                self._create(chain, tables)
            else:
                present = self.tables() if tables else set()
                tables = [(artefact, frame) for artefact, frame in tables if artefact.table not in present]
                _write(self.database, chain[len(self.chain) :], tables)
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except duckdb.Error as error:
            raise _cannot_store(self.path, error) from None
        self.chain = chain
        self.checked += [artefact for artefact, _ in tables]

    def _create(self, chain: list[Entry], tables: Tables) -> None:
        """The file appears with its first registration in it, so no failure leaves an empty store."""
        with writing(self.path, replace=False) as draft:
            try:
                with _connect(draft, read_only=False) as database:
                    database.execute(_SCHEMA)
                    database.execute("SET wal_autocheckpoint = '1KB'")  # a draft needs no log to recover from
                    _write(database, chain, tables)
                    database.checkpoint()
            finally:
                _log_of(draft).unlink(missing_ok=True)
            if _log_of(self.path).exists() and not self.path.exists():  # it belongs to a store that was moved
                _log_of(self.path).replace(f"{_log_of(self.path)}.orphaned")
        self.open(read_only=False)
        if self.chain[: len(chain)] != chain:
            raise CreatedMeanwhile
        if self.chain != chain:
            raise _busy(self.path)


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


def _write(database: duckdb.DuckDBPyConnection, entries: list[Entry], tables: Tables) -> None:
    database.begin()
    try:
        for artefact, frame in tables:
            for name, table in zip(table_names(artefact), pack(frame, artefact), strict=True):
                database.register("incoming", ArrowStream(table))
                database.execute(f"CREATE TABLE {quoted(name)} AS FROM incoming")
                database.unregister("incoming")
        database.executemany("INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", entries)
        database.execute("UPDATE store SET entries = ?, head = ?", [entries[-1].position, entries[-1].hash])
    except BaseException:
        with suppress(duckdb.Error):
            database.rollback()
        raise
    database.commit()


def _busy(path: Path) -> InputError:
    return InputError(f"The store {path} is busy: another process has it open. Close that, or wait, and try again.")


def _cannot_store(path: Path, error: duckdb.Error) -> InputError:
    return InputError(
        f"The store {path} cannot be written ({_first_line(error)}). The earlier steps are safe. "
        "Free some disk space, check that the folder exists and is yours, and run the command again."
    )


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
            database = duckdb.connect(path.absolute(), read_only=read_only, config=NO_REACH)
            return database.execute("SET enable_progress_bar = false")
        except duckdb.Error as error:
            message = _first_line(error)
            if not any(sign in message for sign in ("set lock", "another process", "different configuration")):
                raise _cannot_open(path, error) from None
        if time.monotonic() > deadline:
            raise _busy(path)
        time.sleep(0.1)


def _cannot_open(path: Path, error: duckdb.Error) -> PrespecError:
    message = _first_line(error)
    if "WAL does not match" in message:
        return InputError(f"{_log_of(path)} was left by another copy of the store. Move it away, and try again.")
    if "version" in message:
        return NewerFormat(f"{path} was written by a newer version ({message}). Upgrade prespec and DuckDB.")
    if any(sign in message for sign in ("Permission denied", "Read-only", "No space", "too large")):
        return _cannot_store(path, error)
    return VerificationError(f"The store {path} is damaged ({message}). Restore it from a backup.")


@contextmanager
def open_store(path: Path, access: Access) -> Iterator[Store]:
    store = Store(path)
    try:
        if access != "create" or path.exists():
            store.open(read_only=access == "read")
        yield store
    finally:
        store.close()
