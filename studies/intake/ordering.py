"""The order of the units in the store, which does not depend on their order in the source."""

import hashlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from prespec_core.arrays import Floats, Integers, random_keys
from prespec_core.errors import InputError
from prespec_core.wording import count


def _keys(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({f"key {index}": column for index, column in enumerate(columns)})


def _order_by(columns: Sequence[pl.Series]) -> Integers:
    keys = _keys(columns)
    return keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()


def _order_of_integers(ids: Integers) -> Integers:
    """Sorting each id with its place in the low bits is several times as fast as an indirect sort."""
    bits = ids.size.bit_length()
    if int(ids.max() - ids.min()).bit_length() + bits > 63:
        return np.argsort(ids)
    keys: Integers = (ids - ids.min()) << bits
    keys |= np.arange(ids.size)
    keys.sort()
    keys &= (1 << bits) - 1
    return keys


def require_ids(ids: pl.Series) -> None:
    if ids.null_count():
        raise InputError(f"The id `{ids.name}` is missing for {count(ids.null_count(), 'unit')}. Fill it in.")


def order_by_id(ids: pl.Series) -> Integers:
    require_ids(ids)
    # Length first, so that integers take the same order whether they are held as text or not.
    order = _order_by([ids.str.len_bytes(), ids]) if ids.dtype == pl.String else _order_of_integers(ids.to_numpy())
    ordered = ids.rechunk().gather(order)
    if (repeats := ordered[1:].filter(ordered[1:] == ordered[:-1])).len():
        raise InputError(
            f"The id `{ids.name}` repeats in {count(repeats.len(), 'row')}, such as `{repeats[0]}`. Give each unit "
            "one row. If the rows are different units of one group, name the column as `data.cluster` instead."
        )
    return order


def order_by_values(baseline: Sequence[pl.Series], outcomes: Sequence[Floats]) -> Integers:
    """Units that are alike in every stored value are shuffled, with a digest of all the outcomes as the seed.

    The stored rows are the same in any case. The shuffle keeps a unit's place from telling its rank in a file
    that was sorted by outcome, and still gives every order of the file the same result.
    """
    order = _order_by([*baseline, *map(pl.Series, outcomes)])
    run = _keys(baseline)[order].select(pl.struct(pl.all()).rle_id()).to_series().to_numpy()
    digest = hashlib.sha256(b"".join(values[order].astype("<f8").tobytes() for values in outcomes))
    return order[np.lexsort((random_keys(int(digest.hexdigest(), 16), run.size), run))]


class Reordering:
    def __init__(self, order: Integers) -> None:
        self.order, self.place = pl.Series(order, dtype=pl.get_index_type()), np.empty(order.size, np.intp)
        self.place[order] = np.arange(order.size)

    def of(self, column: pl.Series) -> pl.Series:
        if column.null_count() or not column.dtype.is_numeric():
            return column.rechunk().gather(self.order)
        # Each piece goes straight to its places, which saves joining the pieces first.
        pieces = [piece.to_numpy() for piece in column.get_chunks()]
        values, start = np.empty(column.len(), pieces[0].dtype), 0
        for piece in pieces:
            values[self.place[start : start + piece.size]] = piece
            start += piece.size
        return pl.Series(column.name, values)
