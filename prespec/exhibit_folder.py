"""Writes a report's exhibits into a folder, in place of those that were written there before."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from prespec_core.errors import InputError
from studies.files import cannot_write, read_text, write_text, writing

LISTING = ".prespec-exhibits"


def _line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def write_exhibits(folder: Path, files: Mapping[str, bytes]) -> None:
    """Earlier exhibits go, so that no unmasked table outlives a mask. One that has been edited is the user's."""
    listing = folder / LISTING
    ours = set(read_text(listing, "list of exhibits").splitlines()) if listing.exists() else set()
    # Some file systems ignore letter case.
    claimed = {name.casefold() for name in (*files, *(line.partition("  ")[2] for line in ours))}
    try:
        folder.mkdir(exist_ok=True)
        in_the_way = sorted(path for path in folder.iterdir() if path.name.casefold() in claimed)
        for path in in_the_way:
            if not path.is_file() or _line(path.name, path.read_bytes()) not in ours:
                raise InputError(
                    f"{path} is not as prespec wrote it, so the folder was left as it is. Move or rename that file, "
                    "or name another folder."
                )
        for path in in_the_way:
            path.unlink()
    except OSError as error:
        raise cannot_write(folder, error) from None
    write_text(listing, "".join(f"{_line(name, content)}\n" for name, content in files.items()))
    for name, content in files.items():
        with writing(folder / name) as draft:
            draft.write_bytes(content)
