"""Each method's own part of the report. A module here turns one kind of finding into sections."""

from collections.abc import Iterator

from reports.blocks import Section
from reports.findings.heterogeneity import heterogeneity_sections
from studies.record.history import Version


def design_sections(version: Version) -> Iterator[Section]:
    """The strategy's assumptions, and what its blind diagnostics found."""
    yield from ()


def result_sections(version: Version) -> Iterator[Section]:
    """What the analyses found beside their estimates."""
    yield from heterogeneity_sections(version)


def sensitivity_sections(version: Version) -> Iterator[Section]:
    """The negative controls, which may be open before the outcomes are, and the sensitivity analyses."""
    yield from ()
