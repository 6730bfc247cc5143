"""Each method's own part of the report. A module here turns one kind of finding into sections."""

from collections.abc import Iterator

from reports.blocks import Section
from reports.findings import front_door, population
from reports.findings.differences import event_study_sections, panel_sections
from reports.findings.discontinuities import discontinuity_design, discontinuity_results
from reports.findings.heterogeneity import heterogeneity_sections
from reports.findings.instruments import instrument_design, instrument_results
from reports.findings.modification import modification_sections
from reports.findings.negative_controls import control_sections
from reports.findings.sensitivity import hidden_bias_sections
from reports.findings.survival import survival_sections
from studies.record.history import Version


def design_sections(version: Version) -> Iterator[Section]:
    """The strategy's assumptions, and what its blind diagnostics found."""
    yield from instrument_design(version)
    yield from discontinuity_design(version)
    yield from front_door.design_sections(version)
    yield from population.design_sections(version)
    yield from panel_sections(version)


def result_sections(version: Version) -> Iterator[Section]:
    """What the analyses found beside their estimates."""
    yield from modification_sections(version)
    yield from survival_sections(version)
    yield from instrument_results(version)
    yield from discontinuity_results(version)
    yield from front_door.result_sections(version)
    yield from event_study_sections(version)
    yield from heterogeneity_sections(version)


def sensitivity_sections(version: Version) -> Iterator[Section]:
    """The negative controls, which may be open before the outcomes are, and the sensitivity analyses."""
    yield from control_sections(version)
    yield from hidden_bias_sections(version)
