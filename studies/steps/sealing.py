"""Takes in a source: stores its baseline data, seals its outcomes, and signs for both."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path, PurePath

import polars as pl

from designer.strategies.adjusting import population_of
from prespec_core.errors import Refusal
from prespec_core.parallel import at_once
from prespec_core.progress import announce
from studies.custody.exposure import Holdings, compare_with_earlier, refuse_sealed_names
from studies.custody.key_file import KeyFile
from studies.custody.vault import seal_outcomes
from studies.intake.formats.base import spelling
from studies.intake.mediators import check_mediators
from studies.intake.outside import read_outside
from studies.intake.source import mark_source
from studies.intake.splitting import Intake, split_source, trace
from studies.intake.units import Units, assemble_units
from studies.protocol.loading import ProtocolFile
from studies.record.digests import digest_of
from studies.record.events import Amendment, Artefact, Blinding, ProtocolRecorded, Registered, Seal
from studies.record.history import Registration
from studies.record.packing import artefact_of
from studies.record.store import Tables
from studies.steps.designing import draft_design
from studies.study import Study


def _in_the_outside_sample(column: str) -> Refusal:
    return Refusal(
        f"The outside sample's `{column}` is a column that this store seals, and it would be stored in the clear. "
        "Remove it from `design.population.variables`, or name a file of other units as the `source`."
    )


def _refuse_sealed_names(file: ProtocolFile, earlier: list[Registration]) -> None:
    """Before any message about the data could quote a sealed column."""
    read = [(file.source.name, file.roles.baseline)]
    if population := population_of(file.protocol.design):
        read.append((PurePath(population.source).name, list(population.variables)))
        for column in population.variables:  # a header is matched without regard to letter case
            if spelling(column) in map(spelling, file.roles.sealed):
                raise _in_the_outside_sample(column)
    for registration, (name, columns) in product(earlier, read):
        if registration.is_shut and PurePath(registration.roles.protocol.data.source).name == name:
            refuse_sealed_names(columns, registration)


def _outcome_marks(
    intake: Intake, key: KeyFile, earlier: list[Registration], outside: pl.DataFrame | None
) -> dict[str, list[str]]:
    """Refuses an outside sample that holds a column with one of them, or with one that is still sealed."""
    marks = {name: [key.mark(one) for one in traces] for name, traces in intake.traces.items()}
    secret = {mark for some in marks.values() for mark in some}
    secret = secret.union(*(one.marks(one.event.seal.outcome_marks.keys() - one.keys) for one in earlier))
    for column in () if outside is None else outside:
        if key.mark(trace(column)) in secret:
            raise _in_the_outside_sample(column.name)
    return marks


def _artefact(kind: str, frame: pl.DataFrame, earlier: list[Registration]) -> Artefact:
    """A table that the store holds already is not written again, so it keeps the layout that it was given then."""
    new = artefact_of(kind, frame)
    held = (artefact for one in earlier for artefact in (one.event.baseline, one.event.outside) if artefact)
    return next((artefact for artefact in held if artefact.table == new.table), new)


def _take_in(study: Study, file: ProtocolFile, key_path: Path, blinding: Blinding) -> tuple[Registered, Tables, Units]:
    """No outcome in the clear outlives this."""
    earlier = [registration for history in study.histories.values() for registration in history.registrations]
    _refuse_sealed_names(file, earlier)
    intake = split_source(file.source, file.roles)
    check_mediators(intake, file.roles)
    outside_rows = read_outside(file.path.parent, file.protocol)
    outside = None if outside_rows is None else _artefact("outside", outside_rows, earlier)
    adjusted_for = file.identification.adjustment_set
    units, baseline = at_once(
        lambda: assemble_units(intake.baseline, file.roles, file.roles, adjusted_for, outside_rows),
        lambda: _artefact("baseline", intake.baseline, earlier),
    )

    announce("Sealing the outcomes")
    key = KeyFile.read_or_create(key_path)
    seal_id = secrets.token_hex(16)

    def vault_table() -> tuple[Artefact, pl.DataFrame]:
        sealed = seal_outcomes(intake.outcomes, key.outcome_keys(seal_id, intake.outcomes), baseline.digest)
        return artefact_of("vault", sealed), sealed

    source_mark, encrypted = at_once(lambda: mark_source(file.source, file.roles, key.mark), vault_table)
    vault, sealed = encrypted
    holdings = Holdings(file.roles, source_mark, intake.baseline, intake.outcomes)
    not_blind = compare_with_earlier(study.store, holdings, key, earlier)
    seal = Seal(
        id=seal_id,
        first_id=study.current.registration.event.seal.first_id if study.is_registered else seal_id,
        study=study.name,
        blinding=blinding,
        public_key=key.public_key,
        protocol_digest=digest_of(file.text),
        screened=intake.screened,
        exclusions=intake.exclusions,
        baseline_digest=baseline.digest,
        vault_digest=vault.digest,
        source_mark=source_mark,
        outcome_marks=_outcome_marks(intake, key, earlier, outside_rows),
        not_blind=not_blind,
        outside_digest=outside.digest if outside else None,
    )
    registered = Registered(
        seal=seal,
        signature=key.sign(seal),
        baseline=baseline,
        vault=vault,
        sealed_columns=file.roles.sealed,
        outside=outside,
    )
    tables = [(baseline, intake.baseline), (vault, sealed)]
    if outside and outside_rows is not None:
        tables.append((outside, outside_rows))
    return registered, tables, units


def seal_source(
    study: Study,
    file: ProtocolFile,
    key_path: Path,
    blinding: Blinding,
    amendment: Amendment | None = None,
    *,
    will_design: bool = False,
) -> None:
    """With `will_design`, the design is drafted while DuckDB writes. Every check has been passed by then."""
    registered, tables, units = _take_in(study, file, key_path, blinding)
    announce("Storing the baseline data")
    events = [ProtocolRecorded(text=file.text, identification=file.identification, amendment=amendment), registered]
    if not will_design:
        study.record(events, tables, units)
        return
    with ThreadPoolExecutor(1) as background:
        storing = background.submit(study.record, events, tables, units)
        study.draft = draft_design(units, file.protocol)
    storing.result()
