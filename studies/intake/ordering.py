"""The order of the units in the store, which does not depend on their order in the source."""

import hashlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from prespec_core.arrays import Floats, random_keys
from prespec_core.errors import InputError
from prespec_core.wording import count


def _keys(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({f"key {index}": column for index, column in enumerate(columns)})


def _order_by(columns: Sequence[pl.Series]) -> pl.Series:
    keys = _keys(columns)
    return keys.select(pl.arg_sort_by(keys.columns)).to_series()


def require_ids(ids: pl.Series) -> None:
    if ids.null_count():
        raise InputError(f"The id `{ids.name}` is missing for {count(ids.null_count(), 'unit')}. Fill it in.")


def order_by_id(ids: pl.Series) -> pl.Series:
    require_ids(ids)
    # Length first, so that integers take the same order whether they are held as text or not.
    order = _order_by([ids.str.len_bytes(), ids] if ids.dtype == pl.String else [ids])
    ordered = ids.gather(order)
    if (repeats := ordered[1:].filter(ordered[1:] == ordered[:-1])).len():
        raise InputError(
            f"The id `{ids.name}` repeats in {count(repeats.len(), 'row')}, such as `{repeats[0]}`. Give each unit "
            "one row. If the rows are different units of one group, name the column as `data.cluster` instead."
        )
    return order


def order_by_values(baseline: Sequence[pl.Series], outcomes: Sequence[Floats]) -> pl.Series:
    """Units that are alike in every stored value are shuffled, with a digest of all the outcomes as the seed.

    The stored rows are the same in any case. The shuffle keeps a unit's place from telling its rank in a file
    that was sorted by outcome, and still gives every order of the file the same result.
    """
    order = _order_by([*baseline, *map(pl.Series, outcomes)])
    run = _keys(baseline)[order].select(pl.struct(pl.all()).rle_id()).to_series().to_numpy()
    digest = hashlib.sha256(b"".join(values[order.to_numpy()].astype("<f8").tobytes() for values in outcomes))
    return order.gather(np.lexsort((random_keys(int(digest.hexdigest(), 16), run.size), run)))
