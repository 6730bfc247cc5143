"""Text on its way into a spreadsheet."""

import polars as pl

# A spreadsheet would run a cell that starts like a formula; a leading apostrophe keeps it text.
_FORMULA = r"^([=@\t\r]|[-+].*[^\d.])"


def as_spreadsheet_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}"))
