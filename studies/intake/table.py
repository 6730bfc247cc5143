"""Applies `derive` and eligibility to a table of columns."""

from collections.abc import Iterable, Sequence
from typing import Any

import duckdb
import polars as pl

from prespec_core.errors import InputError
from prespec_core.wording import names
from studies.arrow import ArrowStream
from studies.intake.values import GAP_WORDS, for_sql, plain, read_numbers
from studies.protocol.model import Criterion
from studies.protocol.roles import Roles
from studies.record.events import Exclusion
from studies.sql import parse_expression, sandbox

ROW = "(row)"


class Table:
    """Columns are derived when first needed, so earlier criteria shield later expressions from bad rows."""

    def __init__(self, frame: pl.DataFrame, roles: Roles) -> None:
        self.columns = {column.name: column for column in frame}
        self.roles = roles
        self.rows = pl.int_range(frame.height, eager=True, dtype=pl.UInt32)  # where each unit was

    def require(self, columns: Iterable[str]) -> None:
        needed = set(self.roles.with_inputs(columns, stop_at=self.columns)) - set(self.columns)
        for name in self.roles.derivation_order:
            if name in needed:
                derived = self._evaluate(self.roles.protocol.data.derive[name], f"`data.derive.{name}`")
                self.columns[name] = plain(derived.alias(name))

    def restrict(self, criteria: Sequence[Criterion]) -> list[Exclusion]:
        exclusions = []
        for criterion in criteria:
            what = f"The criterion `{criterion.name}`"
            self.require(self.roles.columns_of(criterion.where))
            answer = self._evaluate(criterion.where, what)
            if answer.dtype != pl.Boolean and not (answer.dtype.is_numeric() and answer.is_in([0, 1]).all()):
                raise InputError(f"{what} is not true or false. Write a comparison, such as `age >= 18`.")
            met = answer.cast(pl.Boolean).fill_null(False)
            if not met.any():
                raise InputError(f"{what} leaves nobody eligible. Check its values against the data's spelling.")
            exclusions.append(Exclusion(where=criterion.where, excluded=int((~met).sum()), unknown=answer.null_count()))
            self.columns = {name: column.filter(met) for name, column in self.columns.items()}
            self.rows = self.rows.filter(met)
        return exclusions

    def _inputs(self, text: str, what: str) -> dict[str, pl.Series]:
        expression, inputs = parse_expression(text), dict[str, pl.Series]()
        as_text = set(map(self.roles.resolve, expression.used_as_text))
        for name in self.roles.columns_of(text):
            if any(name.casefold() == other.casefold() for other in inputs):
                raise InputError(f"{what} uses two columns spelt like `{name}`, which SQL cannot tell apart.")
            column = self.columns[name]
            if self.roles.protocol.covariates.get(name) == "numeric" and not (read := read_numbers(column))[1].any():
                column = read[0]
            inputs[name] = for_sql(column, used_as_text=name in as_text)
            require_unambiguous(inputs[name], self.roles)
        return inputs

    def _evaluate(self, text: str, what: str) -> pl.Series:
        inputs = self._inputs(text, what)
        with sandbox() as database:
            database.register("unit", ArrowStream(pl.DataFrame(inputs or {ROW: self.rows})))
            try:
                return pl.DataFrame(database.sql(f"SELECT {text}\n FROM unit")).to_series()
            except (duckdb.Error, pl.exceptions.PolarsError) as error:
                raise InputError(f"{what} fails: {self._explain(error, inputs)}") from None

    def _explain(self, error: Any, inputs: dict[str, pl.Series]) -> str:
        texts = [name for name, column in inputs.items() if column.dtype == pl.String]
        hint = f" Not every cell of {names(texts)} is a plain number or date, so it is read as text." if texts else ""
        if isinstance(error, duckdb.BinderException):  # raised before any row is read
            return f"{str(error).splitlines()[0].removeprefix('Binder Error: ').rstrip('.')}.{hint}"
        fix = "Guard it with CASE WHEN, NULLIF or TRY_CAST."
        if any(name in self.roles.sealed for name in inputs):
            return f"it cannot be computed for some row. The values are sealed, and so not shown.{hint} {fix}"
        return f"{str(error).splitlines()[0].split('. Use TRY')[0]}.{hint} {fix}"


def require_unambiguous(column: pl.Series, roles: Roles) -> None:
    """`NA` among codes may be a gap or North America, so the protocol has to say."""
    if column.dtype != pl.String or roles.protocol.data.missing_values is not None:
        return
    if (found := column.filter(column.is_in(GAP_WORDS))).len():
        word = "NA" if column.name in roles.sealed else found[0]
        raise InputError(
            f"`{column.name}` holds text such as `{word}`, which may mean a missing value or be a real one. "
            f"Say which: `data.missing_values: [{word}]` if it is missing, or `data.missing_values: []` if it is real."
        )
