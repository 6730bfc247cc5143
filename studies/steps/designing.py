"""Builds the current version's design, blind, and records the attempt whatever comes of it."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from designer.build import build_design
from designer.design import Design
from designer.search import Tried, chosen_plan, search_designs
from designer.summary import DesignSummary
from prespec_core.errors import InputError, Refusal
from prespec_core.progress import announce
from studies.intake.units import Units
from studies.protocol.checks import plan_fits
from studies.protocol.model import Protocol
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


def build_version(units: Units, protocol: Protocol) -> tuple[Design, DesignSummary, list[Tried]]:
    brief, tried = protocol.brief, []
    if brief.plan.search is not None:
        tried = search_designs(units.completed, brief, partial(plan_fits, protocol))
    return *build_design(units.completed, replace(brief, plan=chosen_plan(brief.plan, tried))), tried


def design_study(study: Study) -> None:
    version = study.current
    if version.designed:
        return
    with study.attempting("design", (Refusal, InputError)):
        units = study.units(version)
        design, summary, tried = build_version(units, version.protocol)
    announce("Storing the design")
    table = design_table(design)
    artefact = artefact_of("design", table)
    designed = Designed(
        fingerprint=fingerprint(units.ids, design),
        design=artefact,
        exclusions=units.exclusions,
        summary=summary,
        tried=tried,
    )
    study.record([designed], {artefact.table: table})
