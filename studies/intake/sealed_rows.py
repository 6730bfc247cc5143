"""What the outcomes' keys open, a row at a time, and the copies of it that a source must not show early."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from prespec_core.arrays import Floats
from prespec_core.errors import InputError
from studies.intake.copies import Suspect, is_copy, is_rescaled
from studies.protocol.roles import Roles


class SealedRow(NamedTuple):
    owner: str  # the outcome whose key opens it
    column: str
    role: Literal["outcome", "mediator", "predictor"]
    values: Floats

    def __str__(self) -> str:
        return f"{self.role} `{self.column}`"


def sealed_rows(outcomes: Mapping[str, Floats], roles: Roles) -> Iterator[SealedRow]:
    protocol = roles.protocol
    for name, rows in outcomes.items():
        outcome = protocol.outcome(name)
        companions = [column for column, _ in protocol.companions(outcome)]
        own = len(rows) - len(companions)
        for index, row in enumerate(rows[:own]):  # a panel's periods, or a time and its ending
            yield SealedRow(name, outcome.event if index and outcome.event else name, "outcome", row)
        if outcome.event and outcome.competing:  # a flag for one of three endings would not pass for their copy
            for flags in (rows[1] == ending for ending in range(3)):
                yield SealedRow(name, outcome.event, "outcome", np.where(np.isnan(rows[1]), np.nan, flags))
        for column, row in zip(companions, rows[own:], strict=True):
            yield SealedRow(name, column, "mediator" if column in protocol.design.sealed_columns else "predictor", row)


def refuse_baseline_copies(baseline: Iterable[pl.Series], sealed: list[SealedRow], roles: Roles) -> None:
    for column in baseline:
        recoded, is_earlier = not roles.may_follow_outcomes(column.name), roles.is_earlier_outcome(column.name)
        suspect = Suspect(column)
        for row in sealed:
            if row.role != "outcome" and column.name in roles.structural:  # the treatment may well decide it
                continue
            if suspect.is_copy_of(row.values, recoded=recoded) or (is_earlier and is_rescaled(column, row.values)):
                what = f"the {row}" if row.role == "mediator" else f"`{row.column}` ({roles.sealed[row.column]})"
                raise InputError(
                    f"The baseline column `{column.name}` is a copy of {what}, perhaps rescaled or relabelled, so the "
                    "design would not be blind. Remove it from the protocol."
                )


def refuse_copies_among_controls(sealed: list[SealedRow], roles: Roles) -> None:
    controls = roles.protocol.control_columns
    real = [row for row in sealed if row.role == "outcome" and row.owner not in controls]
    for early in (row for row in sealed if row.owner in controls):
        column = pl.Series(early.values, nan_to_null=True)
        if copied := next((row for row in real if is_copy(column, row.values)), None):
            what = f"The negative control `{early.owner}`"
            what += "" if early.column == early.owner else f" is sealed with `{early.column}`, which"
            raise InputError(f"{what} is a copy of the {copied}, so opening it would show that. Remove it.")
