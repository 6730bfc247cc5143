"""The latent projection (Verma and Pearl 1990): the graph among the observed nodes alone."""

from collections.abc import Collection
from collections.abc import Set as AbstractSet

from designer.graph.dag import Dag, next_to, reach


class Projection:
    """Latent causes stay as links between nodes, since a bidirected edge for each pair would be quadratic."""

    def __init__(self, dag: Dag, kept: AbstractSet[str]) -> None:
        dag = dag.explicit
        self.order = [node for node in dag.causal_order() if node in kept]
        self.parents: dict[str, list[str]] = {}
        self.latent_causes: dict[str, list[str]] = {}
        self._affected: dict[str, list[str]] = {}
        for node in self.order:
            behind = reach([node], dag.parents, avoiding=kept)
            self.parents[node] = sorted(next_to(behind, dag.parents) & kept)
            self.latent_causes[node] = sorted(behind - {node})
            for cause in self.latent_causes[node]:
                self._affected.setdefault(cause, []).append(node)

    def ancestors(self, nodes: Collection[str], within: AbstractSet[str]) -> set[str]:
        return reach(nodes, self.parents, avoiding=self.parents.keys() - within)

    def district(self, nodes: Collection[str], within: AbstractSet[str]) -> set[str]:
        """All that a chain of shared latent causes ties to the nodes: their c-component."""
        found, frontier = set(nodes), set(nodes)
        while frontier := (next_to(next_to(frontier, self.latent_causes), self._affected) & within) - found:
            found |= frontier
        return found

    def districts(self, within: AbstractSet[str]) -> list[set[str]]:
        found, left = [], set(within)
        for node in self.order:
            if node in left:
                found.append(self.district([node], within))
                left -= found[-1]
        return found
