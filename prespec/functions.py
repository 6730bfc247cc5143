"""What is done outside any one study: starting a new one, listing them, and a custodian's release."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from prespec.answers import Consent, Status
from prespec.study import Study
from prespec.target import DEFAULT_STORE, AnyPath, optional_path, store_path
from prespec_core.errors import InputError

if TYPE_CHECKING:
    import polars as pl

SCHEMA_FILE = "prespec.schema.json"


def examples() -> dict[str, str]:
    """The shipped examples' names, each with its title."""
    from studies.examples import example_titles

    return example_titles()


def demo(name: str = "nhefs", *, store: AnyPath | None = None) -> Status:
    """Copies a shipped example into a new folder, and runs it there."""
    from studies.examples import copy_example

    protocol = copy_example(name)
    status = Study(protocol, store=store_path(store, protocol.parent / DEFAULT_STORE)).run(
        protocol.with_suffix(".html")
    )
    return replace(status, files={"protocol": protocol, **status.files})


def schema(output: AnyPath | None = None) -> dict[str, Any]:
    """The protocol's JSON Schema, for editors. It is also written to `output`, if that is given."""
    from studies.files import require_replaceable, write_text
    from studies.protocol.schema import TITLE, protocol_schema

    content = protocol_schema()
    if path := optional_path(output):
        require_replaceable(path, f'"title": "{TITLE}"'.encode(), "schema that prespec wrote")
        write_text(path, json.dumps(content, indent=1) + "\n")
    return content


def init(
    data: object,
    output: AnyPath | None = None,
    *,
    sheet: str | None = None,
    table: str | None = None,
    header_row: int | None = None,
    delimiter: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
) -> Path:
    """Drafts a commented protocol from the column names and types of a file or a frame, and returns its path.

    The draft shows no value, and replaces no file. The other arguments are the protocol's settings for reading.
    """
    from studies.files import writing
    from studies.intake.drafting import draft_protocol, study_name
    from studies.intake.formats.frames import Frame

    source = Path(data) if isinstance(data, str | os.PathLike) else Frame(data, "study")
    path = Path(output or f"{study_name(source.name)}.yaml")
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"A protocol is a YAML file. Give {path} the ending .yaml.")
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and was left as it is. Name another file with -o.")
    reading = {"sheet": sheet, "table": table, "header_row": header_row}
    reading |= {"delimiter": delimiter, "decimal": decimal, "encoding": encoding}
    text = draft_protocol(source, path, reading, SCHEMA_FILE)
    schema(path.with_name(SCHEMA_FILE))
    with writing(path, replace=False) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
    return path


def list_studies(store: AnyPath | None = None) -> pl.DataFrame:
    """A row for each study in the store: `study`, `state` and `version`."""
    import polars as pl

    from prespec.workflow import histories_in

    rows = [(name, one.current.state, one.current.number) for name, one in histories_in(store_path(store)).items()]
    return pl.DataFrame(rows, {"study": str, "state": str, "version": int}, orient="row")


def release(
    receipt: AnyPath,
    *,
    key: AnyPath,
    output: AnyPath | None = None,
    post_hoc: bool = False,
    controls: bool = False,
    store: AnyPath | None = None,
) -> Consent:
    """As the custodian: checks a receipt and, if `output` is given, signs the token that unlocks that one design.

    `post_hoc` releases although the store was rolled back. `controls` releases the negative controls alone. Where
    the gate `max_ease` stands between those and the real outcomes, `store` is the analyst's, to check it in.
    """
    from prespec.workflow import read_own_receipt, require_controls_passed, write_release

    frozen, key_file = read_own_receipt(Path(receipt), Path(key))
    if output is None:
        return Consent(frozen)
    if not controls:
        require_controls_passed(frozen, store_path(store))
    token = write_release(frozen, key_file, Path(output), post_hoc, controls)
    return Consent(frozen, Path(output), token.release.released_before)
