"""Caps on searches whose answers can be exponentially many."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from designer.graph.dag import Dag

Item = TypeVar("Item")

MOST_LISTED = 1000
# Work is counted in nodes and edges visited, not in seconds, so that every machine gives the same answer.
WORK_AN_ITEM = 1000
FEWEST_TRIES = 20


@dataclass(frozen=True)
class Listing(Generic[Item]):
    items: list[Item]
    complete: bool


@dataclass(frozen=True)
class Cap:
    most: int = MOST_LISTED
    work: int = MOST_LISTED * WORK_AN_ITEM

    @classmethod
    def of(cls, most: int) -> "Cap":
        return cls(most, max(most, MOST_LISTED) * WORK_AN_ITEM)

    def take(self, dag: Dag, search: Iterable[Item | None]) -> Listing[Item]:
        """A search yields once for each try, which costs a few passes over the graph: None if it found nothing."""
        tries = max(FEWEST_TRIES, self.work // (1 + len(dag.nodes) + len(dag.edges) + len(dag.bidirected)))
        items: list[Item] = []
        for tried, item in enumerate(search):
            if tried == tries or (item is not None and len(items) == self.most):
                return Listing(items, complete=False)
            if item is not None:
                items.append(item)
        return Listing(items, complete=True)


# For what is said in passing, in a study's report or a refusal.
BRIEF = Cap(work=100_000)
