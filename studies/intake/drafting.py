"""Drafts a protocol from a table's column names and types. No cell's value enters it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import polars as pl
from pydantic import ValidationError

from prespec_core.errors import InputError
from studies.intake.formats import opened
from studies.intake.formats.base import Cells, is_number
from studies.intake.readings import as_values
from studies.intake.source import Origin
from studies.intake.values import has_leading_zeros, plain
from studies.protocol.data import Source
from studies.protocol.messages import explain

ROWS_READ = 10_000
_YEAR = re.compile(r"(19|20)\d\d")
_NO_SOURCE = "  keep: []                     # spare columns to store. There is no `source`: pass the frame as `data`."

_DRAFT = """\
# yaml-language-server: $schema={schema}
# Fill in the lines marked TODO, then run `prespec check` on this file. To use an optional line, remove its first #.
study: {study}
#title: Does the treatment change the outcome?

data:
{reading}
  #id: COLUMN                  # tells the units apart
  #cluster: COLUMN             # clinics or schools, say, if units in one are alike
  #missing_values: [-99]       # codes that mean a gap
  #derive:                     # new columns, each a SQL expression over one row
  #  older: age >= 65

trial:                         # the trial that this study emulates
  #eligibility:
  #  - {{label: Adults, where: age >= 18}}
  treatment:
    column:                    # TODO
    treated: 1                 # TODO: the two arms, as the data spell them
    control: 0
  #strategies: {{treated: In words, control: In words}}
  #time_zero: When eligibility is met, treatment is assigned and follow-up starts
  outcomes:                    # the first is the primary one; all stay sealed until the freeze
    - column:                  # TODO
      type:                    # TODO: continuous, binary or time_to_event
      #event_value: Yes        # where the event is not 1
      #missing: weight         # or exclude; without it, a gap is refused
  estimand: ATE                # the effect in everyone; ATT is that in the treated

# TODO: remove the # before each column that was known before treatment, and may affect both it and the outcome.
# Leave out the id, the treatment, and all that was measured later. Make numbers that are codes categorical.
covariates:
{columns}

design:
  #missing: indicator          # or exclude; without it, a gap in a covariate is refused
  #propensity: {{terms: age + I(age^2) + sex}}     # by default, each covariate as it is
  adjust: {{method: weighting}}
  #search: auto                # tries several designs blind, and keeps the best

analyses:                      # the first is the primary one
  - {{name: primary, estimator: difference}}
  #- {{name: doubly_robust, estimator: aipw}}
"""


class _Options(Source):
    """There is no protocol yet, so a message names the option."""

    section: ClassVar[str] = ""

    def setting(self, key: str, value: object = None) -> str:
        return f"`--{key.replace('_', '-')}{'' if value is None else f' {value}'}`"


def study_name(file_name: str) -> str:
    return re.sub(r"\W+", "_", file_name.lstrip(".").partition(".")[0]).strip("_")[:100] or "study"


def _scalar(value: object) -> str:
    text = str(value)
    if re.fullmatch(r"\w[\w./-]*", text) and text.lower() != "null":
        return text
    return '"' + "".join(one if one.isprintable() and one not in '"\\' else f"\\U{ord(one):08x}" for one in text) + '"'


def _column_line(column: pl.Series, labelled: bool) -> str:
    name = column.name
    try:
        column = plain(column)
    except InputError:
        return f"  # {_scalar(name)} is of a type that a study cannot use"
    if column.dtype == pl.String and not has_leading_zeros(column):
        column = as_values(column)
    if column.dtype.is_temporal():
        return f"  # {_scalar(name)} holds dates: derive a number from it, or name it under `trial.dates`"
    kind = "numeric" if column.dtype.is_numeric() and not labelled else "categorical"
    return f"  #{_scalar(name)}: {kind}"


def _no_header(source: Origin, settings: Source) -> InputError:
    return InputError(
        f"{source} may have no header: its first full row could be data. Add a row of names or, if it has "
        f"one, say where, as in {settings.setting('header_row', 1)}."
    )


def _named_columns(cells: Cells, settings: Source, source: Origin) -> dict[int, pl.Series]:
    """By their places. The first row of a table that has no header is data, which a draft must not show."""
    titles = {place: title.strip() for place, title in enumerate(cells.header) if title.strip()}
    if not titles:
        raise InputError(f"{source} has no columns.")
    in_doubt = cells.typed_by_hand and not settings.header_row
    if in_doubt and any(is_number(title) and not _YEAR.fullmatch(title) for title in titles.values()):
        raise _no_header(source, settings)
    read = cells.read(list(titles), ROWS_READ)
    columns = {place: column.alias(titles[place]) for place, column in zip(titles, read, strict=True)}
    if in_doubt and not _is_header(list(columns.values())):
        raise _no_header(source, settings)
    return columns


def _could_be_a_cell(column: pl.Series) -> bool:
    """Whether its title recurs below itself, or is a date, a truth value or a gap. Years do head wide panels."""
    is_value = as_values(pl.Series([column.name])).dtype != pl.String and not _YEAR.fullmatch(column.name)
    return is_value or bool((column.str.strip_chars() == column.name).any())


def _is_word_above_values(column: pl.Series) -> bool:
    """A sign such as `?` or `<5` is no word: it may well be the one odd cell among numbers."""
    if not column.name.lstrip("_")[:1].isalpha() or _could_be_a_cell(column):
        return False
    cells = as_values(plain(column))
    return cells.dtype != pl.String and cells.null_count() < cells.len()


def _is_header(columns: list[pl.Series]) -> bool:
    """Words above other words prove nothing."""
    return sum(map(_is_word_above_values, columns)) > sum(map(_could_be_a_cell, columns))


def draft_protocol(source: Origin, protocol: Path, options: Mapping[str, object], schema: str) -> str:
    given = {key: value for key, value in options.items() if value is not None}
    try:
        settings = _Options.model_validate({"source": str(source), **given})
    except ValidationError as error:
        raise InputError("\n".join(explain(one, given).message for one in error.errors())) from None
    with opened(source, settings) as cells:
        columns = _named_columns(cells, settings, source)
    if isinstance(source, Path):
        given = {"source": _from(protocol.parent, source), **cells.chosen, **given}
    reading = (
        [f"  {key}: {_scalar(value)}" for key, value in given.items()] if isinstance(source, Path) else [_NO_SOURCE]
    )
    lines = [_column_line(column, bool(cells.labels(place))) for place, column in columns.items()]
    return _DRAFT.format(
        schema=schema, study=study_name(protocol.name), reading="\n".join(reading), columns="\n".join(lines)
    )


def _from(folder: Path, source: Path) -> str:
    try:
        return Path(os.path.relpath(source.parent.resolve() / source.name, folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return source.resolve().as_posix()
