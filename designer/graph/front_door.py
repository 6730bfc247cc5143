"""Front-door sets (Pearl 1995), for one treatment and one outcome."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence

from designer.graph.criterion import Criterion
from designer.graph.dag import Dag, reach
from designer.graph.separation import connected

Nodes = frozenset[str]


def assumed_front_door(
    treatment: str, mediators: Sequence[str], outcomes: Sequence[str], covariates: Sequence[str]
) -> Dag:
    """The covariates cause everything, and only the treatment and the outcomes share an unmeasured cause."""
    edges = [(covariate, node) for covariate in covariates for node in (treatment, *mediators, *outcomes)]
    edges += [(treatment, mediator) for mediator in mediators]
    edges += [(mediator, outcome) for mediator in mediators for outcome in outcomes]
    return Dag((), (), tuple((treatment, outcome) for outcome in outcomes)).with_edges(edges)


class FrontDoors:
    def __init__(self, effect: Criterion) -> None:
        self.dag, self.given = effect.dag, effect.given
        (self.treatment,), (self.outcome,) = effect.treatments, effect.outcomes
        confounded = connected(self.dag, [self.treatment], self.given, childless={self.treatment})
        self.candidates = (self.dag.observed & self.dag.ancestors([self.outcome])) - confounded - {self.outcome}

    def _largest_within(self, nodes: Nodes) -> Nodes | None:
        """A node with an open back door to the outcome has it in every subset too (Jeong, Tian and Bareinboim 2022)."""
        while self.outcome not in reach([self.treatment], self.dag.children, avoiding=nodes):
            exposed = nodes & connected(self.dag, [self.outcome], self.given | {self.treatment}, childless=nodes)
            if not exposed:
                return nodes
            nodes -= exposed
        return None

    def _shrunk(self, nodes: Nodes) -> Generator[None, None, Nodes]:
        """Drops members in ever smaller batches, down to a minimal set."""
        batch = len(nodes)
        while batch := batch // 2 if batch > 1 else 0:
            members = sorted(nodes)
            for start in range(0, len(members), batch):
                smaller = self._largest_within(nodes.difference(members[start : start + batch]))
                nodes = nodes if smaller is None else smaller
                yield None
        return nodes

    def search(self) -> Iterator[list[str] | None]:
        """The minimal sets, lazily. Every other one lacks some member of one already found."""
        if self.outcome not in self.dag.descendants([self.treatment]):
            yield []
            return
        found: list[Nodes] = []
        waiting, tried = deque([Nodes()]), set[Nodes]()
        while waiting:
            banned = waiting.popleft()
            door = next((one for one in found if one.isdisjoint(banned)), None)
            if door is None and (largest := self._largest_within(self.candidates - banned)):
                door = yield from self._shrunk(largest)
                found.append(door)
                yield sorted(door)
            else:
                yield None
            wider = [one for member in sorted(door or ()) if (one := banned | {member}) not in tried]
            tried.update(wider)
            waiting += wider
