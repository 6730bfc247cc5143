"""The outside sample: read from its file, and typed from the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from designer.cohort import Outside
from designer.population.settings import Population
from designer.strategies.adjusting import population_of
from prespec_core.columns import Column, Numeric
from prespec_core.errors import InputError
from prespec_core.progress import announce
from prespec_core.wording import count, join
from studies.intake.labels import columns_to_label
from studies.intake.source import read_source
from studies.intake.splitting import numeric_covariate
from studies.intake.table import Table, require_unambiguous
from studies.intake.values import as_categorical, as_floats, require_one_spelling
from studies.protocol.model import Protocol
from studies.protocol.roles import Roles
from studies.record.digests import table_digest
from studies.record.events import Seal


@contextmanager
def _naming_the_sample() -> Iterator[None]:
    """The messages were written for the study's own source."""
    try:
        yield
    except InputError as error:
        message = str(error).replace("`data.decimal`", "`design.population.decimal`")
        raise InputError(f"In the outside sample: {message}") from None


def _with_numbers(frame: pl.DataFrame, protocol: Protocol, rows: pl.Series | None = None) -> list[pl.Series]:
    return [numeric_covariate(one, rows) if protocol.covariates[one.name] == "numeric" else one for one in frame]


def _missing_codes(population: Population, protocol: Protocol) -> dict[str, tuple[str, ...]]:
    """By variable: its file's own, or else the study's."""
    return {
        name: codes
        for settings in (protocol.data, population)
        for name in population.variables
        if (codes := settings.missing_codes(name)) is not None
    }


def read_outside(folder: Path, protocol: Protocol) -> pl.DataFrame | None:
    """Its named columns, sorted by their values."""
    population = population_of(protocol.design)
    if population is None:
        return None
    path, variables = folder / population.source, sorted(population.variables)
    announce(f"Reading {path.name}")
    with _naming_the_sample():
        missing, labelled = _missing_codes(population, protocol), columns_to_label(Roles(protocol))
        frame = read_source(path, variables, population, missing=missing.get, labelled=labelled)
        columns = _with_numbers(frame, protocol, pl.int_range(frame.height, eager=True))
    # A zero has two bit patterns, which sorting would leave in the file's order.
    return pl.DataFrame([one + 0.0 if one.dtype.is_float() else one for one in columns]).sort(variables)


def outside_is_stored(new: Protocol, registered: Protocol) -> bool:
    """Whether what was registered holds all of the outside sample that an edit asks for."""
    wanted, stored = population_of(new.design), population_of(registered.design)
    if wanted is None or stored is None:
        return wanted is None
    return wanted.reading == stored.reading and set(wanted.variables) <= set(stored.variables)


def outside_changed(folder: Path, protocol: Protocol, registered: Protocol, seal: Seal) -> bool:
    """Whether its file, if that is at hand, now holds other values than the store. They are no secret."""
    wanted, stored = population_of(protocol.design), population_of(registered.design)
    if not (wanted and stored and wanted.source == stored.source and (folder / stored.source).exists()):
        return False
    try:
        frame = read_outside(folder, registered)
    except InputError:  # it could be read when it was registered
        return True
    return frame is not None and table_digest(frame) != seal.outside_digest


def _eligible(frame: pl.DataFrame, population: Population, protocol: Protocol) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The rows that meet every criterion that their columns can judge, and the names of the other criteria."""
    derive = {name: text for name, text in protocol.data.derive.items() if name not in frame.columns}
    own = {"source": population.source, "derive": derive, "missing_values": _missing_codes(population, protocol)}
    roles = Roles(protocol.model_copy(update={"data": protocol.data.model_copy(update=own)}))
    table, criteria, known = Table(frame, roles), protocol.trial.eligibility, {*frame.columns, *derive}
    checked = [one for one in criteria if known.issuperset(roles.with_inputs(roles.columns_of(one.where)))]
    for column in frame:
        require_unambiguous(column, roles)
    table.restrict(checked)
    return frame[table.rows], tuple(one.name for one in criteria if one not in checked)


def _typed(column: pl.Series, protocol: Protocol) -> Column:
    if protocol.covariates[column.name] == "numeric":
        return Numeric(as_floats(column))
    coded = as_categorical(column)
    require_one_spelling(column.name, coded.levels)
    return coded


def assemble_outside(stored: pl.DataFrame | None, protocol: Protocol) -> Outside | None:
    population = population_of(protocol.design)
    if population is None or stored is None:
        return None
    with _naming_the_sample():
        frame = pl.DataFrame(_with_numbers(stored[sorted(population.variables)], protocol))
        eligible, unchecked = _eligible(frame, population, protocol)
        complete = eligible.drop_nulls()
        if complete.height < eligible.height and population.missing is None:
            gaps = join(f"`{one.name}` ({count(one.null_count(), 'row')})" for one in eligible if one.null_count())
            raise InputError(
                f"Values are missing in {gaps}. Complete them, or set `design.population.missing: exclude` to drop "
                "and count those rows, if the rest still stand for the population."
            )
        if complete.height < 2:
            raise InputError("Fewer than two rows are eligible and complete. Give a row for each unit of the sample.")
        columns = {column.name: _typed(column, protocol) for column in complete}
    return Outside(
        columns,
        complete.height,
        population.terms,
        ineligible=frame.height - eligible.height,
        incomplete=eligible.height - complete.height,
        unchecked=unchecked,
    )
