"""Does the designs and the analyses again from the store alone, and compares them with the record."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from designer.build import build_design
from designer.search import search_designs
from prespec_core.errors import InputError, Refusal, VerificationError
from prespec_core.wording import join
from studies.intake.units import Units
from studies.protocol.model import Protocol
from studies.protocol.roles import Roles
from studies.record.events import Designed
from studies.record.history import Version
from studies.record.ledger import software_versions
from studies.steps.designing import graph_evidence
from studies.study import Study

RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-9
# A later version may word these otherwise without changing a number.
_PROSE = {
    "population",
    "finding",
    "remedy",
    "reason",
    "error",
    "redundant_columns",
    "notes",
    "reading",
    "without_counterpart",
}


def _differences(recorded: Any, redone: Any, where: str) -> Iterator[str]:
    if isinstance(recorded, dict) and isinstance(redone, dict):
        for key in recorded:
            if key not in _PROSE or isinstance(recorded[key], dict):
                yield from _differences(recorded[key], redone.get(key), f"{where}.{key}")
    elif isinstance(recorded, list | tuple) and isinstance(redone, list | tuple) and len(recorded) == len(redone):
        for index, pair in enumerate(zip(recorded, redone, strict=True)):
            yield from _differences(*pair, f"{where}[{index}]")
    elif recorded != redone and not (
        isinstance(recorded, float)
        and isinstance(redone, float)
        and math.isclose(recorded, redone, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
    ):
        yield f"{where} is {recorded} on record and {redone} when redone"


def _side_differences(designed: Designed, units: Units, protocol: Protocol) -> Iterator[str]:
    """The graph's tests, and the candidates that a search passed over."""
    if designed.graph_evidence:
        redone = graph_evidence(units, protocol)
        yield from _differences(
            designed.graph_evidence.model_dump(), redone and redone.model_dump(), "the graph's tests"
        )
    if designed.tried:
        plan = protocol.design.model_copy(update={"search": tuple(one.recipe for one in designed.tried)})
        again = search_designs(units.completed, replace(protocol.brief, plan=plan), lambda _: True)
        figures = {"failed_gates", "max_smd", "population_dropped", "ess"}
        for one, other in zip(designed.tried, again, strict=True):
            yield from _differences(one.model_dump(include=figures), other.model_dump(), f"the candidate {one.name}")


def _version_differences(study: Study, version: Version) -> Iterator[str]:
    assert version.designed
    protocol, units = version.protocol, study.units(version)
    adjustment_set = protocol.design.identify(Roles(protocol).question).adjustment_set
    yield from _differences(version.recorded.event.identification.adjustment_set, adjustment_set, "the adjustment set")
    stored = study.design(version)
    design, summary = build_design(units.completed, version.brief)
    for part in ("fate", "propensity", "weight", "set"):
        one, other = getattr(stored, part), getattr(design, part)
        tolerance = RELATIVE_TOLERANCE if one.dtype.kind == "f" else 0
        if one.shape != other.shape or not np.allclose(one, other, tolerance, ABSOLUTE_TOLERANCE, equal_nan=True):
            yield f"the units' {part} differs"
    yield from _differences(
        version.designed.event.summary.model_dump(exclude_unset=True), summary.model_dump(), "design"
    )
    yield from _side_differences(version.designed.event, units, protocol)
    if version.analyzed:
        recorded, redone = version.analyzed.event.results, study.estimate(version)
        yield from _differences(list(recorded), list(redone), "the list of analyses")
        for name in recorded.keys() & redone.keys():
            fields = recorded[name].model_dump(exclude={"prespecified"}, exclude_unset=True)
            yield from _differences(fields, redone[name].model_dump(), f"results.{name}")


def changed_software(study: Study) -> list[str]:
    recorded = {pair for one in study.history.log for pair in one.entry.versions.items()}
    running = software_versions()
    return [
        f"{name} was {old}, and is {running.get(name)}" for name, old in sorted(recorded) if running.get(name) != old
    ]


def recompute(study: Study) -> int:
    """Returns how many versions were redone."""
    designed = [version for version in study.history.versions if version.designed]
    for version in designed:
        try:
            differences = list(_version_differences(study, version))
        except (Refusal, InputError) as error:
            differences = [f"it cannot be redone ({error})"]
        if differences:
            software = changed_software(study)
            hint = (
                f" The software differs too: {join(software)}. Try again with the recorded versions."
                if software
                else ""
            )
            raise VerificationError(f"Version {version.number} does not recompute: {join(differences, most=5)}.{hint}")
    return len(designed)
