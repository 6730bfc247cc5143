"""The adjustment criterion (Shpitser, VanderWeele and Robins 2010), for one treatment and one outcome."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from designer.graph.dag import Dag
from designer.graph.separation import Path, open_path


@dataclass(frozen=True)
class Criterion:
    dag: Dag
    treatment: str
    outcome: str

    @cached_property
    def causal_nodes(self) -> set[str]:
        """The nodes after the treatment on its directed paths to the outcome."""
        return (self.dag.descendants([self.treatment]) & self.dag.ancestors([self.outcome])) - {self.treatment}

    @cached_property
    def forbidden(self) -> set[str]:
        return self.dag.descendants(self.causal_nodes) | {self.treatment, self.outcome}

    @cached_property
    def backdoor_graph(self) -> Dag:
        """The graph without the first edge of each causal path."""
        return self.dag.without_edges((self.treatment, node) for node in self.causal_nodes)

    def open_path(self, given: Collection[str]) -> Path | None:
        """A non-causal path that adjusting for `given` leaves open."""
        return open_path(self.backdoor_graph, self.treatment, [self.outcome], set(given))

    def canonical_set(self, candidates: Collection[str], given: Collection[str] = ()) -> set[str]:
        """Valid whenever any subset of the candidates is (van der Zander, Liskiewicz and Textor 2014)."""
        relevant = self.dag.ancestors([self.treatment, self.outcome, *given])
        return (relevant & set(candidates)) - self.forbidden
