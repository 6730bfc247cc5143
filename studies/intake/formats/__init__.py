"""The kinds of source. Each is one file, whose library is imported only when it reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from prespec_core.errors import InputError
from prespec_core.wording import join
from studies.intake.formats.base import Cells
from studies.intake.formats.databases import DuckDbTable, SqliteTable
from studies.intake.formats.delimited import Delimited
from studies.intake.formats.frames import Frame, FrameCells
from studies.intake.formats.labelled import Labelled
from studies.intake.formats.parquet import Parquet
from studies.intake.formats.workbooks import Sheet
from studies.protocol.data import Source

_FORMATS = (DuckDbTable, SqliteTable, Parquet, Sheet, Labelled)
_PARTICULAR = ("sheet", "table", "header_row", "delimiter", "decimal", "encoding", "catalog")
_UNREAD_ENDINGS = (".rds", ".rdata", ".rda", ".json", ".jsonl", ".feather", ".arrow", ".zip", ".bz2", ".xz", ".zst")

FileFormat = type[DuckDbTable | SqliteTable | Parquet | Sheet | Labelled | Delimited]


def format_of(path: Path) -> FileFormat:
    if path.is_dir():
        return Parquet
    with path.open("rb") as file:
        start = file.read(16)
    for kind in _FORMATS:  # a database's ending is often just `.db`
        if kind.signature and kind.signature.match(start):
            return kind
    if (ending := path.suffix.lower()) in _UNREAD_ENDINGS:
        known = join((kind.noun for kind in (Delimited, *_FORMATS)), "or")
        raise InputError(f"{path} is a {ending} file, which prespec does not read. Save its table as {known}.")
    return next((kind for kind in _FORMATS if ending in kind.endings), Delimited)


@contextmanager
def reading_errors(source: Path | Frame, settings: Source) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = f"{settings.setting('source')} is relative to the protocol's folder." if settings.section else ""
        reason = error.strerror or "it is damaged"
        raise InputError(f"The source {source} cannot be read: {reason}. {fix or 'Check the path.'}") from None


@contextmanager
def opened(source: Path | Frame, settings: Source, wanted: Sequence[str] = ()) -> Iterator[Cells]:
    """The table that has the `wanted` columns. A library's message may quote a row, so none is passed on."""
    with reading_errors(source, settings):
        if isinstance(source, Frame):  # it stands in for the file that the settings are about
            yield FrameCells(source)
            return
        kind = format_of(source)
        for key in _PARTICULAR:
            if getattr(settings, key) is not None and key not in kind.takes:
                raise InputError(f"{settings.setting(key)} is not for {source}, which is {kind.noun}. Remove it.")
        with kind.open(source, settings, wanted) as cells:
            yield cells
