"""Writes a report's exhibits into a folder, in place of those that were written there before."""

from collections.abc import Mapping
from pathlib import Path

from prespec_core.errors import InputError
from studies.files import cannot_write, read_text, write_text, writing

LISTING = ".prespec-exhibits"


def write_exhibits(folder: Path, files: Mapping[str, bytes]) -> None:
    """Earlier exhibits go, so that no unmasked table outlives a mask. Nobody else's file is touched."""
    listing = folder / LISTING
    ours = set(read_text(listing, "list of exhibits").splitlines()) if listing.exists() else set()
    try:
        folder.mkdir(exist_ok=True)
        present = {path.name for path in folder.iterdir()}
        if taken := sorted(present.intersection(files) - ours):
            raise InputError(f"{folder / taken[0]} is not an exhibit that prespec wrote. Name another folder.")
        for name in present & ours:
            (folder / name).unlink()
    except OSError as error:
        raise cannot_write(folder, error) from None
    write_text(listing, "".join(f"{name}\n" for name in files))
    for name, content in files.items():
        with writing(folder / name) as draft:
            draft.write_bytes(content)
