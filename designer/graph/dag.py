"""A causal graph: directed edges, and bidirected ones that stand for unmeasured common causes."""

import graphlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

Edge = tuple[str, str]
Neighbours = Mapping[str, list[str]]


def _reach(starts: Iterable[str], neighbours: Neighbours) -> set[str]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        for node in neighbours[waiting.pop()]:
            if node not in found:
                found.add(node)
                waiting.append(node)
    return found


@dataclass(frozen=True)
class Dag:
    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]
    bidirected: tuple[Edge, ...] = ()
    marks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # dagitty's mark -> its nodes

    def _neighbours(self, pairs: Iterable[Edge]) -> Neighbours:
        neighbours: dict[str, list[str]] = {node: [] for node in self.nodes}
        for node, neighbour in pairs:
            neighbours[node].append(neighbour)
        return neighbours

    @cached_property
    def children(self) -> Neighbours:
        return self._neighbours(self.edges)

    @cached_property
    def parents(self) -> Neighbours:
        return self._neighbours((head, tail) for tail, head in self.edges)

    @cached_property
    def spouses(self) -> Neighbours:
        return self._neighbours([*self.bidirected, *((other, one) for one, other in self.bidirected)])

    def marked(self, mark: str) -> tuple[str, ...]:
        return self.marks.get(mark, ())

    def ancestors(self, nodes: Iterable[str]) -> set[str]:
        """The nodes themselves included."""
        return _reach(nodes, self.parents)

    def descendants(self, nodes: Iterable[str]) -> set[str]:
        """The nodes themselves included."""
        return _reach(nodes, self.children)

    def with_edges(self, edges: Iterable[Edge]) -> "Dag":
        joined = tuple(dict.fromkeys([*self.edges, *edges]))
        nodes = tuple(dict.fromkeys([*self.nodes, *(node for edge in joined for node in edge)]))
        return replace(self, nodes=nodes, edges=joined)

    def without_edges(self, edges: Iterable[Edge]) -> "Dag":
        removed = set(edges)
        return replace(self, edges=tuple(edge for edge in self.edges if edge not in removed))

    def causal_order(self) -> list[str]:
        """Causes before their effects. Raises graphlib.CycleError."""
        return list(graphlib.TopologicalSorter(self.parents).static_order())
