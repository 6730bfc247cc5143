"""A study's steps, for Python and for the command line."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from prespec.answers import Checked, Status, Verified
from prespec.target import AnyPath, Target, optional_path, store_path
from prespec_core.errors import InputError, VerificationError

if TYPE_CHECKING:
    import polars as pl

    from studies.study import Study as OpenStudy

FEWEST_RUNS, MOST_RUNS = 10, 100_000
_HEAVY = {"design", "rehearse", "freeze", "analyze", "run", "verify"}

# What a step does with a protocol or a source that differs from the record.
Edits = Literal["register", "record", "refuse", "amend", "ignore"]


@contextmanager
def _within_memory() -> Iterator[None]:
    """Outside the step, so that what this machine lacks is not put on record as a fault of the study."""
    try:
        yield
    except MemoryError:
        raise InputError(
            "This machine has too little memory for the step. The earlier steps are safe: run the command again with "
            "PRESPEC_THREADS=1, or where there is more."
        ) from None


class Study:
    """A study, by its protocol's path or its name. The store is open only during a call.

    `data` is a polars or pandas frame that stands in for the protocol's `data.source`. `scheduler` is the address
    of a Dask cluster, for the heavy work.
    """

    def __init__(
        self, study: AnyPath, data: object = None, *, store: AnyPath | None = None, scheduler: str | None = None
    ) -> None:
        self._target = Target(study, data)
        if data is not None and self._target.path is None:
            raise InputError(f"`data` goes with the path of a protocol, and there is no file `{study}`.")
        self.store: Path = store_path(store)
        self.scheduler = scheduler
        self.latest: Status | None = None  # where the last call left the study, even if its step was refused
        self._written: dict[str, Path] = {}

    def __repr__(self) -> str:
        return f"Study({str(self._target.given)!r}, store={str(self.store)!r})"

    def _repr_html_(self) -> str | None:
        try:
            return self.status()._repr_html_()
        except InputError:  # not registered yet
            return None

    @contextmanager
    def _open(self, step: str, edits: Edits, key: AnyPath | None = None) -> Iterator[OpenStudy]:
        from prespec.cluster import connected
        from prespec.workflow import existing, registered
        from studies.steps.registering import record_edits, require_unedited

        self.latest, self._written, target = None, {}, self._target
        opening = (
            registered(target.load(), self.store, optional_path(key), will_design=step == "run")
            if edits == "register"
            else existing(target.name, self.store, "read" if edits == "ignore" else "write")
        )
        with _within_memory(), connected(self.scheduler if step in _HEAVY else None), opening as study:
            if target.path and edits == "record":
                record_edits(study, target.load())
            elif target.path and edits == "refuse":
                require_unedited(study, target.load(), step)
            try:
                yield study
            finally:
                self.latest = Status(study.history, self._written)

    @property
    def _standing(self) -> Status:
        assert self.latest
        return self.latest

    def check(self) -> Checked:
        """Validates the protocol and identifies its effect. No data are read."""
        return Checked(self._target.load())

    def register(self, *, key: AnyPath | None = None) -> Status:
        """Stores the protocol and the baseline data, and seals the outcomes. `key` is a custodian's key file."""
        with self._open("register", "register", key):
            pass
        return self._standing

    def design(self) -> Status:
        """Records any edit and builds a design, blind. A gate that fails is shown, and raises nothing."""
        from studies.steps.designing import design_study

        with self._open("design", "record") as study:
            design_study(study)
        return self._standing

    def rehearse(self, *, runs: int | None = None) -> Status:
        """Runs the plan on simulated outcomes, `runs` times for each scenario. No outcome is read."""
        from studies.steps.rehearsing import rehearse_study

        if runs is not None and not (isinstance(runs, int) and FEWEST_RUNS <= runs <= MOST_RUNS):
            raise InputError(f"`runs` must be a whole number from {FEWEST_RUNS} to {MOST_RUNS:,}.")
        with self._open("rehearse", "record") as study:
            rehearse_study(study, runs)
        return self._standing

    def freeze(self, output: AnyPath | None = None, *, timestamp: str | None = None) -> Status:
        """Checks the gates, locks the design and the plan, and writes the receipt to `output`.

        `timestamp` is the URL of an RFC 3161 authority.
        """
        from prespec.workflow import receipt_path, write_receipt
        from studies.steps.freezing import freeze_study

        with self._open("freeze", "refuse") as study:
            path = receipt_path(study, optional_path(output))
            write_receipt(study, freeze_study(study), path)
            self._written["receipt_file"] = path
            if timestamp:
                from studies.steps.timestamping import timestamp_freeze

                timestamp_freeze(study, timestamp)
        return self._standing

    def analyze(self, *, release: AnyPath | None = None, controls: bool = False) -> Status:
        """Unlocks the outcomes, and runs exactly the frozen plan. `release` is a custodian's token.

        With `controls`, only the negative controls are opened.
        """
        from studies.steps.analyzing import analyze_study

        with self._open("analyze", "refuse") as study:
            analyze_study(study, optional_path(release), controls)
        return self._standing

    def run(self, output: AnyPath | None = None, *, release: AnyPath | None = None) -> Status:
        """Does every step that is still to do, and writes the report to `output`."""
        from prespec.workflow import report_path, write_report
        from studies.steps.analyzing import analyze_study
        from studies.steps.designing import design_study
        from studies.steps.freezing import freeze_study

        with self._open("run", "register") as study:
            path = report_path(study, optional_path(output))
            design_study(study)
            freeze_study(study)
            analyze_study(study, optional_path(release))
            self._written["report"] = write_report(study, path)
        return self._standing

    def amend(self, reason: str, *, key: AnyPath | None = None) -> Status:
        """Puts a change to a frozen study on record. The new version is then designed and frozen in its turn."""
        from studies.steps.registering import amend

        self.latest, file = None, self._target.load()
        with self._open("amend", "amend") as study:
            amend(study, file, reason, optional_path(key))
        return self._standing

    def status(self) -> Status:
        """Where the study stands, with its tables."""
        with self._open("status", "ignore"):
            pass
        return self._standing

    def report(
        self, output: AnyPath | None = None, *, mask_below: int | None = None, exhibits: AnyPath | None = None
    ) -> Path:
        """Writes one HTML file: a design report while blind, and the full report after.

        Counts under `mask_below` are hidden. `exhibits` is a folder for the tables, figures and methods as files.
        """
        from prespec.workflow import report_path, write_report

        with self._open("report", "ignore") as study:
            path = write_report(study, report_path(study, optional_path(output)), mask_below)
            if exhibits:
                from prespec.exhibit_folder import write_exhibits
                from reports.exhibits import exhibit_files

                write_exhibits(Path(exhibits), exhibit_files(study.history, mask_below))
        return path

    def verify(
        self, *, receipt: AnyPath | None = None, recompute: bool = False, authority_cert: AnyPath | None = None
    ) -> Verified:
        """Checks the ledger, the signatures and every stored table. Raises VerificationError at the first fault."""
        from prespec.workflow import read_receipt
        from studies.record.store import NewerFormat
        from studies.steps.auditing import audit

        try:
            with self._open("verify", "ignore") as study:
                given = read_receipt(Path(receipt)) if receipt else None
                findings = audit(study, given, recompute, optional_path(authority_cert))
        except NewerFormat as error:
            raise VerificationError(f"{error} If it was not, its table `store` has been altered.") from None
        return Verified(study.name, study.current.state, findings)

    def design_table(self, *, effects: str | None = None) -> pl.DataFrame:
        """The design, a row a unit: `id`, `treatment`, `kept`, `propensity`, `weight` and `set`.

        `effects` names a learner among the analyses, whose conditional effects are added as `effect`.
        """
        from studies.steps.exporting import unit_frame

        with self._open("export", "ignore") as study:
            return unit_frame(study, effects)

    def export(self, output: AnyPath, *, effects: str | None = None) -> int:
        """Writes the design's table as CSV or Parquet, and returns its number of rows."""
        from studies.steps.exporting import export_design

        with self._open("export", "ignore") as study:
            return export_design(study, Path(output), effects)

    def bundle(self, output: AnyPath | None = None, *, with_rows: bool = False) -> Path:
        """Writes a zip archive for a reviewer: protocols, receipts, ledger, results and report."""
        from prespec.workflow import write_bundle

        with self._open("bundle", "ignore") as study:
            path = Path(output or f"{study.name}.zip")
            write_bundle(study, path, with_rows)
        return path
