"""A study's units as tables, a row each."""

from pathlib import Path

import polars as pl

from prespec_core.columns import Column, Numeric
from prespec_core.errors import InputError
from studies.files import require_replaceable, writing
from studies.intake.panel_columns import sealed_names
from studies.intake.values import spelt_out
from studies.spreadsheets import as_spreadsheet_text
from studies.steps.effects import effects_frame
from studies.study import Study, design_table

_HEADER = "id,treatment,kept,propensity,weight,set"


def _treatment(column: Column) -> pl.Series:
    """1 and 0 for two arms, and otherwise the level or the dose."""
    if isinstance(column, Numeric):
        return pl.Series(column.values)
    return pl.Series(column.codes) if len(column.levels) == 2 else pl.Series(column.levels).gather(column.codes)


def design_frame(study: Study) -> pl.DataFrame:
    design, units = study.design(study.current), study.units(study.current)
    identity = {
        "id": units.ids.cast(pl.String),
        "treatment": _treatment(units.treatment),
        "kept": design.kept,
    }
    return pl.DataFrame(identity).hstack(design_table(design).drop("fate"))


def rows_frame(study: Study) -> pl.DataFrame:
    """The design beside the baseline data and, once they are unlocked, the outcomes."""
    version = study.current
    baseline = study.table(version.registration.event.baseline)[study.units(version).stored_rows]
    opened = study.outcomes(version) if version.unlocked else {}
    named = (
        zip(sealed_names(baseline.columns, version.registration.roles, name), rows, strict=True)
        for name, rows in opened.items()
    )
    outcomes = pl.DataFrame({name: row for rows in named for name, row in rows}, nan_to_null=True)
    parts = {"design": design_frame(study), "baseline": baseline, "outcome": outcomes}
    return pl.DataFrame([spelt_out(one).alias(f"{part}.{one.name}") for part, frame in parts.items() for one in frame])


def unit_frame(study: Study, effects: str | None) -> pl.DataFrame:
    """The design, and beside it the conditional effects of the analysis that `effects` names."""
    return design_frame(study).with_columns([effects_frame(study, effects)["effect"]] if effects else [])


def export_design(study: Study, path: Path, effects: str | None = None) -> int:
    """Returns the number of rows."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path} must end in .csv or .parquet, which chooses the format.")
    require_replaceable(path, _HEADER.encode(), "design that prespec exported")
    frame = unit_frame(study, effects)
    with writing(path) as draft, draft.open("wb") as file:
        if path.suffix.lower() == ".csv":
            as_spreadsheet_text(frame).write_csv(file)
        else:
            frame.write_parquet(file, metadata={"prespec": _HEADER})
    return frame.height
