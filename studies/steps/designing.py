"""Builds the current version's design, blind, and records the attempt whatever comes of it."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from designer.build import build_design
from designer.design import Design
from designer.graph_evidence import GraphEvidence, weigh_evidence
from designer.search import chosen_plan, search_designs
from prespec_core.columns import Numeric, rows_where, take
from prespec_core.errors import InputError, PrespecError, Refusal
from prespec_core.progress import announce
from studies.intake.units import Units
from studies.protocol.checks import plan_fits
from studies.protocol.model import Protocol
from studies.protocol.roles import Roles
from studies.record.digests import table_digest
from studies.record.events import Designed
from studies.record.packing import artefact_of
from studies.study import Draft, Study, design_table


def fingerprint(ids: pl.Series, design: Design) -> str:
    """Weights enter in single precision, so that the last bits of another machine's sums seldom matter."""
    weight = design.weight.astype(np.float32)
    return table_digest(
        pl.DataFrame({"id": ids, "kept": design.kept.view(np.int8), "weight": weight, "set": design.set})
    )


def graph_evidence(units: Units, protocol: Protocol) -> GraphEvidence | None:
    question, completed = Roles(protocol).question, units.completed
    if question.dag is None:
        return None
    announce("Testing the graph's independencies")
    cohort, restrictions = completed.cohort, dict(question.restrictions)
    columns = {**take(units.other_nodes, rows_where(completed.included)), **cohort.covariates}
    columns[question.treatment] = Numeric(cohort.arm) if len(cohort.arm_names) == 2 else cohort.treatment
    if protocol.design.missing == "exclude":  # a gap may depend on the value that it hides
        restrictions |= {f"has {name}": [name] for name in completed.gaps}
    else:  # filled-in values would fake a dependence
        columns = {name: column for name, column in columns.items() if name not in completed.gaps}
    return weigh_evidence(question.dag, columns, restrictions, treatment=question.treatment, clusters=cohort.clusters)


def draft_design(units: Units, protocol: Protocol) -> Draft | PrespecError:
    """A refusal is returned, since it is to go on record before anyone sees it."""
    brief, fits = protocol.brief, partial(plan_fits, protocol)
    try:
        tried = [] if brief.plan.search is None else search_designs(units.completed, brief, fits)
        design, summary = build_design(units.completed, replace(brief, plan=chosen_plan(brief.plan, tried)))
        evidence = graph_evidence(units, protocol)
    except PrespecError as error:
        return error
    table = design_table(design)
    designed = Designed(
        fingerprint=fingerprint(units.ids, design),
        design=artefact_of("design", table),
        exclusions=units.exclusions,
        summary=summary,
        tried=tried,
        graph_evidence=evidence,
    )
    return designed, table


def design_study(study: Study) -> None:
    version = study.current
    if version.designed:
        return
    with study.attempting("design", (Refusal, InputError)):
        draft = study.draft or draft_design(study.units(version), version.protocol)
        study.draft = None
        if isinstance(draft, PrespecError):
            raise draft
    announce("Storing the design")
    designed, table = draft
    study.record([designed], [(designed.design, table)])
