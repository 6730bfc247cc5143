"""Applies `derive` and eligibility to a table of columns."""

from collections.abc import Iterable, Sequence

import duckdb
import polars as pl

from prespec_core.errors import InputError
from prespec_core.wording import names
from studies.arrow import ArrowStream
from studies.intake.labels import require_right_form
from studies.intake.readings import Mention, Reading, gaps_hidden_in, read_as, with_readings
from studies.intake.values import GAP_WORDS, plain, read_numbers, spelt_out
from studies.protocol.model import Criterion
from studies.protocol.roles import Roles
from studies.record.events import Exclusion
from studies.sql import as_query, parse_expression, sandbox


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
                text = self.roles.protocol.data.derive[name]
                self.columns[name] = plain(self._evaluate(text, f"`data.derive.{name}`").alias(name))
                self._refuse_hidden_gaps(name, text)

    def restrict(self, criteria: Sequence[Criterion]) -> list[Exclusion]:
        exclusions = []
        for criterion in criteria:
            what = f"The criterion `{criterion.name}`"
            self.require(self.roles.columns_of(criterion.where))
            answer = self._evaluate(criterion.where, what)
            if answer.dtype != pl.Boolean and not (
                answer.dtype.is_numeric() and answer.cast(pl.Float64).is_in([0.0, 1.0]).all()
            ):
                raise InputError(f"{what} is not true or false. Write a comparison, such as `age >= 18`.")
            met = answer.cast(pl.Boolean).fill_null(False)
            if not met.any():
                raise InputError(f"{what} leaves nobody eligible. Check its values against the data's spelling.")
            exclusions.append(Exclusion(where=criterion.where, excluded=int((~met).sum()), unknown=answer.null_count()))
            self.columns = {name: column.filter(met) for name, column in self.columns.items()}
            self.rows = self.rows.filter(met)
        return exclusions

    def _read(self, mention: Mention) -> pl.Series:
        name = self.roles.resolve(mention.column)
        column = spelt_out(self.columns[name])
        if self.roles.protocol.covariates.get(name) == "numeric" and not (read := read_numbers(column))[1].any():
            column = read[0]
        require_right_form(column, mention, self.roles.protocol.data)
        column = read_as(column, mention)
        require_unambiguous(column, self.roles)
        return column

    def _evaluate(self, text: str, what: str) -> pl.Series:
        tree, mentions = with_readings(parse_expression(text).tree)
        try:
            inputs = {alias: self._read(mention) for alias, mention in mentions.items()}
        except InputError as error:
            raise InputError(f"{what} fails: {error}") from None
        with sandbox() as database:
            database.register("unit", ArrowStream(pl.DataFrame(inputs or {"row": self.rows})))
            try:
                return pl.DataFrame(database.sql(f"{as_query(tree)} FROM unit")).rename(lambda _: "value").to_series()
            except (duckdb.Error, pl.exceptions.PolarsError) as error:
                unread = [
                    one.name
                    for alias, one in inputs.items()
                    if one.dtype == pl.String and mentions[alias].reading != "text"
                ]
                raise InputError(f"{what} fails: {self._explain(error, text, unread)}") from None

    def _refuse_hidden_gaps(self, name: str, text: str) -> None:
        for spelling in sorted(gaps_hidden_in(parse_expression(text).tree)):
            lacking = self._read(Mention(spelling, Reading.VALUE)).is_null()
            if (lacking & self.columns[name].is_not_null()).any():
                raise InputError(
                    f"`data.derive.{name}` gives an ordinary value to units whose `{spelling}` is missing. Say what "
                    f"a gap means, as in `CASE WHEN {spelling} IS NULL THEN NULL WHEN ...`, or with COALESCE."
                )

    def _explain(self, error: Exception, text: str, unread: list[str]) -> str:
        hint = f" Not every cell of {names(dict.fromkeys(unread))} is a plain number or date." if unread else ""
        if isinstance(error, duckdb.BinderException):  # raised before any row is read
            if "BIGINT and type DATE" in str(error):
                hint += " If the numbers are a spreadsheet's dates, write DATE '1899-12-30' + to_days(x)."
            return f"{str(error).splitlines()[0].removeprefix('Binder Error: ').rstrip('.')}.{hint}"
        fix = "Guard it with CASE WHEN, NULLIF or TRY_CAST."
        if any(name in self.roles.sealed for name in self.roles.columns_of(text)):
            return f"it cannot be computed for some row. The values are sealed, and so not shown.{hint} {fix}"
        return f"{str(error).splitlines()[0].split('. Use TRY')[0]}.{hint} {fix}"


def require_unambiguous(column: pl.Series, roles: Roles) -> None:
    """`NA` among codes may be a gap or North America, so the protocol has to say."""
    column = spelt_out(column)
    if column.dtype != pl.String or roles.protocol.data.missing_codes(column.name) is not None:
        return
    if (found := column.filter(column.is_in(GAP_WORDS))).len():
        word = "NA" if column.name in roles.sealed else found[0]
        raise InputError(
            f"`{column.name}` holds text such as `{word}`, which may mean a missing value or be a real one. "
            f"Say which: `data.missing_values: [{word}]` if it is missing, or `data.missing_values: []` if it is real."
        )
