"""What a graph implies that data can contradict."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from designer.graph.dag import Dag
from designer.graph.separators import Separators
from prespec_core.wording import join


class Independence(NamedTuple):
    one: str
    other: str
    given: list[str]

    def __str__(self) -> str:
        return f"{self.one} is independent of {self.other}" + (f" given {join(self.given)}" if self.given else "")


def independencies(dag: Dag, among: Sequence[str], given: Collection[str] = ()) -> Iterator[Independence | None]:
    """One for each pair that others `among` them can separate, in a sample restricted by the nodes `given`."""
    rank = {node: place for place, node in enumerate(dag.causal_order())}
    allowed = frozenset(among)
    for place, one in enumerate(among):
        adjacent = dag.adjacent(one)
        for other in among[place + 1 :]:
            if other not in adjacent:
                # Near the later one, the separator is made of its direct causes.
                earlier, later = sorted((one, other), key=rank.__getitem__)
                separator = Separators(dag, [later], [earlier], allowed, given).nearest()
                yield None if separator is None else Independence(one, other, separator)
