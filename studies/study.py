"""One study in an open store, with what has been loaded of it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from analyzer.multiplicity import adjust_p_values, family
from analyzer.negative_controls import Controls, analyze_controls, calibrate
from analyzer.results import Result, run_analyses
from analyzer.sample import FrozenDesign, Sample
from designer.design import NO_SET, Design
from prespec_core.arrays import Floats
from prespec_core.errors import InputError, PrespecError, Refusal
from prespec_core.native_threads import reproducible_arithmetic
from prespec_core.progress import announce
from prespec_core.wording import did_you_mean, names
from studies.custody.key_file import KeyFile, beside
from studies.custody.vault import open_outcomes
from studies.intake.units import Units, assemble_units
from studies.protocol.roles import Roles
from studies.record.events import Artefact, Designed, Event, Refused
from studies.record.history import History, Version, read_histories
from studies.record.store import Store, Tables

Draft = tuple[Designed, pl.DataFrame]


class Study:
    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self.histories = read_histories(store.chain)
        self._tables: dict[str, pl.DataFrame] = {}
        self._units: dict[int, Units] = {}
        self._frozen: dict[int, FrozenDesign] = {}
        self.draft: Draft | PrespecError | None = None  # of the first design, built while the registration was stored

    @property
    def is_registered(self) -> bool:
        return self.name in self.histories

    def require_registered(self) -> None:
        if not self.is_registered:
            offer = did_you_mean(self.name, self.histories) or (
                self.histories and f" It holds {names(self.histories)}."
            )
            raise InputError(
                f"The store {self.store.path} has no study `{self.name}`.{offer or ''} "
                "Register a new one with `prespec register PROTOCOL`."
            )

    @property
    def history(self) -> History:
        self.require_registered()
        return self.histories[self.name]

    @property
    def current(self) -> Version:
        return self.history.current

    def record(self, events: Sequence[Event], tables: Tables = (), units: Units | None = None) -> None:
        """`units` are the new version's, if they are at hand."""
        self.store.append(self.name, events, tables)
        self.histories = read_histories(self.store.chain)
        self._tables |= {artefact.table: frame for artefact, frame in tables}
        if units:
            self._units[self.current.number] = units

    @contextmanager
    def attempting(
        self, step: str, recorded: type[PrespecError] | tuple[type[PrespecError], ...] = Refusal
    ) -> Iterator[None]:
        """Puts a refusal on record before passing it on."""
        try:
            yield
        except recorded as error:
            if self.is_registered:
                self.record([Refused(step=step, message=str(error))])
            raise

    def table(self, artefact: Artefact) -> pl.DataFrame:
        if artefact.table not in self._tables:
            announce("Reading the store")
            self._tables[artefact.table] = self.store.read(artefact)
        return self._tables[artefact.table]

    def outside(self, version: Version) -> pl.DataFrame | None:
        artefact = version.registration.event.outside
        return self.table(artefact) if artefact else None

    def units(self, version: Version) -> Units:
        if version.number not in self._units:
            self._units[version.number] = assemble_units(
                self.table(version.registration.event.baseline),
                Roles(version.protocol),
                version.registration.roles,
                version.recorded.event.identification.adjustment_set,
                self.outside(version),
            )
        return self._units[version.number]

    def design(self, version: Version) -> Design:
        if version.designed is None:
            raise Refusal(f"The study `{self.name}` has no design yet. Build one with `prespec design {self.name}`.")
        frame = self.table(version.designed.event.design)
        return Design(
            frame["fate"].to_numpy(),
            frame["propensity"].fill_null(np.nan).to_numpy(),
            frame["weight"].to_numpy(),
            frame["set"].fill_null(NO_SET).to_numpy(),
        )

    def frozen_design(self, version: Version) -> FrozenDesign:
        if version.number not in self._frozen:
            completed, treatment = self.units(version).completed, version.protocol.trial.treatment.column
            with reproducible_arithmetic():
                self._frozen[version.number] = FrozenDesign(self.design(version), completed, version.brief, treatment)
        return self._frozen[version.number]

    def outcomes(self, version: Version, columns: Iterable[str] | None = None) -> dict[str, Floats]:
        """The only keys at hand are those that an unlock has put on record."""
        registered = version.registration.event
        keys = {name: version.registration.keys[name] for name in columns or version.protocol.outcome_columns}
        opened = open_outcomes(
            self.table(registered.vault), keys, registered.seal.baseline_digest, self.table(registered.baseline).height
        )
        rows = self.units(version).stored_rows
        return {name: one if one.shape[1] == rows.size else one.take(rows, axis=1) for name, one in opened.items()}

    def estimate(self, version: Version) -> dict[str, Result]:
        protocol, outcomes = version.protocol, self.outcomes(version)
        frozen = self.frozen_design(version)
        results = run_analyses(frozen, protocol.trial.outcomes, outcomes, protocol.analyses)
        if protocol.multiplicity:
            adjust_p_values(results, family(protocol.trial.outcomes, protocol.analyses), protocol.multiplicity)
        if version.controls:
            primary = next(iter(results.values()))
            sample = Sample(frozen, protocol.outcome(primary.outcome), outcomes[primary.outcome])
            calibrate(primary, sample, version.controls.event.controls)
        return results

    def estimate_controls(self, version: Version) -> Controls:
        protocol = version.protocol
        opened = self.outcomes(version, protocol.control_columns)
        return analyze_controls(self.frozen_design(version), protocol.trial.outcomes, opened, protocol.analyses)

    def own_key(self) -> KeyFile | None:
        """The key beside the store, if it is there and sealed this study."""
        seal, path = self.current.registration.event.seal, beside(self.store.path)
        if seal.blinding != "self" or not path.exists():
            return None
        key = KeyFile.read(path)
        return key if key.public_key == seal.public_key else None

    def lost_key(self) -> Refusal:
        path = beside(self.store.path)
        return Refusal(
            f"The key file {path} is missing, or is not the one that sealed `{self.name}`. Put the right one there: "
            "it must travel with the store. If it is lost for good, the design stays readable, but the outcomes must "
            "be registered again from the source, in a new store (--store)."
        )


def design_table(design: Design) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "fate": design.fate,
            "propensity": pl.Series(design.propensity, nan_to_null=True),
            "weight": design.weight,
            "set": pl.Series(design.set).replace(NO_SET, None),
        }
    )
