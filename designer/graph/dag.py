"""A causal graph: directed edges, and bidirected ones that stand for unmeasured common causes."""

import graphlib
from collections.abc import Container, Iterable, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

Edge = tuple[str, str]
Neighbours = Mapping[str, list[str]]


def next_to(nodes: Iterable[str], neighbours: Neighbours) -> set[str]:
    return set(chain.from_iterable(map(neighbours.__getitem__, nodes)))


def reach(starts: Iterable[str], neighbours: Neighbours, avoiding: AbstractSet[str] = frozenset()) -> set[str]:
    """The starts and all that they lead to, without entering the nodes to avoid."""
    found = set(starts)
    frontier = found
    while frontier := next_to(frontier, neighbours) - found - avoiding:
        found |= frontier
    return found


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "*"
    return name


@dataclass(frozen=True)
class Dag:
    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]
    bidirected: tuple[Edge, ...] = ()
    marks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # dagitty's mark -> its nodes
    positions: Mapping[str, str] = field(default_factory=dict)  # as dagitty wrote them, to be handed back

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

    def with_marks(self, **marks: Iterable[str]) -> "Dag":
        return replace(self, marks={**self.marks, **{mark: tuple(nodes) for mark, nodes in marks.items()}})

    @cached_property
    def observed(self) -> frozenset[str]:
        """A selection node is not among them: the data hold only one of its values."""
        return frozenset(self.nodes).difference(self.marked("latent"), self.marked("selected"))

    @cached_property
    def explicit(self) -> "Dag":
        """The same graph with a latent node in place of each bidirected edge."""
        if not self.bidirected:
            return self
        causes = {unused_name(f"U{number}", self.parents): pair for number, pair in enumerate(self.bidirected, 1)}
        directed = replace(self, bidirected=()).with_edges((cause, node) for cause in causes for node in causes[cause])
        return directed.with_marks(latent=[*self.marked("latent"), *causes])

    def adjacent(self, node: str) -> set[str]:
        return {*self.parents[node], *self.children[node], *self.spouses[node]}

    def ancestors(self, nodes: Iterable[str]) -> set[str]:
        """The nodes themselves included."""
        return reach(nodes, self.parents)

    def descendants(self, nodes: Iterable[str]) -> set[str]:
        """The nodes themselves included."""
        return reach(nodes, self.children)

    def with_edges(self, edges: Iterable[Edge]) -> "Dag":
        joined = tuple(dict.fromkeys([*self.edges, *edges]))
        nodes = tuple(dict.fromkeys([*self.nodes, *(node for edge in joined for node in edge)]))
        return replace(self, nodes=nodes, edges=joined)

    def without_edges(self, edges: Iterable[Edge]) -> "Dag":
        removed = set(edges)
        return replace(self, edges=tuple(edge for edge in self.edges if edge not in removed))

    def without_edges_out_of(self, nodes: Iterable[str]) -> "Dag":
        return self.without_edges((node, child) for node in nodes for child in self.children[node])

    def without_edges_into(self, nodes: Iterable[str]) -> "Dag":
        """The graph after an intervention on the nodes, which cuts their unmeasured causes too."""
        heads = set(nodes)
        return replace(
            self,
            edges=tuple(edge for edge in self.edges if edge[1] not in heads),
            bidirected=tuple(pair for pair in self.bidirected if heads.isdisjoint(pair)),
        )

    def causal_order(self) -> list[str]:
        """Causes before their effects. Raises graphlib.CycleError."""
        return list(graphlib.TopologicalSorter(self.parents).static_order())
