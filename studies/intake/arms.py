"""Reads a treatment's column as the protocol's arms."""

import numpy as np
import polars as pl

from prespec_core.columns import Categorical
from prespec_core.errors import InputError
from prespec_core.wording import names
from studies.intake.values import GAP_WORDS, among, as_categorical
from studies.protocol.model import Treatment


def missing_treatment(name: str, is_long: bool = False) -> InputError:
    fix = f"Fill it in, or exclude and count them with an eligibility criterion such as `{name} IS NOT NULL`."
    return InputError(
        f"The treatment `{name}` is missing for some eligible units. {'Fill it in, in every row.' if is_long else fix}"
    )


def read_arms(column: pl.Series, treatment: Treatment, is_long: bool = False) -> Categorical:
    name = treatment.column
    coded = as_categorical(column)
    in_arm = np.array([among(coded.levels, label) for label in treatment.arms], bool).reshape(len(treatment.arms), -1)
    stray = [level for level, arms in zip(coded.levels, in_arm.sum(axis=0), strict=True) if arms != 1]
    if column.null_count() or any(level in GAP_WORDS for level in stray):
        raise missing_treatment(name, is_long)
    if stray:
        raise InputError(
            f"The treatment `{name}` holds {names(coded.levels, most=6)}, and the protocol's arms are "
            f"{names(treatment.arms)}, the control first. Set `treated` and `control` (or `levels`) under "
            "`trial.treatment`, and exclude any other arm under `trial.eligibility`."
        )
    if not (found := in_arm.any(axis=1)).all():
        absent = treatment.arms[found.argmin()]
        raise InputError(f"No eligible unit has `{name}` = `{absent}`. A study needs every arm: check the eligibility.")
    arms = treatment.arms if treatment.kind == "levels" else ("control", "treated")
    return Categorical(in_arm.argmax(axis=0).astype(np.int8)[coded.codes], arms)
