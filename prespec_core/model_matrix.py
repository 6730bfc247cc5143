"""A model matrix that exists only a block of rows at a time."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from prespec_core.arrays import Floats, Integers, Numbers, spread_sample
from prespec_core.blocks import FEWEST_SPARSE_COLUMNS, MOST_FILLED, Block, SplitBlock, combined_in_order, squared
from prespec_core.columns import ALL, Categorical, Columns, Numeric, Rows, take
from prespec_core.errors import InputError
from prespec_core.parallel import in_parallel
from prespec_core.splines import NaturalSpline
from prespec_core.terms import Factor, Term, Terms, evaluate, variables_in
from prespec_core.wording import count

MOST_COLUMNS = 5000
LARGEST_NUMBER = 1e30  # products of a few such numbers can still be squared
BLOCK_ROWS, SPLIT_BLOCK_ROWS = 8192, 65_536

Result = TypeVar("Result")


def _numbers(factor: Factor, columns: Columns, rows: Rows, origin: float = 0.0) -> Floats:
    def values(name: str) -> Floats:
        column = columns[name]
        assert isinstance(column, Numeric)
        return np.subtract(column.values[rows], origin, dtype=np.float64)

    return evaluate(factor.expression, values)


@dataclass(frozen=True)
class _Coding:
    """How one factor of one term becomes columns."""

    factor: Factor
    labels: tuple[str, ...]
    levels: Numbers | None = None
    spline: NaturalSpline | None = None
    origin: float = 0.0

    def encode(self, columns: Columns, rows: Rows) -> Numbers:
        if self.levels is not None:
            column = columns[self.factor.label]
            assert isinstance(column, Categorical)
            return np.equal(column.codes[rows], self.levels).view(np.int8)  # which widens faster than a truth value
        values = _numbers(self.factor, columns, rows, self.origin)
        return self.spline.basis(values) if self.spline else values[None]

    def write(self, columns: Columns, rows: Rows, place: Floats) -> None:
        """A plain column goes straight to its place in a block."""
        column = columns[self.factor.expression] if isinstance(self.factor.expression, str) else None
        if not isinstance(column, Numeric) or self.spline:
            place[:] = self.encode(columns, rows)
        elif self.origin:
            np.subtract(column.values[rows], self.origin, out=place[0], dtype=np.float64)
        else:
            place[0] = column.values[rows]

    def is_mostly_zero(self, columns: Columns) -> bool:
        if self.levels is not None:
            return self.levels.size * MOST_FILLED > 1
        column = columns[self.factor.expression] if isinstance(self.factor.expression, str) else None
        if not isinstance(column, Numeric) or self.spline or self.origin:
            return False
        return bool(np.count_nonzero(column.values) < MOST_FILLED * column.values.size)

    def entries(self, columns: Columns) -> tuple[Floats, Integers, Integers]:
        """The values that are not 0 and their units, a column after another, and how many each column has."""
        column = columns[self.factor.label if self.levels is not None else str(self.factor.expression)]
        if isinstance(column, Numeric):
            units = np.flatnonzero(column.values != 0)
            return column.values[units].astype(float), units, np.array([units.size])
        counts = np.bincount(column.codes, minlength=len(column.levels))
        skipped = len(column.levels) - len(self.labels)
        units = np.argsort(column.codes, kind="stable")[counts[:skipped].sum() :]
        return np.ones(units.size), units, counts[skipped:]


def _coding(factor: Factor, columns: Columns, units: Rows, has_margin: bool, centred: bool) -> _Coding:
    name, _ = factor.power or (None, 0)
    column = None if name is None else columns[name]
    if isinstance(column, Categorical):
        first = int(has_margin)  # the lower-order term already stands for the first level
        labels = tuple(f"{name}={level}" for level in column.levels[first:])
        return _Coding(factor, labels, np.arange(first, len(column.levels), dtype=column.codes.dtype)[:, None])
    if factor.spline_columns:
        values = _numbers(factor, columns, units)
        spline = NaturalSpline.through_quantiles(values, factor.spline_columns)
        return _Coding(factor, tuple(f"{factor.label}[{k}]" for k in range(1, spline.knots.size)), spline=spline)
    origin = _typical(column.values, units) if column and centred else 0.0
    return _Coding(factor, (factor.label,), origin=origin)


def _typical(values: Numbers, units: Rows) -> float:
    some = spread_sample(values.size, 255) if isinstance(units, slice) else units[spread_sample(units.size, 255)]
    sample = np.sort(values[some])
    return float(sample[sample.size // 2])


def _with_all_margins(terms: Terms) -> set[Term]:
    """The terms whose lower-order terms are all in the model."""
    complete = {Term.of([])}
    for term in sorted(terms, key=lambda term: sum((factor.power or ("", 1))[1] for factor in term.factors)):
        if all(term.lowered(factor) in complete for factor in term.factors):
            complete.add(term)
    return complete


def _require_finite(terms: Terms, columns: Columns, units: Rows = ALL) -> None:
    for factor in dict.fromkeys(factor for term in terms for factor in term.factors):
        if isinstance(factor.expression, str):
            continue
        if undefined := int(np.count_nonzero(~(np.abs(_numbers(factor, columns, units)) <= LARGEST_NUMBER))):
            raise InputError(
                f"The term `{factor.label}` is undefined or infinite for {count(undefined, 'unit')}. "
                "Change it (log(x + 1) for log(x), say), or exclude them under `trial.eligibility`."
            )


@dataclass(frozen=True)
class ModelMatrix:
    """An intercept and the terms' columns. Blocks hold a row for each of those, a column for each unit."""

    terms: Terms
    codings: tuple[tuple[_Coding, ...], ...]
    columns: Columns
    size: int
    units: Rows = field(default_factory=lambda: ALL)  # where its units are in the columns

    @classmethod
    def of(cls, terms: Terms, columns: Columns, size: int, units: Rows = ALL) -> "ModelMatrix":
        """Learns knots and origins from these units: all of the columns', or the `size` that `units` lists.

        A column is shifted to a typical value wherever the model's lower-order terms absorb the
        shift, so a large offset costs no precision and changes no prediction.
        """
        _require_finite(terms, columns, units)
        present, complete = {*terms, Term.of([])}, _with_all_margins(terms)
        codings = tuple(
            tuple(
                _coding(factor, columns, units, term.lowered(factor) in present, term in complete)
                for factor in term.factors
            )
            for term in terms
        )
        matrix = cls(terms, codings, {name: columns[name] for name in variables_in(terms)}, size, units)
        widths = matrix.widths
        if sum(widths) > MOST_COLUMNS:
            raise InputError(
                f"The model has {sum(widths):,} columns, and the limit is {MOST_COLUMNS:,}. The widest term is "
                f"`{terms[widths.index(max(widths))].label}`, with {max(widths):,}. Merge levels or drop terms."
            )
        return matrix if sum(widths) + 1 < FEWEST_SPARSE_COLUMNS or isinstance(units, slice) else matrix.take(ALL)

    def on(self, columns: Columns, size: int) -> "ModelMatrix":
        """The same columns for other units."""
        _require_finite(self.terms, columns)
        return replace(self, columns=columns, size=size, units=ALL)

    def take(self, rows: slice) -> "ModelMatrix":
        """With columns of its own, since scattered values are slow to read in every pass."""
        places = np.arange(*rows.indices(self.size)) if isinstance(self.units, slice) else self.units[rows]
        return replace(self, columns=take(self.columns, places), size=places.size, units=ALL)

    @cached_property
    def labels(self) -> list[str]:
        products = (itertools.product(*(coding.labels for coding in term)) for term in self.codings)
        return ["(intercept)", *(":".join(parts) for product in products for parts in product)]

    @cached_property
    def widths(self) -> list[int]:
        """Each term's number of columns."""
        return [math.prod(len(coding.labels) for coding in term) for term in self.codings]

    @property
    def origins(self) -> list[float]:
        """What each term's first factor was shifted by."""
        return [term[0].origin for term in self.codings]

    def block(self, rows: Rows) -> Floats:
        block = np.empty((len(self.labels), rows.stop - rows.start if isinstance(rows, slice) else rows.size))
        block[0], filled, units = 1, 1, rows if isinstance(self.units, slice) else self.units[rows]
        for (first, *others), width in zip(self.codings, self.widths, strict=True):
            if others:
                part = first.encode(self.columns, units)
                for coding in others:
                    part = (part[:, None] * coding.encode(self.columns, units)).reshape(-1, block.shape[1])
                block[filled : filled + width] = part
            else:
                first.write(self.columns, units, block[filled : filled + width])
            filled += width
        return block

    def _blocks(self, longest: int | None = None) -> list[slice]:
        """Of one length. Longer ones cost less a unit, as long as they fit in the cache."""
        longest = longest or BLOCK_ROWS * (4 if len(self.labels) <= 64 else 1)
        step = max(math.ceil(self.size / math.ceil(max(self.size, 1) / longest)), 1)
        return [slice(start, min(start + step, self.size)) for start in range(0, self.size, step)]

    @cached_property
    def _split(self) -> "_Split | None":
        if len(self.labels) < FEWEST_SPARSE_COLUMNS:
            return None
        is_sparse = [not others and first.is_mostly_zero(self.columns) for first, *others in self.codings]
        flags = np.repeat([False, *is_sparse], [1, *self.widths])
        if flags.sum() < FEWEST_SPARSE_COLUMNS:
            return None
        from scipy.sparse import csc_array

        parts = [term[0].entries(self.columns) for term in itertools.compress(self.codings, is_sparse)]
        values, units, counts = map(np.concatenate, zip(*parts, strict=True))
        sparse = csc_array((values, units, np.append(0, np.cumsum(counts))), (self.size, counts.size)).tocsr()
        dense = replace(self, codings=tuple(one for one, left in zip(self.codings, is_sparse, strict=True) if not left))
        pieces = {rows.start: sparse[rows] for rows in self._blocks(SPLIT_BLOCK_ROWS)}
        return _Split(dense, pieces, np.flatnonzero(~flags), np.flatnonzero(flags))

    def _over_blocks(self, function: Callable[[Block, slice], Result]) -> Iterator[Result]:
        if split := self._split:
            return in_parallel(lambda rows: function(split.block(rows), rows), self._blocks(SPLIT_BLOCK_ROWS))
        return in_parallel(lambda rows: function(self.block(rows), rows), self._blocks())

    def total(self, function: Callable[[Floats, slice], tuple[Floats, ...]]) -> tuple[Floats, ...]:
        """Sums `function(block, rows)` over the blocks. The function may overwrite its block."""
        return _summed(in_parallel(lambda rows: function(self.block(rows), rows), self._blocks()))

    def total_of_products(self, function: Callable[[Block, slice], tuple[Floats, ...]]) -> tuple[Floats, ...]:
        """The same for a function that only multiplies its block, which lets mostly empty columns stay sparse."""
        return _summed(self._over_blocks(function))

    def per_unit(self, function: Callable[[Floats], Floats]) -> Floats:
        """Joins `function(block)` over the blocks, along its last axis."""
        return np.concatenate(list(in_parallel(lambda rows: function(self.block(rows)), self._blocks())), axis=-1)

    def combine(self, coefficients: Floats) -> Floats:
        """X b, for one vector of coefficients or a row of them each."""
        return self._filled(coefficients.shape[:-1], lambda block: coefficients @ block)

    def combine_keeping_ties(self, coefficients: Floats) -> Floats:
        """X b, with equal rows giving equal bits."""
        return self._filled((), lambda block: combined_in_order(block, coefficients))

    def _filled(self, shape: tuple[int, ...], function: Callable[[Block], Floats]) -> Floats:
        values = np.empty((*shape, self.size))

        def fill(block: Block, rows: slice) -> None:
            values[..., rows] = function(block)

        list(self._over_blocks(fill))
        return values

    def project(self, values: Floats) -> Floats:
        """X' v, for one vector of values or a row of them each."""
        return self.total_of_products(lambda block, rows: (block @ values[..., rows].T,))[0].T

    def moments(self) -> tuple[Floats, ...]:
        """Each column's sum, and its sum of squares."""

        def of_block(block: Block, rows: slice) -> tuple[Floats, ...]:
            ones = np.ones(rows.stop - rows.start)
            return block @ ones, squared(block) @ ones

        return self.total_of_products(of_block)


@dataclass(frozen=True)
class _Split:
    dense: ModelMatrix
    pieces: dict[int, Any]  # of the sparse columns, by their first unit
    dense_places: Integers
    sparse_places: Integers

    def block(self, rows: slice) -> SplitBlock:
        return SplitBlock(self.dense.block(rows), self.pieces[rows.start], self.dense_places, self.sparse_places)


def _summed(parts: Iterator[tuple[Floats, ...]]) -> tuple[Floats, ...]:
    totals = next(parts)
    for part in parts:
        totals = tuple(total + more for total, more in zip(totals, part, strict=True))
    return totals
