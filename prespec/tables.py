"""A study's record as frames, which have the same columns and types however far it has come."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any

import polars as pl

from studies.record.history import History
from studies.record.standing import describe


def _frame(rows: Iterable[Mapping[str, Any]], **schema: Any) -> pl.DataFrame:
    return pl.DataFrame([[row.get(key) for key in schema] for row in rows], schema, orient="row")


def _results(history: History) -> pl.DataFrame:
    from reports.bundle import result_rows

    # Polars prints the first four columns and the last four.
    words = dict.fromkeys(("analysis", "level", "outcome", "measure", "estimator", "estimand", "reading", "error"), str)
    numbers = dict.fromkeys(("se", "p_value", "estimate", "lower", "upper"), float)
    return _frame(result_rows(history), version=int, **words, **numbers, prespecified=bool)


def _exclusions(history: History) -> pl.DataFrame:
    return _frame(map(dict, history.current.exclusions), where=str, excluded=int, unknown=int)


def _balance(history: History) -> pl.DataFrame:
    balance = designed.event.summary.balance if (designed := history.current.designed) else {}
    numbers = dict.fromkeys(("smd_before", "smd_after", "variance_ratio", "ks"), float)
    by_arm = dict.fromkeys(("means_before", "means_after"), pl.List(pl.Float64))
    return _frame(({"column": name, **dict(row)} for name, row in balance.items()), column=str, **numbers, **by_arm)


def _gates(history: History) -> pl.DataFrame:
    rows = ({"gate": name, **dict(gate)} for name, gate in history.current.gates.items())
    return _frame(rows, gate=str, value=float, limit=float, passed=bool, waived=str, finding=str, remedy=str)


def _rehearsal(history: History) -> pl.DataFrame:
    rows = rehearsed.event.rehearsal.rows if (rehearsed := history.current.rehearsed) else []
    numbers = dict.fromkeys(("truth", "bias", "coverage", "power", "detectable"), float)
    return _frame(map(dict, rows), analysis=str, level=str, scenario=str, failed=int, **numbers)


def _log(history: History) -> pl.DataFrame:
    rows = (
        {**one.entry._asdict(), "time": datetime.fromisoformat(one.entry.time), "summary": describe(one.event)}
        for one in history.log
    )
    return _frame(rows, position=int, time=pl.Datetime("us", "UTC"), user=str, event=str, summary=str, hash=str)


TABLES: dict[str, Callable[[History], pl.DataFrame]] = {
    "results": _results,
    "exclusions": _exclusions,
    "balance": _balance,
    "gates": _gates,
    "rehearsal": _rehearsal,
    "log": _log,
}
