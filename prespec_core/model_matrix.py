"""A model matrix that exists only a block of rows at a time."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prespec_core.arrays import Floats, Numbers, spread_sample
from prespec_core.columns import Categorical, Columns, Numeric, Rows, take
from prespec_core.errors import InputError
from prespec_core.parallel import in_parallel
from prespec_core.splines import NaturalSpline
from prespec_core.terms import Factor, Term, Terms, evaluate, variables_in
from prespec_core.wording import count

MOST_COLUMNS = 5000
LARGEST_NUMBER = 1e30  # products of a few such numbers can still be squared
BLOCK_ROWS = 8192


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

    def encode(self, columns: Columns, rows: slice) -> Numbers:
        if self.levels is not None:
            column = columns[self.factor.label]
            assert isinstance(column, Categorical)
            return np.equal(column.codes[rows], self.levels)
        values = _numbers(self.factor, columns, rows, self.origin)
        return self.spline.basis(values) if self.spline else values[None]


def _coding(factor: Factor, columns: Columns, has_margin: bool, centred: bool) -> _Coding:
    name, _ = factor.power or (None, 0)
    column = None if name is None else columns[name]
    if isinstance(column, Categorical):
        first = int(has_margin)  # the lower-order term already stands for the first level
        labels = tuple(f"{name}={level}" for level in column.levels[first:])
        return _Coding(factor, labels, np.arange(first, len(column.levels), dtype=column.codes.dtype)[:, None])
    if factor.spline_columns:
        values = _numbers(factor, columns, slice(None))
        spline = NaturalSpline.through_quantiles(values, factor.spline_columns)
        return _Coding(factor, tuple(f"{factor.label}[{k}]" for k in range(1, spline.knots.size)), spline=spline)
    origin = _typical(column.values) if column and centred else 0.0
    return _Coding(factor, (factor.label,), origin=origin)


def _typical(values: Numbers) -> float:
    sample = np.sort(values[spread_sample(values.size, 255)])
    return float(sample[sample.size // 2])


def _with_all_margins(terms: Terms) -> set[Term]:
    """The terms whose lower-order terms are all in the model."""
    complete = {Term.of([])}
    for term in sorted(terms, key=lambda term: sum((factor.power or ("", 1))[1] for factor in term.factors)):
        if all(term.lowered(factor) in complete for factor in term.factors):
            complete.add(term)
    return complete


def _require_finite(terms: Terms, columns: Columns) -> None:
    for factor in dict.fromkeys(factor for term in terms for factor in term.factors):
        if isinstance(factor.expression, str):
            continue
        if undefined := int(np.count_nonzero(~(np.abs(_numbers(factor, columns, slice(None))) <= LARGEST_NUMBER))):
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

    @classmethod
    def of(cls, terms: Terms, columns: Columns, size: int) -> "ModelMatrix":
        """Learns knots and origins from these units.

        A column is shifted to a typical value wherever the model's lower-order terms absorb the
        shift, so a large offset costs no precision and changes no prediction.
        """
        _require_finite(terms, columns)
        present, complete = {*terms, Term.of([])}, _with_all_margins(terms)
        codings = tuple(
            tuple(
                _coding(factor, columns, term.lowered(factor) in present, term in complete) for factor in term.factors
            )
            for term in terms
        )
        widths = [math.prod(len(coding.labels) for coding in term) for term in codings]
        if sum(widths) > MOST_COLUMNS:
            raise InputError(
                f"The model has {sum(widths):,} columns, and the limit is {MOST_COLUMNS:,}. The widest term is "
                f"`{terms[widths.index(max(widths))].label}`, with {max(widths):,}. Merge levels or drop terms."
            )
        return cls(terms, codings, {name: columns[name] for name in variables_in(terms)}, size)

    def on(self, columns: Columns, size: int) -> "ModelMatrix":
        """The same columns for other units."""
        _require_finite(self.terms, columns)
        return replace(self, columns=columns, size=size)

    def take(self, rows: slice) -> "ModelMatrix":
        return replace(self, columns=take(self.columns, rows), size=len(range(self.size)[rows]))

    @cached_property
    def labels(self) -> list[str]:
        products = (itertools.product(*(coding.labels for coding in term)) for term in self.codings)
        return ["(intercept)", *(":".join(parts) for product in products for parts in product)]

    @property
    def origins(self) -> list[float]:
        """What each term's first factor was shifted by."""
        return [term[0].origin for term in self.codings]

    def block(self, rows: slice) -> Floats:
        block = np.empty((len(self.labels), rows.stop - rows.start))
        block[0], filled = 1, 1
        for first, *others in self.codings:
            part = first.encode(self.columns, rows)
            for coding in others:
                part = (part[:, None] * coding.encode(self.columns, rows)).reshape(-1, block.shape[1])
            block[filled : filled + len(part)] = part
            filled += len(part)
        return block

    def _blocks(self) -> list[slice]:
        step = BLOCK_ROWS * (2 if len(self.labels) <= 64 else 1)
        return [slice(start, min(start + step, self.size)) for start in range(0, self.size, step)]

    def total(self, function: Callable[[Floats, slice], tuple[Floats, ...]]) -> tuple[Floats, ...]:
        """Sums `function(block, rows)` over the blocks. The function may overwrite its block."""
        parts = in_parallel(lambda rows: function(self.block(rows), rows), self._blocks())
        totals = next(parts)
        for part in parts:
            totals = tuple(total + more for total, more in zip(totals, part, strict=True))
        return totals

    def per_unit(self, function: Callable[[Floats], Floats]) -> Floats:
        """Joins `function(block)` over the blocks, along its last axis."""
        return np.concatenate(list(in_parallel(lambda rows: function(self.block(rows)), self._blocks())), axis=-1)

    def combine(self, coefficients: Floats) -> Floats:
        """X b, for one vector of coefficients or a row of them each."""
        return self.per_unit(lambda block: coefficients @ block)

    def combine_keeping_ties(self, coefficients: Floats) -> Floats:
        """X b, with equal rows giving equal bits. BLAS rounds a block's last rows differently."""

        def in_order(block: Floats) -> Floats:
            block *= coefficients[:, None]
            for row in block[1:]:
                block[0] += row
            return np.array(block[0])

        return self.per_unit(in_order)

    def project(self, values: Floats) -> Floats:
        """X' v."""
        return self.total(lambda block, rows: (block @ values[rows],))[0]
