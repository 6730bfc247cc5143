"""d-separation, with the open path as the evidence against it."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

from designer.graph.dag import Dag

_Arrival = tuple[str, bool]  # a node, and whether the path came in through an arrowhead


@dataclass(frozen=True)
class Path:
    nodes: tuple[str, ...]
    arrows: tuple[str, ...]

    def __str__(self) -> str:
        steps = (f" {arrow} {node}" for arrow, node in zip(self.arrows, self.nodes[1:], strict=True))
        return self.nodes[0] + "".join(steps)

    @property
    def colliders(self) -> list[str]:
        around = zip(self.arrows, self.nodes[1:], self.arrows[1:], strict=False)
        return [node for before, node, after in around if before.endswith(">") and after.startswith("<")]


def open_path(dag: Dag, start: str, ends: Collection[str], given: Collection[str]) -> Path | None:
    """A shortest path that is open given those nodes, found in time linear in the graph."""
    opens_colliders = dag.ancestors(given)
    came_from: dict[_Arrival, tuple[_Arrival, str] | None] = {(start, False): None}
    waiting = deque(came_from)
    while waiting:
        node, through_head = here = waiting.popleft()
        if node in ends:
            return _traced(here, came_from)
        passes = node not in given
        may_go_up = node in opens_colliders if through_head else passes
        for arrow, allowed, neighbours in (
            ("->", passes, dag.children),
            ("<-", may_go_up, dag.parents),
            ("<->", may_go_up, dag.spouses),
        ):
            for neighbour in neighbours[node] if allowed else ():
                there = (neighbour, arrow != "<-")
                if neighbour != start and there not in came_from:
                    came_from[there] = (here, arrow)
                    waiting.append(there)
    return None


def _traced(end: _Arrival, came_from: dict[_Arrival, tuple[_Arrival, str] | None]) -> Path:
    nodes, arrows = [end[0]], []
    while step := came_from[end]:
        end, arrow = step
        nodes.append(end[0])
        arrows.append(arrow)
    return Path(tuple(reversed(nodes)), tuple(reversed(arrows)))
