"""Value labels. A column is read as its labels where the protocol uses it as a category, and else as its codes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

import polars as pl

from designer.strategies.differences import DifferenceInDifferences
from prespec_core.errors import InputError
from studies.intake.formats.labelled import Labelled
from studies.intake.readings import Mention, Reading, with_readings
from studies.intake.values import as_text, read_numbers
from studies.protocol.data import Source
from studies.protocol.roles import Roles
from studies.sql import parse_expression


def are_codes(texts: Iterable[str]) -> bool:
    return not read_numbers(pl.Series(list(texts), dtype=pl.String))[1].any()


def columns_to_label(roles: Roles) -> set[str]:
    protocol, trial = roles.protocol, roles.protocol.trial
    kinds = [*protocol.covariates.items(), *protocol.design.baseline_columns.items()]
    kinds += [companion for outcome in trial.outcomes for companion in protocol.companions(outcome)]
    words = {name for name, kind in kinds if kind == "categorical"}
    numbers = {name for name, kind in kinds if kind == "numeric"}
    named = [(trial.treatment.column, trial.treatment.arms)]
    for outcome in trial.outcomes:
        named.append((outcome.columns[-1], (outcome.event_value or "1", *outcome.competing)))
    if isinstance(protocol.design, DifferenceInDifferences):  # earlier values are coded as their outcome is
        for column, earlier in protocol.design.baseline.items():
            named += [(name, (protocol.outcome(column or None).event_value or "1",)) for name in earlier]
    for text in (*protocol.data.derive.values(), *(criterion.where for criterion in trial.eligibility)):
        for mention in with_readings(parse_expression(text).tree)[1].values():
            name = roles.resolve(mention.column)
            if mention.equals:
                named.append((name, mention.equals))
            elif mention.reading is not Reading.AS_IT_IS:
                (words if mention.reading is Reading.TEXT else numbers).add(name)
    for name, values in named:
        (numbers if are_codes(values) else words).add(name)
    return words - numbers


def with_labels(column: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """A code that has no label stays as it is, and one that shares its label keeps the code beside it."""
    if column.dtype.is_numeric():  # the others label Stata's and SAS's gaps
        labels = {code: label for code, label in labels.items() if not isinstance(code, str)}
        codes = as_text(pl.Series(list(labels), dtype=pl.Float64))
    else:
        codes = pl.Series([str(code).strip() for code in labels], dtype=pl.String)
    text = as_text(column)
    titles = {code: label.strip() or code for code, label in zip(codes, labels.values(), strict=True)}
    titles = {code: titles.get(code, code) for code in text.drop_nulls().unique()}
    uses = Counter(titles.values())
    return text.replace({code: title if uses[title] == 1 else f"{title} ({code})" for code, title in titles.items()})


def require_right_form(column: pl.Series, mention: Mention, data: Source) -> None:
    """An expression that took a label for a code, or a code for a label, would be false for everyone."""
    if mention.reading is not Reading.TEXT or PurePath(data.source).suffix.lower() not in Labelled.endings:
        return
    if column.dtype.is_numeric() and not (mention.equals and are_codes(mention.equals)):
        raise InputError(
            f"`{column.name}` was read as its codes, and not as value labels. Write the codes as numbers. "
            "For the digits of a code, use arithmetic, such as floor(code / 100)."
        )
    cells = column.unique().drop_nulls()
    if cells.dtype == pl.String and mention.equals and are_codes(mention.equals) and read_numbers(cells)[1].all():
        raise InputError(f"`{column.name}` was read as words or value labels, and holds no code. Write the words.")
