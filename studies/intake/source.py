"""Reads the named columns of a source, whatever its format."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import polars as pl

from prespec_core.errors import InputError
from prespec_core.parallel import in_parallel
from prespec_core.wording import did_you_mean, join, names
from studies.intake.formats import format_of, opened, reading_errors
from studies.intake.formats.base import Cells, spelling
from studies.intake.formats.databases import DatabaseTable
from studies.intake.formats.frames import Frame
from studies.intake.formats.labelled import catalog_of
from studies.intake.formats.parquet import parts_of
from studies.intake.labels import with_labels
from studies.intake.stray_rows import require_only_units
from studies.intake.values import plain
from studies.protocol.data import NO_FILE, Data, Source
from studies.protocol.roles import Roles
from studies.record.digests import canonical, table_digest

Origin = Path | Frame
FRAME_MARK = "frame:"
_COLUMNS_AT_ONCE = 32


def _find(wanted: Sequence[str], header: Sequence[str], source: Origin) -> dict[str, int]:
    """By the exact name, or else by its spelling. -1 marks one that is absent."""
    places = dict.fromkeys(wanted, -1)
    for same in (str.strip, spelling):
        titles = defaultdict[str, list[int]](list)
        for index, title in enumerate(header):
            titles[same(title)].append(index)
        for name in (name for name in wanted if places[name] < 0):
            if len(found := titles[same(name)]) > 1:
                raise InputError(f"{source} has {len(found)} columns named `{name}`. Rename all but one.")
            places[name] = found[0] if found else -1
    return places


def _locate(wanted: Sequence[str], cells: Cells, source: Origin, settings: Source) -> dict[str, int]:
    places = _find(wanted, cells.header, source)
    if absent := [name for name in wanted if places[name] < 0]:
        if len(absent) == len(wanted):  # the header may be data, so no spelling from it is offered
            keys = [settings.setting(key) for key in cells.takes if key not in ("decimal", "catalog")]
            raise InputError(
                f"{source} has none of the protocol's columns, such as `{absent[0]}`. Check that it has a header with "
                f"those names{f', and the settings {join(keys)}' if keys else ''}."
            )
        otherwise = " Correct the name" + (", or derive it under `data.derive`." if isinstance(settings, Data) else ".")
        fixes = (did_you_mean(name, cells.header) or otherwise for name in absent)
        raise InputError("\n".join(f"{source} has no column `{n}`.{fix}" for n, fix in zip(absent, fixes, strict=True)))
    first: dict[int, str] = {}
    for name, place in places.items():
        if first.setdefault(place, name) != name:
            raise InputError(f"{names([first[place], name])} are the same column of {source}. Spell it one way.")
    return places


def read_source(
    source: Origin,
    columns: Sequence[str],
    settings: Source | None = None,
    *,
    present: Sequence[str] = (),
    derived: Collection[str] = (),
    missing: Callable[[str], Sequence[str] | None] | None = None,
    labelled: Collection[str] = (),
) -> pl.DataFrame:
    """`present` must be there too, though they are not read. `labelled` come as their value labels, if they have any.

    The cells of a text file or a workbook stay text.
    """
    settings = settings or Source(source=source.name or ".")
    missing, wanted = missing or settings.missing_codes, list(dict.fromkeys([*columns, *present]))
    if isinstance(source, Path) and settings.source == NO_FILE:
        raise InputError("The protocol names no file. Add `data.source` or, in Python, pass a frame as `data`.")
    with opened(source, settings, wanted) as cells:
        places = _locate(wanted, cells, source, settings)
        if clash := [name for name in derived if name in cells.header]:
            raise InputError(
                f"{source} already has a column `{clash[0]}`. Give the one under `data.derive` another name."
            )
        read = dict(zip(columns, cells.read([places[name] for name in columns]), strict=True))

    def tidied(name: str) -> pl.Series:
        column = plain(read.pop(name).alias(name), missing(name) or ())
        if settings.labels and name in labelled and (labels := cells.labels(places[name])):
            return plain(with_labels(column, labels), missing(name) or ())
        return column

    frame = pl.DataFrame(list(in_parallel(tidied, read)))
    if not frame.height:
        raise InputError(f"{source} has no rows.")
    if cells.typed_by_hand:
        require_only_units(frame, source)
    return frame


def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _column_digest(column: pl.Series) -> str:
    try:
        return table_digest(plain(column.alias("cells")).to_frame())
    except InputError:  # of a type that no study can use
        return ""


def _source_digest(source: Origin, roles: Roles) -> bytes:
    """Of a file's bytes, or of all the cells of a frame or of a database's table."""
    protocol, settings = roles.protocol, roles.protocol.data
    with reading_errors(source, settings):
        if isinstance(source, Path) and not issubclass(format_of(source), DatabaseTable):
            if source.is_dir():
                return canonical({p.relative_to(source).as_posix(): _file_digest(p).hex() for p in parts_of(source)})
            return b"".join(map(_file_digest, filter(None, [source, catalog_of(source, settings)])))
    sealed = [name for outcome in protocol.trial.outcomes for name in protocol.sealed_with(outcome)]
    named = [*roles.with_inputs([*roles.baseline, *sealed]), *protocol.covariates]
    with opened(source, settings, [name for name in named if name not in settings.derive]) as cells:
        places = range(len(cells.header))
        batches = (cells.read(places[start : start + _COLUMNS_AT_ONCE]) for start in places[::_COLUMNS_AT_ONCE])
        return canonical([cells.header, [_column_digest(column) for batch in batches for column in batch]])


def mark_source(source: Origin, roles: Roles, keyed: Callable[[bytes], str]) -> str:
    """What recognises the source later. It covers the outcomes, so it is keyed."""
    return (FRAME_MARK if isinstance(source, Frame) else "") + keyed(_source_digest(source, roles))
