"""SHA-256 digests of values and tables. Their encodings are part of the store's format."""

import hashlib
import json
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from prespec_core.parallel import in_parallel

if TYPE_CHECKING:
    import polars as pl


def canonical(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def digest_of(value: Any) -> str:
    """Of a JSON value, whatever its layout."""
    return hashlib.sha256(canonical(value)).hexdigest()


def levels_of(category: "pl.Series") -> list[str]:
    return cast("pl.Enum", category.dtype).categories.to_list()


def _little_endian(column: "pl.Series") -> np.ndarray:
    values = column.to_numpy()
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<"))


def _column_digest(column: "pl.Series") -> list[str]:
    import polars as pl

    kind = column.dtype.base_type().__name__
    hasher = hashlib.sha256()
    if column.null_count():
        hasher.update(np.packbits(column.is_null().to_numpy()).data)
        kind, column = f"{kind} with gaps", column.drop_nulls()
    if column.dtype == pl.String:
        hasher.update(_little_endian(column.str.len_bytes().cast(pl.UInt32)).data)
        hasher.update(column.str.join("").cast(pl.Binary).item())
    elif column.dtype == pl.Enum:  # a byte a code for up to 256 levels, and otherwise four
        levels = levels_of(column)
        hasher.update(canonical(levels))
        hasher.update(_little_endian(column.to_physical().cast(pl.UInt8 if len(levels) <= 256 else pl.UInt32)).data)
    elif column.dtype == pl.Binary:
        for value in column:
            hasher.update(hashlib.sha256(value).digest())
    elif column.dtype.is_numeric() or column.dtype.is_temporal():
        hasher.update(_little_endian(column.to_physical()).data)
    return [kind, hasher.hexdigest()]


def table_digest(frame: "pl.DataFrame") -> str:
    return digest_of([frame.height, frame.columns, list(in_parallel(_column_digest, frame))])
