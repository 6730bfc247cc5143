"""How a study and its store are named."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from prespec_core.errors import InputError

if TYPE_CHECKING:
    from studies.protocol.loading import ProtocolFile

DEFAULT_STORE = Path("prespec.duckdb")

AnyPath = str | os.PathLike[str]


def optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def store_path(given: AnyPath | None, default: Path = DEFAULT_STORE) -> Path:
    return Path(given or os.environ.get("PRESPEC_STORE") or default)


@dataclass(frozen=True, eq=False)
class Target:
    """A study's name, or the path of its protocol and any frame that stands in for its source."""

    given: AnyPath
    frame: object = None

    @property
    def path(self) -> Path | None:
        path = Path(self.given)
        return path if path.suffix.lower() in (".yaml", ".yml") or path.name != self.given or path.is_file() else None

    @property
    def name(self) -> str:
        from studies.protocol.loading import study_named_in

        return study_named_in(self.path) if self.path else str(self.given)

    def load(self) -> ProtocolFile:
        from studies.protocol.loading import load_protocol

        if self.path is None:
            raise InputError(f"This needs the path of a protocol, and there is no file `{self.given}`.")
        file = load_protocol(self.path)
        if self.frame is None:
            return file
        from studies.intake.formats.frames import Frame

        return replace(file, frame=Frame(self.frame, file.source.name))
