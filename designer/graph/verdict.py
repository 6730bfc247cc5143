"""Why a set is valid or not."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from designer.graph.criterion import Criterion
from designer.graph.listing import Cap, Listing
from designer.graph.separation import Path
from prespec_core.wording import join

OPEN_PATHS = Cap(most=20, work=100_000)
MEMBERS_EXPLAINED = Cap(most=40, work=100_000)


@dataclass(frozen=True)
class Verdict:
    faults: list[str]  # empty for a valid set
    open_paths: Listing[Path]


def _member_fault(effect: Criterion, node: str) -> str | None:
    if node not in effect.dag.observed:
        return f"{node} is not measured, so it cannot be adjusted for."
    if node in effect.treatments + effect.outcomes:
        return f"{node} is an end of the effect itself."
    if node in effect.causal_nodes:
        return f"{node} is a mediator: adjusting for it removes part of the effect."
    if node in effect.forbidden:
        return f"{node} follows from a mediator or an outcome: adjusting for it distorts the effect."
    return None


def _path_fault(effect: Criterion, path: Path, adjusted: set[str]) -> str:
    if path.nodes[0] in effect.selected:
        return f"It leaves the outcome dependent on selection, through {path}."
    if not path.colliders:
        return f"It leaves open the path {path}."
    openers = sorted(effect.backdoor_graph.descendants(path.colliders) & adjusted)
    return f"It opens the path {path}, by conditioning on {join(openers)}, at or below a collider."


def judge(effect: Criterion, members: Collection[str]) -> Verdict:
    adjusted = set(members).difference(effect.treatments, effect.outcomes, effect.selected)
    paths = OPEN_PATHS.take(effect.dag, effect.open_paths(adjusted))
    faults = [fault for node in members if (fault := _member_fault(effect, node))]
    return Verdict(faults + [_path_fault(effect, path, adjusted) for path in paths.items[:3]], paths)


def paths_closed(effect: Criterion, valid: list[str]) -> Listing[tuple[str, Path]]:
    """For each member that a valid set cannot spare, a path that would be open without it."""

    def search() -> Iterator[tuple[str, Path] | None]:
        for member in valid:
            path = effect.open_path(set(valid) - {member})
            yield (member, path) if path else None

    return MEMBERS_EXPLAINED.take(effect.dag, search())
