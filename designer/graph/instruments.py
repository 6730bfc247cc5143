"""Instruments, conditional ones too: the ancestral instruments of van der Zander, Textor and Liskiewicz (2015)."""

from collections.abc import Iterator
from typing import NamedTuple

from designer.graph.criterion import Criterion
from designer.graph.listing import Cap, Listing
from designer.graph.separation import connected
from designer.graph.separators import Separators
from prespec_core.wording import names


class Instrument(NamedTuple):
    name: str
    given: list[str]

    def __str__(self) -> str:
        return f"`{self.name}`" + (f" (given {names(self.given)})" if self.given else "")


def find_instruments(effect: Criterion, cap: Cap) -> Listing[Instrument]:
    """For one treatment and one outcome. Those that need no conditioning come first, and are never capped.

    Conditions are drawn from the ancestors of the candidate and the outcome. Trying every other set is NP-hard.
    """
    (treatment,), (outcome,) = effect.treatments, effect.outcomes
    cut = effect.dag.without_edges_out_of([treatment])
    allowed = effect.dag.observed - effect.dag.descendants([treatment]) - {outcome} - effect.given
    with_treatment, with_outcome = (connected(cut, [node], effect.given) for node in (treatment, outcome))

    def conditional() -> Iterator[Instrument | None]:
        for name in sorted((allowed & with_outcome) - cut.adjacent(outcome)):
            # The separator nearest the outcome blocks the least of what leads from the candidate to the treatment.
            given = Separators(cut, [outcome], [name], allowed, effect.given).nearest()
            relevant = given is not None and treatment in connected(cut, [name], effect.given.union(given))
            yield Instrument(name, given or []) if relevant else None

    plain = [Instrument(name, []) for name in sorted((allowed & with_treatment) - with_outcome)]
    others = cap.take(cut, conditional())
    return Listing(plain + others.items, others.complete)
