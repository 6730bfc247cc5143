"""The generalised adjustment criterion (Shpitser, VanderWeele and Robins 2010), with selection.

A valid set must also d-separate each selection node from the outcomes, given the treatments: the selection-backdoor
adjustment of Bareinboim, Tian and Pearl (2014). The two demands together say that, in the back-door graph, the set
d-separates the outcomes from the treatments and the selection nodes at once.
"""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from designer.graph.dag import Dag, reach
from designer.graph.separation import Path, Step, open_path
from designer.graph.separators import Separators


@dataclass(frozen=True)
class Criterion:
    dag: Dag
    treatments: tuple[str, ...]
    outcomes: tuple[str, ...]
    selected: tuple[str, ...] = ()  # selection that an outside sample is to undo
    given: frozenset[str] = frozenset()  # restrictions that define the population, and so stay conditioned on

    @cached_property
    def causal_nodes(self) -> set[str]:
        """The nodes after a treatment on its directed paths to an outcome."""
        treatments = set(self.treatments)
        return self.dag.descendants(treatments) & reach(self.outcomes, self.dag.parents, avoiding=treatments)

    @cached_property
    def forbidden(self) -> set[str]:
        after = reach(self.causal_nodes, self.dag.children, avoiding=set(self.treatments))
        return after | {*self.treatments, *self.outcomes}

    @cached_property
    def backdoor_graph(self) -> Dag:
        """The graph without the first edge of each causal path."""
        return self.dag.without_edges((one, node) for one in self.treatments for node in self.causal_nodes)

    def open_path(self, adjusted: Collection[str], without: Collection[Step] = ()) -> Path | None:
        """A non-causal path, or else one from a selection node, that adjusting leaves open."""
        graph, given = self.backdoor_graph, {*adjusted, *self.given}
        path = open_path(graph, self.treatments, self.outcomes, given, without)
        if path or not self.selected:
            return path
        return open_path(graph, self.selected, self.outcomes, {*given, *self.treatments}, without)

    def open_paths(self, adjusted: Collection[str]) -> Iterator[Path | None]:
        """All of them, shortest first or nearly so: each new one must go round an edge of one already found."""
        waiting, tried, found = deque([frozenset[Step]()]), set[frozenset[Step]](), set[Path]()
        while waiting:
            without = waiting.popleft()
            path = self.open_path(adjusted, without)
            yield None if path in found else path
            if path:
                found.add(path)
                detours = [one for step in path.steps if (one := without | {step}) not in tried]
                tried.update(detours)
                waiting += detours

    def is_valid(self, adjusted: Collection[str]) -> bool:
        usable = self.dag.observed.issuperset(adjusted) and self.forbidden.isdisjoint(adjusted)
        return usable and not self.open_path(adjusted)

    def canonical_set(self, candidates: Collection[str]) -> set[str]:
        """Valid whenever any subset of the candidates is (van der Zander, Liskiewicz and Textor 2014)."""
        relevant = self.dag.ancestors([*self.treatments, *self.outcomes, *self.selected, *self.given])
        return (relevant & set(candidates)) - self.forbidden

    @cached_property
    def minimal_sets(self) -> Separators:
        """The nearest is the one closest to the outcomes, which tends to give the smallest variance."""
        sources, allowed = [*self.treatments, *self.selected], self.dag.observed - self.forbidden
        return Separators(self.backdoor_graph, self.outcomes, sources, allowed, self.given)

    def optimal_set(self) -> list[str] | None:
        """The valid set of least asymptotic variance (Henckel, Perkovic and Maathuis 2022).

        None where it would hold a latent variable, since the graph alone may then not decide which set is best.
        """
        parents = self.dag.explicit.parents
        causes = {parent for node in self.causal_nodes for parent in parents[node]} - self.forbidden
        return sorted(causes) if self.is_valid(causes) else None
