"""Reads small text files, and writes files so that a failure leaves nothing half written."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prespec_core.errors import InputError

LARGEST_TEXT = 2_000_000
ENDS = 4096


def read_text(path: Path, what: str) -> str:
    try:
        if path.stat().st_size > LARGEST_TEXT:
            raise InputError(f"{path} is too large to be a {what}: the limit is {LARGEST_TEXT:,} bytes.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Name a {what}, or save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"The {what} {path} cannot be read: {error.strerror}. Check the path.") from None


def cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(
        f"{path} cannot be written: {error.strerror or error}. Nothing was lost. "
        "Check that the folder exists, is yours and has free space, then run the command again."
    )


@contextmanager
def writing(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """Yields a draft beside the path, which takes its place when complete.

    Without `replace`, a file that is already there stays, and the draft is discarded.
    """
    draft = path.parent / f".{path.name}.{secrets.token_hex(4)}.part"
    try:
        try:
            yield draft
            if replace:
                draft.replace(path)
            else:
                _claim(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None


def _claim(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)  # unlike a rename, it cannot overwrite what another process has just made
    except OSError:
        if not path.exists():  # a file system without links
            draft.rename(path)


def require_replaceable(path: Path, sign: bytes, what: str) -> None:
    """An output replaces only an earlier one of its kind, never a source, a store or a key."""
    try:
        if not path.exists() or not path.stat().st_size:
            return
        with path.open("rb") as file:
            ends = file.read(ENDS)
            file.seek(max(0, path.stat().st_size - ENDS))
            ends += file.read()
    except OSError as error:
        raise cannot_write(path, error) from None
    if sign not in ends or ends[8:12] == b"DUCK":
        raise InputError(f"{path} exists and is not a {what}, so it was left as it is. Name another file with -o.")


def write_text(path: Path, text: str) -> None:
    with writing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
