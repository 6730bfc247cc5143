"""Whether a version was designed blind, and which of its results were prespecified.

`so_far` is a study's versions up to the one that is judged. What one version saw, all later ones have.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from analyzer.multiplicity import family
from studies.protocol.model import Protocol

if TYPE_CHECKING:
    from studies.record.history import Version

_NO_PART_OF_AN_ESTIMATE = {"analyses", "assumptions", "title", "manuscript"}


def _shown_by_controls(earlier: Version, later: Version) -> Iterator[str]:
    """A control's key opens all that is sealed with it."""
    old, new = earlier.protocol, later.protocol
    shown = {name for one in old.trial.outcomes if one.role for name in old.sealed_with(one)}
    marks = earlier.registration.marks(old.control_columns)
    for name in new.real_columns:
        if name in shown or later.registration.marks([name]) & marks:
            yield f"The outcome `{name}` had been opened as a negative control, or with one."
    for name in new.design.sealed_columns:
        if name in shown and not earlier.is_same_study_as(later):
            yield f"The mediator `{name}` had been opened with the negative controls."


def why_not_blind(so_far: Sequence[Version]) -> list[str]:
    version = so_far[-1]
    unlocks = [one.unlocked.event for one in so_far if one.unlocked]
    reasons = [reason for one in so_far for reason in one.registration.event.seal.not_blind]
    reasons += [reason for unlock in unlocks for reason in unlock.not_blind]
    if not reasons and (others := [other for one in so_far for other in one.opened_by_others]):
        reasons.append(f"The same outcomes had been opened by the study `{others[0]}`.")
    if any(one.unlocked and not one.is_same_study_as(version) for one in so_far[:-1]):
        reasons.append("The protocol was amended after the outcomes had been opened.")
    if any(one.rolled_back for one in so_far):
        reasons.append("The outcomes had been released for a design that this copy of the store does not hold.")
    reasons = reasons or [
        reason
        for index, earlier in enumerate(so_far)
        if earlier.controls_unlocked
        for later in so_far[index + 1 :]
        for reason in _shown_by_controls(earlier, later)
    ]
    times = [time for unlock in unlocks if unlock.token and (time := unlock.token.release.released_before)]
    if times and not reasons:
        reasons.append(
            f"The key file shows that these outcomes were released on {times[0][:10]}, for another design or plan."
        )
    return list(dict.fromkeys(reasons))


def _as_planned(protocol: Protocol, name: str) -> list[object]:
    """The analysis in its rank, and any others with which its p-value is adjusted."""
    members = family(protocol.trial.outcomes, protocol.analyses) if protocol.multiplicity else []
    bearing = members if name in members else [name]
    return [(index == 0, one.model_dump()) for index, one in enumerate(protocol.analyses) if one.name in bearing]


def is_prespecified(so_far: Sequence[Version], name: str) -> bool:
    """Once its outcome has been opened, only an analysis that the amendments left wholly as it was."""
    version, protocol = so_far[-1], so_far[-1].protocol
    outcome = next((one.outcome for one in protocol.analyses if one.name == name), None)
    as_control = [one for one in so_far[:-1] if one.controls_unlocked and outcome in one.protocol.control_columns]
    if not as_control and not why_not_blind(so_far):
        return True
    first = next((one for one in so_far if one.unlocked), version)
    planned = min([first, *as_control], key=lambda one: one.number)
    return (
        not why_not_blind(so_far[: first.number])
        and planned.registration is version.registration
        and set(protocol.sections_changed_from(planned.protocol)) <= _NO_PART_OF_AN_ESTIMATE
        and _as_planned(planned.protocol, name) == _as_planned(protocol, name)
    )
