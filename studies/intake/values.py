"""What a column's cells mean: numbers, codes, dates, and gaps."""

import unicodedata
from collections.abc import Sequence
from typing import cast

import numpy as np
import polars as pl

from prespec_core.arrays import Floats
from prespec_core.columns import Categorical
from prespec_core.errors import InputError
from studies.intake.decimals import plainly_spelt

# Among numbers these can only mean a gap. Among codes they might be real, so there they are queried.
GAP_WORDS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "."]
_TRUTHS = {"true": 1.0, "false": 0.0}
_EXACT_BELOW = 2.0**53
_LEADING_ZERO = r"^0\d"
_OTHER_SPELLING = r"^\x{2212}|^[-+]?[\d.]*[,\s'\x{2019}]\d"
_CELLS_TRIED = 100


def plain(column: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """One of the few types that are stored, with null for every gap."""
    kind = column.dtype
    if kind in (pl.Boolean, pl.Null):
        column = column.cast(pl.Int8)
    elif kind.is_integer() and kind != pl.Int8:
        fitting = column.cast(pl.Int64, strict=False)
        column = fitting if fitting.null_count() == column.null_count() else column.cast(pl.String)
    elif kind.is_decimal() and not getattr(kind, "scale", 0):
        return plain(column.cast(pl.Int128), missing)
    elif kind.is_float() or kind.is_decimal():
        column = column if kind == pl.Float32 else column.cast(pl.Float64)
        column = column.fill_nan(None) if column.is_nan().any() else column
    elif kind in (pl.String, pl.Categorical, pl.Enum):
        column = column.cast(pl.String).str.strip_chars()
        column = without(column, column.is_in(["", *missing]))
    elif kind == pl.Datetime:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.cast_time_unit("us")
    elif kind not in (pl.Int8, pl.Date):
        raise InputError(f"`{column.name}` is of type {kind.base_type()}. Use numbers, text, dates or booleans.")
    codes = pl.Series(missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    if codes.len() and not column.dtype.is_temporal():  # so that -99 also means -99.0
        is_code = widened(column).is_in(codes.to_list())
        column = without(
            column, is_code & ~column.str.contains(_LEADING_ZERO) if column.dtype == pl.String else is_code
        )
    return column


def without(column: pl.Series, unwanted: pl.Series) -> pl.Series:
    return column.set(unwanted.fill_null(False), None) if unwanted.any() else column


def widened(column: pl.Series) -> pl.Series:
    """Single precision goes by its shortest decimals, so that its 5.7 is not less than 5.7."""
    return (column.cast(pl.String) if column.dtype == pl.Float32 else column).cast(pl.Float64, strict=False)


def read_numbers(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The cells as numbers, and which of them hold something else."""
    if column.dtype.is_numeric():
        return column, pl.Series([False]).new_from_index(0, column.len())
    if (column := spelt_out(column)).dtype != pl.String:
        return column.clear(column.len()).cast(pl.Float64), column.is_not_null()
    numbers = column.cast(pl.Float64, strict=False)
    strange = numbers.is_null() & column.is_not_null()
    if strange.any():
        truths = column.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Float64)
        numbers = numbers.fill_null(truths)
        strange = numbers.is_null() & ~column.is_in(GAP_WORDS).fill_null(True)
    if strange.any() and column.filter(strange)[:_CELLS_TRIED].str.contains(_OTHER_SPELLING).any():
        numbers = numbers.fill_null(plainly_spelt(column).cast(pl.Float64, strict=False))
        strange &= numbers.is_null()
    return numbers.fill_nan(None), strange


def is_whole(numbers: pl.Series) -> bool:
    if numbers.dtype.is_integer():
        return True
    return all(bool(((part == part.floor()) & (part.abs() < _EXACT_BELOW)).all()) for part in (numbers[:100], numbers))


def is_within(numbers: pl.Series, least: float, most: float) -> bool:
    low, high = cast(tuple[float | None, float], (numbers.min(), numbers.max()))
    return low is None or (least <= low and high <= most)


def narrowest(numbers: pl.Series) -> pl.Series:
    if numbers.dtype == pl.Int8:
        return numbers
    small = is_whole(numbers) and is_within(numbers, -128, 127)
    return numbers.cast(pl.Int8 if small else pl.Float32 if numbers.dtype == pl.Float32 else pl.Float64)


def as_floats(numbers: pl.Series) -> Floats:
    return numbers.cast(pl.Float64).to_numpy()  # NaN for a gap


def enumerated(column: pl.Series) -> pl.Series:
    """Text as a category, which takes a byte or so a cell."""
    return column.cast(pl.Enum(column.unique().drop_nulls().sort())) if column.dtype == pl.String else column


def spelt_out(column: pl.Series) -> pl.Series:
    return column.cast(pl.String) if column.dtype == pl.Enum else column


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        whole = (column == column.floor()) & (column.abs() < _EXACT_BELOW)
        return column.cast(pl.Int64, strict=False).cast(pl.String).zip_with(whole, column.cast(pl.String))
    return column.cast(pl.String)


def as_ids(column: pl.Series) -> pl.Series:
    """Text, or integers where those spell every id exactly, since they sort and digest faster."""
    if column.dtype.is_integer() and bool((column >= 0).all()):
        return column.cast(pl.Int64)
    text = as_text(column)
    integers = text.cast(pl.Int64, strict=False)
    exact = bool((integers.cast(pl.String).eq_missing(text) & (integers >= 0)).all())
    return integers if exact else text


def as_categorical(column: pl.Series) -> Categorical:
    """Levels that are numbers come first, in their order."""
    column = enumerated(column)
    distinct = column.unique().drop_nulls()
    text = as_text(distinct).str.normalize("NFC")  # an accent has two encodings that look the same
    text = text.str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)
    if text.str.to_lowercase().is_in(list(_TRUTHS)).all():
        text = as_text(read_numbers(text)[0])
    levels = pl.DataFrame({"number": text.cast(pl.Float64, strict=False), "text": text})
    names = levels.unique("text").sort("number", "text", nulls_last=True)["text"]
    kind = pl.Int8 if names.len() < 128 else pl.Int32
    code_of_distinct = text.replace_strict(names, pl.int_range(names.len(), eager=True), return_dtype=kind)
    if column.null_count() or column.dtype not in (pl.Enum, pl.Int8):
        codes = column.replace_strict(distinct, code_of_distinct, default=-1, return_dtype=kind).to_numpy()
    else:  # small integers need no hashing, and a negative one counts from the end
        keys, known = distinct.to_physical().to_numpy(), code_of_distinct.to_numpy()
        lookup = np.zeros(max(int(keys.max(initial=0)) + 1, 256), known.dtype)
        lookup[keys] = known
        codes = lookup[column.to_physical().to_numpy()]
    return Categorical(codes, tuple(names))


def require_one_spelling(name: str, levels: Sequence[str]) -> None:
    """For baseline data. Short codes, such as the genotypes `AA` and `Aa`, may well differ only in case."""
    first: dict[str, str] = {}
    for level in levels:
        word = " ".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")
        if sum(map(str.isalpha, word)) > 2 and first.setdefault(word, level) != level:
            raise InputError(
                f"`{name}` holds `{first[word]}` and `{level}`, which differ only in letter case, spaces, letter forms "
                "or a full stop. Spell them alike in the data, or use a column from `data.derive` that joins them, as "
                "lower() does, or that gives each a name of its own."
            )


def among(levels: Sequence[str], label: str) -> list[bool]:
    """Which levels a protocol's label means: itself, or else the same number, with TRUE as 1."""
    if label in levels and has_leading_zeros(pl.Series(levels, dtype=pl.String)):
        return [level == label for level in levels]
    *numbers, wanted = read_numbers(pl.Series([*levels, label], dtype=pl.String))[0]
    return [
        level == label or (wanted is not None and number == wanted)
        for level, number in zip(levels, numbers, strict=True)
    ]


def has_leading_zeros(text: pl.Series) -> bool:
    return bool(text.str.contains(_LEADING_ZERO).any())
