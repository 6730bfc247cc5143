"""The shipped examples: a folder each, with a protocol of the same name, its data and their credit."""

import itertools
from importlib import resources
from pathlib import Path

from prespec_core.errors import InputError
from prespec_core.wording import names
from studies.files import cannot_write
from studies.protocol.document import read_document

_DATA_FROM = {"matching": "nhefs"}


def example_names() -> list[str]:
    folders = resources.files(__name__).iterdir()
    return sorted(folder.name for folder in folders if (folder / f"{folder.name}.yaml").is_file())


def example_titles() -> dict[str, str]:
    protocols = {name: resources.files(__name__) / name / f"{name}.yaml" for name in example_names()}
    return {
        name: read_document(protocol.read_text(encoding="utf-8"), name).content.get("title", "").strip()
        for name, protocol in protocols.items()
    }


def copy_example(name: str) -> Path:
    """Copies it into a new folder here, and returns its protocol."""
    if name not in example_names():
        raise InputError(f"There is no example `{name}`. Choose {names(example_names(), 'or')}.")
    numbered = (Path(f"prespec-demo-{name}-{number}") for number in itertools.count(2))
    folder = next(one for one in itertools.chain([Path(f"prespec-demo-{name}")], numbered) if not one.exists())
    try:
        folder.mkdir()
        for file in (resources.files(__name__) / _DATA_FROM.get(name, name)).iterdir():
            if not file.name.endswith(".yaml"):
                (folder / file.name).write_bytes(file.read_bytes())
        (folder / f"{name}.yaml").write_bytes((resources.files(__name__) / name / f"{name}.yaml").read_bytes())
    except OSError as error:
        raise cannot_write(folder, error) from None
    return folder / f"{name}.yaml"
