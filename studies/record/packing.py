"""How a frame is laid out in DuckDB, which takes as long over a byte or a short text as over several whole numbers.

A category is stored as its codes, with its levels in a second table. A large frame's 0/1 columns are stored as bits.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from prespec_core.parallel import in_parallel
from studies.record.digests import levels_of, table_digest
from studies.record.events import Artefact

BITS = 64
FEWEST_FLAGS, FEWEST_FLAG_CELLS = 8, 500_000  # below these they stay columns, which are easier to query
_LEVELS = pl.Schema({"column": pl.String, "code": pl.Int32, "level": pl.String})


def _is_flag(column: pl.Series) -> bool:
    return column.dtype == pl.Int8 and not column.null_count() and column.to_numpy().view(np.uint8).max(initial=0) <= 1


def artefact_of(kind: str, frame: pl.DataFrame) -> Artefact:
    digest, flags = table_digest(frame), [column.name for column in frame if _is_flag(column)]
    return Artefact(
        table=f"{kind}_{digest[:16]}",
        columns=frame.columns,
        digest=digest,
        categories=[column.name for column in frame if column.dtype == pl.Enum],
        flags=flags if len(flags) >= FEWEST_FLAGS and len(flags) * frame.height >= FEWEST_FLAG_CELLS else [],
    )


def table_names(artefact: Artefact) -> list[str]:
    return [artefact.table, f"{artefact.table}_levels"] if artefact.categories else [artefact.table]


def _words(artefact: Artefact) -> list[list[str]]:
    """The flags that each stored integer holds."""
    return [artefact.flags[start : start + BITS] for start in range(0, len(artefact.flags), BITS)]


def _unpacked_names(artefact: Artefact) -> list[str]:
    flags = set(artefact.flags)
    return [name for name in artefact.columns if name not in flags]


def _stored_names(artefact: Artefact) -> list[str]:
    """DuckDB ignores letter case, so `a` and `A` need telling apart."""
    taken: dict[str, str] = {}
    for name in [*_unpacked_names(artefact), *(f"flags_{number}" for number in range(len(_words(artefact))))]:
        while name.casefold() in taken:
            name += "_"
        taken[name.casefold()] = name
    return list(taken.values())


def _levels_table(categories: Sequence[pl.Series]) -> pl.DataFrame:
    rows = [(one.name, *level) for one in categories for level in enumerate(levels_of(one))]
    return pl.DataFrame(rows, _LEVELS, orient="row")


def pack(frame: pl.DataFrame, artefact: Artefact) -> list[pl.DataFrame]:
    """The tables that `table_names` names."""

    def word(names: Sequence[str]) -> pl.Series:
        octets = np.zeros((frame.height, BITS // 8), np.uint8)
        for start in range(0, len(names), 8):
            flags = (frame.get_column(name).to_numpy().view(np.uint8) for name in names[start : start + 8])
            octets[:, start // 8] = sum(flag * np.uint8(1 << place) for place, flag in enumerate(flags))
        return pl.Series(octets.view("<i8").ravel())

    own = map(frame.get_column, _unpacked_names(artefact))
    columns = [one.to_physical().cast(pl.Int32) if one.dtype == pl.Enum else one for one in own]
    rows = pl.DataFrame(
        dict(zip(_stored_names(artefact), [*columns, *in_parallel(word, _words(artefact))], strict=True))
    )
    return [rows, _levels_table([frame[name] for name in artefact.categories])] if artefact.categories else [rows]


def _flags_in(word: pl.Series, names: Sequence[str]) -> dict[str, pl.Series]:
    values = np.ascontiguousarray(word.to_numpy(), "<i8") if word.dtype == pl.Int64 and not word.null_count() else None
    if values is None or (len(names) < BITS and (values >> len(names)).any()):
        raise ValueError
    octets = [values.view(np.int8)[start::8].copy() for start in range(-(-len(names) // 8))]
    return {name: pl.Series(octets[place // 8] >> place % 8 & 1) for place, name in enumerate(names)}


def unpack(tables: Sequence[pl.DataFrame], artefact: Artefact) -> pl.DataFrame:
    """Raises ValueError, KeyError or polars' error where the tables hold anything that `pack` would not write."""
    rows, *levels = tables
    if rows.columns != _stored_names(artefact) or any(one.schema != _LEVELS for one in levels):
        raise ValueError
    found = dict(zip(_unpacked_names(artefact), rows, strict=False))
    for word, names in zip(rows.get_columns()[len(found) :], _words(artefact), strict=True):
        found |= _flags_in(word, names)
    for name in artefact.categories:
        if found[name].dtype != pl.Int32:
            raise ValueError
        own = levels[0].filter(levels[0]["column"] == name)["level"]
        found[name] = own.cast(pl.Enum(own)).gather(found[name].cast(pl.UInt32)).alias(name)
    if levels and not levels[0].equals(_levels_table([found[name] for name in artefact.categories])):
        raise ValueError
    return pl.DataFrame({name: found[name] for name in artefact.columns})
