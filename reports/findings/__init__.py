"""Each method's own part of the report. A module here turns one kind of finding into sections."""

from collections.abc import Iterator

from reports.blocks import Section
from reports.findings import front_door, population
from studies.record.history import Version


def design_sections(version: Version) -> Iterator[Section]:
    """The strategy's assumptions, and what its blind diagnostics found."""
    yield from front_door.design_sections(version)
    yield from population.design_sections(version)


def result_sections(version: Version) -> Iterator[Section]:
    """What the analyses found beside their estimates."""
    yield from front_door.result_sections(version)


def sensitivity_sections(version: Version) -> Iterator[Section]:
    """The negative controls, which may be open before the outcomes are, and the sensitivity analyses."""
    yield from ()
