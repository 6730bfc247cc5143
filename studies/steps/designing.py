"""Builds the current version's design, blind, and records the attempt whatever comes of it."""

import numpy as np
import polars as pl

from designer.build import build_design
from designer.design import Design
from prespec_core.errors import InputError, Refusal
from prespec_core.progress import announce
from studies.record.digests import table_digest
from studies.record.events import Designed
from studies.record.store import artefact_of
from studies.study import Study, design_table


def fingerprint(ids: pl.Series, design: Design) -> str:
    """Weights enter in single precision, so that the last bits of another machine's sums seldom matter."""
    weight = design.weight.astype(np.float32)
    return table_digest(
        pl.DataFrame({"id": ids, "kept": design.kept.view(np.int8), "weight": weight, "set": design.set})
    )


def design_study(study: Study) -> None:
    version = study.current
    if version.designed:
        return
    with study.attempting("design", (Refusal, InputError)):
        units = study.units(version)
        design, summary = build_design(units.treated, units.completed, version.protocol.brief)
    announce("Storing the design")
    table = design_table(design)
    artefact = artefact_of("design", table)
    designed = Designed(
        fingerprint=fingerprint(units.ids, design), design=artefact, exclusions=units.exclusions, summary=summary
    )
    study.record([designed], {artefact.table: table})
