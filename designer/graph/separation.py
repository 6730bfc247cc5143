"""d-separation, with the open path as the evidence against it."""

from collections import deque
from collections.abc import Collection
from collections.abc import Set as AbstractSet
from dataclasses import dataclass

from designer.graph.dag import Dag, next_to

Step = tuple[str, str, str]  # a node, `->` or `<->`, and a node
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

    @property
    def steps(self) -> list[Step]:
        """Its edges, each written one way whichever way the path runs."""
        walked = zip(self.nodes, self.arrows, self.nodes[1:], strict=False)
        return [step(*one) for one in walked]


def step(one: str, arrow: str, other: str) -> Step:
    if arrow == "<->":
        return min(one, other), arrow, max(one, other)
    return (one, "->", other) if arrow == "->" else (other, "->", one)


def connected(
    dag: Dag, starts: Collection[str], given: AbstractSet[str], childless: AbstractSet[str] = frozenset()
) -> set[str]:
    """All nodes that are d-connected to the starts, as if the `childless` had no edges out.

    A walk that turns back at a given node stands in for the rule about a collider's descendants.
    """
    by_tail, by_head = set(starts), set[str]()
    new_by_tail, new_by_head = set(starts), set[str]()
    while new_by_tail or new_by_head:
        going_up = (new_by_tail - given) | (new_by_head & given)
        going_down = (new_by_tail | new_by_head) - given - childless
        new_by_tail = next_to(going_up, dag.parents) - childless - by_tail
        new_by_head = (next_to(going_down, dag.children) | next_to(going_up, dag.spouses)) - by_head
        by_tail |= new_by_tail
        by_head |= new_by_head
    return (by_tail | by_head) - given


def open_path(
    dag: Dag, starts: Collection[str], ends: Collection[str], given: Collection[str], without: Collection[Step] = ()
) -> Path | None:
    """A shortest path that is open given those nodes, and takes none of the steps `without`. Linear in the graph."""
    given, ends, origins = set(given), set(ends), set(starts)
    opens_colliders = dag.ancestors(given)
    came_from: dict[_Arrival, tuple[_Arrival, str] | None] = {(start, False): None for start in sorted(starts)}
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
                if neighbour in origins or there in came_from:
                    continue
                if not without or step(node, arrow, neighbour) not in without:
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
