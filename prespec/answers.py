"""What the steps return. Each shows the same in a terminal, at Python's prompt and in a notebook."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from prespec.console import Console
    from prespec.transcript import Transcript
    from studies.protocol.loading import ProtocolFile
    from studies.record.history import History, State
    from studies.record.receipt import Receipt


class Answer(ABC):
    @abstractmethod
    def _show(self, console: Console) -> None: ...

    def _transcript(self) -> Transcript:
        from prespec.transcript import Transcript

        self._show(transcript := Transcript())
        return transcript

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        import json

        plain: dict[str, Any] = json.loads(json.dumps(self._transcript().answer))
        return plain

    def __repr__(self) -> str:
        return self._transcript().text

    def _repr_html_(self) -> str:
        return self._transcript().html


@dataclass(frozen=True, repr=False, eq=False)
class Status(Answer):
    """Where a study stood when a step ended. A table that it has not come to yet has no rows."""

    _history: History
    files: dict[str, Path]  # what the step wrote, under the keys of the command's JSON

    @property
    def study(self) -> str:
        return self._history.study

    @property
    def state(self) -> State:
        return self._history.current.state

    @property
    def version(self) -> int:
        return self._history.current.number

    @property
    def blind(self) -> bool:
        return not self._history.not_blind

    def _table(self, name: str) -> pl.DataFrame:
        from prespec.tables import TABLES

        return TABLES[name](self._history)

    @property
    def results(self) -> pl.DataFrame:
        """A row for each analysis of the current version, or for each of its levels."""
        return self.all_results.filter(version=self.version).drop("version")

    @property
    def all_results(self) -> pl.DataFrame:
        """The results of every version."""
        return self._table("results")

    @property
    def exclusions(self) -> pl.DataFrame:
        """A row for each eligibility criterion that has been applied."""
        return self._table("exclusions")

    @property
    def balance(self) -> pl.DataFrame:
        """A row for each numeric covariate, and for each level of a categorical one."""
        return self._table("balance")

    @property
    def gates(self) -> pl.DataFrame:
        return self._table("gates")

    @property
    def rehearsal(self) -> pl.DataFrame:
        """A row for each analysis and scenario of the latest rehearsal."""
        return self._table("rehearsal")

    @property
    def log(self) -> pl.DataFrame:
        """A row for each of the study's entries in the ledger."""
        return self._table("log")

    def _show(self, console: Console) -> None:
        from prespec.views import show_study

        show_study(console, self._history)
        for key, path in self.files.items():
            console.wrote(key, path)


@dataclass(frozen=True, repr=False, eq=False)
class Checked(Answer):
    """A protocol that is valid, and whose effect is identified."""

    _file: ProtocolFile

    @property
    def adjustment_set(self) -> list[str]:
        return list(self._file.identification.adjustment_set)

    @property
    def sealed_columns(self) -> dict[str, str]:
        """Each with the reason."""
        return dict(self._file.roles.sealed)

    def _show(self, console: Console) -> None:
        from prespec.graph_views import show_identification, show_roles

        file = self._file
        console.answer |= {"study": file.protocol.study, "identification": file.identification.model_dump()}
        console.answer["sealed_columns"] = self.sealed_columns
        console.say(f"{file.path} is valid, and its effect is identified.", bold=True)
        show_identification(console, file.identification)
        show_roles(console, file.identification)
        for column, reason in self.sealed_columns.items():
            console.say(f"To be sealed: {column}, {reason}.")


@dataclass(frozen=True, repr=False)
class Verified(Answer):
    """A record that passed its checks, and what each has shown."""

    study: str
    state: State
    findings: list[str]

    def _show(self, console: Console) -> None:
        console.answer |= {"verified": True, "study": self.study, "state": self.state, "findings": self.findings}
        console.say(f"{self.study} is verified.", bold=True)
        for finding in self.findings:
            console.say(finding)


@dataclass(frozen=True, repr=False, eq=False)
class Consent(Answer):
    """A receipt as its custodian reads it, and the token's file if one was signed."""

    _receipt: Receipt
    token: Path | None = None
    post_hoc_since: str | None = None  # when the same outcomes were first released, if before this freeze

    def _show(self, console: Console) -> None:
        from prespec.views import show_receipt

        show_receipt(console, self._receipt)
        console.say("The baseline is the one that this key signed.")
        if self.token is None:
            console.say("Nothing was released.")
            return
        console.answer["post_hoc"] = self.post_hoc_since is not None
        if earlier := self.post_hoc_since:
            console.say(
                f"These outcomes were already released on {earlier[:10]}, so the results will be post hoc.", alarm=True
            )
        console.wrote("token", self.token)
