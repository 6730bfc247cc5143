"""Sets that d-separate, found as cuts of the moral graph (van der Zander, Liskiewicz and Textor 2019)."""

from collections import deque
from collections.abc import Collection, Iterator
from collections.abc import Set as AbstractSet

from designer.graph.dag import Dag, next_to


class Separators:
    """The minimal sets of allowed nodes that, with the given ones, d-separate `near` from `far`."""

    def __init__(
        self, dag: Dag, near: Collection[str], far: Collection[str], allowed: AbstractSet[str], given: Collection[str]
    ) -> None:
        self.dag, self.near, self.far, self.given = dag.explicit, set(near), set(far), set(given)
        self.relevant = self.dag.ancestors([*near, *far, *given])
        self.allowed = (self.relevant & allowed) - self.near - self.far - self.given

    def _flood(self, starts: set[str], walls: AbstractSet[str]) -> tuple[set[str], set[str]]:
        """The nodes reached and the walls met. Going family by family spares building the moral graph's edges."""
        reached, families, frontier = set(starts), set[str](), starts
        while frontier:
            entered = ((frontier | next_to(frontier, self.dag.children)) & self.relevant) - families
            families |= entered
            met = (entered | next_to(entered, self.dag.parents)) - reached - self.given
            reached |= met
            frontier = met - walls
        return reached - walls, reached & walls

    def _closest_to(self, side: set[str]) -> frozenset[str] | None:
        inside, border = self._flood(side, self.allowed - side)
        return frozenset(self._flood(self.far, border)[1]) if inside.isdisjoint(self.far) else None

    def nearest(self) -> list[str] | None:
        """The one closest to `near`, in linear time. None if nothing separates them."""
        found = self._closest_to(self.near)
        return None if found is None else sorted(found)

    def search(self) -> Iterator[list[str] | None]:
        """All of them, lazily: each arises from another by moving one member to the near side (Kloks and Kratsch)."""
        first = self._closest_to(self.near)
        if first is None:
            return
        yield sorted(first)
        seen, waiting = {first}, deque([first])
        while waiting:
            separator = waiting.popleft()
            side = self._flood(self.near, separator)[0]
            for member in sorted(separator):
                found = self._closest_to(side | {member})
                if found is None or found in seen:
                    yield None
                else:
                    seen.add(found)
                    waiting.append(found)
                    yield sorted(found)
