"""Decimal commas and thousands separators. `1.234` and `1,234` alone settle nothing."""

import polars as pl

from prespec_core.errors import InputError
from studies.protocol.data import Source

_SPACES = " \u00a0\u202f'\u2019"
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and the thousands'


def _is_number(cells: pl.Series, decimal: str) -> pl.Series:
    mark, thousands = _MARKS[decimal]
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}([{thousands}{_SPACES}][0-9]{{3}})+"
    return cells.str.contains(rf"^[-+]?(({whole})([{mark}][0-9]+)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$")


def _marks_shown(cells: pl.Series) -> tuple[set[str], pl.Series]:
    """The decimal marks without which some cell would be no number, and the cells that have two readings."""
    marked = cells.filter(cells.str.contains_any([".", ","]))
    point, comma = _is_number(marked, "point"), _is_number(marked, "comma")
    shown = {name for name, sure in (("point", point & ~comma), ("comma", comma & ~point)) if sure.any()}
    return shown, marked.filter(point & comma)


def _has_point(cells: pl.Series) -> bool:
    return bool(cells.str.contains(".", literal=True).any())


def _rewritten(cells: pl.Series, decimal: str) -> pl.Series:
    mark, thousands = _MARKS[decimal]
    if not cells.str.contains_any([",", thousands, *_SPACES]).any():
        return cells
    plain = cells.str.replace_all(f"[{thousands}{_SPACES}]", "").str.replace(mark, ".", literal=True)
    return plain.zip_with(_is_number(cells, decimal).fill_null(False), cells)


def plainly_spelt(cells: pl.Series) -> pl.Series:
    """For a column that is to be numbers: each as a program writes it, if the column alone leaves no doubt."""
    cells = cells.str.replace("\N{MINUS SIGN}", "-", literal=True)
    shown, doubtful = _marks_shown(cells)
    # In a workbook, 1.234 may be a true number beside text with a decimal comma.
    if len(shown) > 1 or (doubtful.len() and not shown) or ("comma" in shown and _has_point(doubtful)):
        return cells
    return _rewritten(cells, min(shown, default="point"))


def with_decimal_points(columns: list[pl.Series], delimiter: str, settings: Source) -> list[pl.Series]:
    """For a text file's columns, where the setting or the other columns may settle a doubt."""
    has_commas = (column.str.contains(",", literal=True).any() for column in columns)
    if not settings.decimal and (delimiter == "," or (delimiter != ";" and not any(has_commas))):
        return columns
    columns = [column.str.strip_chars() for column in columns]
    evidence = [_marks_shown(column) for column in columns]
    in_file = {settings.decimal} if settings.decimal else {mark for shown, _ in evidence for mark in shown}
    rewritten = []
    for column, (shown, doubtful) in zip(columns, evidence, strict=True):
        marks = shown or (in_file if settings.decimal or in_file == {"comma"} else set())
        # A doubtful comma stays, and is refused where a number is needed. A doubtful point would pass for one.
        could_be_thousands = "comma" in in_file or (not in_file and delimiter == ";")
        if not (shown or settings.decimal) and could_be_thousands and _has_point(doubtful):
            raise InputError(
                f"In the column `{column.name}`, a point may mark decimals or thousands. Say which mark is the "
                f"decimal one: {settings.setting('decimal', 'point')} or {settings.setting('decimal', 'comma')}."
            )
        rewritten.append(_rewritten(column, min(marks)) if len(marks) == 1 and (shown or doubtful.len()) else column)
    return rewritten
