"""Each method's own part of the report. A module here is imported only for a study that has its findings."""

from collections.abc import Callable, Iterator, Mapping
from importlib import import_module

from designer.strategies.adjusting import population_of
from reports.blocks import Section
from reports.effects import results_of
from studies.record.history import Version

_OF_STRATEGY = {
    "instrument": "instruments",
    "discontinuity": "discontinuities",
    "front_door": "front_door",
    "difference_in_differences": "differences",
}


def _written(modules: Mapping[str, object], function: str, version: Version) -> Iterator[Section]:
    """By the function of that name, in each module whose value is true."""
    for name in (name for name, wanted in modules.items() if wanted):
        write: Callable[[Version], Iterator[Section]] = getattr(import_module(f"{__name__}.{name}"), function)
        yield from write(version)


def _of_strategy(version: Version) -> dict[str, bool]:
    return {module: strategy == version.protocol.design.strategy for strategy, module in _OF_STRATEGY.items()}


def design_sections(version: Version) -> Iterator[Section]:
    """The strategy's assumptions, and what its blind diagnostics found."""
    modules = {**_of_strategy(version), "population": population_of(version.protocol.design)}
    return _written(modules, "design_sections", version)


def result_sections(version: Version) -> Iterator[Section]:
    """What the analyses found beside their estimates."""
    results = results_of(version).values()
    modules = {
        "modification": any(one.subgroups or one.modification or one.dose_response for one in results),
        "survival": any(one.curves for one in results),
        **(_of_strategy(version) if results else {}),
        "heterogeneity": any(one.heterogeneity for one in results),
    }
    return _written(modules, "result_sections", version)


def sensitivity_sections(version: Version) -> Iterator[Section]:
    """The negative controls, which may be open before the outcomes are, and the sensitivity analyses."""
    asked = any(one.sensitivity for one in results_of(version).values())
    return _written({"negative_controls": version.controls, "sensitivity": asked}, "sensitivity_sections", version)
