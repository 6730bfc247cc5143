"""All that a graph says about one effect, each part worked out when it is first asked for."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from designer.graph.criterion import Criterion
from designer.graph.formulas import Equation, FormulaTooLongError, adjustment_formula, front_door_formula
from designer.graph.front_door import FrontDoors
from designer.graph.id_algorithm import IdAlgorithm
from designer.graph.instruments import Instrument, find_instruments
from designer.graph.listing import Cap, Listing
from designer.graph.roles import Role, find_roles
from designer.graph.selection import recover_joint, selects_on_outcome


@dataclass(frozen=True)
class Findings:
    effect: Criterion
    cap: Cap

    @cached_property
    def valid_set(self) -> list[str] | None:
        return self.effect.minimal_sets.nearest()

    @cached_property
    def minimal_sets(self) -> Listing[list[str]]:
        return self.cap.take(self.effect.dag, self.effect.minimal_sets.search())

    @property
    def _is_simple(self) -> bool:
        """Front doors and instruments are defined for one treatment and one outcome, in unselected data."""
        effect = self.effect
        after_treatment = effect.given & effect.dag.descendants(effect.treatments)
        return len(effect.treatments + effect.outcomes) == 2 and not effect.selected and not after_treatment

    @cached_property
    def front_door_sets(self) -> Listing[list[str]] | None:
        return self.cap.take(self.effect.dag, FrontDoors(self.effect).search()) if self._is_simple else None

    @cached_property
    def instruments(self) -> Listing[Instrument] | None:
        return find_instruments(self.effect, self.cap) if self._is_simple else None

    @cached_property
    def roles(self) -> dict[str, Role]:
        return find_roles(self.effect, self.instruments.items if self.instruments else (), self.valid_set)

    @cached_property
    def algorithm(self) -> IdAlgorithm:
        return IdAlgorithm(self.effect.dag, self.effect.treatments, self.effect.outcomes)

    @cached_property
    def recovered_joint(self) -> Equation | None:
        return recover_joint(self.effect) if self.effect.selected else None

    @cached_property
    def do_calculus_applies(self) -> bool:
        return not self.algorithm.hedge and (not self.effect.selected or self.recovered_joint is not None)

    @cached_property
    def identifiable(self) -> bool | None:
        """None where selection leaves it open: no complete algorithm is run for that."""
        if self.valid_set is not None or self.do_calculus_applies:
            return True
        return False if self.algorithm.hedge or selects_on_outcome(self.effect) else None

    @cached_property
    def formulas(self) -> dict[str, Equation]:
        """By method, the plainest first."""
        effect, found = self.effect, {}
        if self.valid_set is not None:
            found["adjustment"] = adjustment_formula(
                effect.treatments, effect.outcomes, self.valid_set, effect.selected
            )
        if self.front_door_sets and self.front_door_sets.items:
            door = min(self.front_door_sets.items, key=len)
            found["front_door"] = front_door_formula(effect.treatments[0], effect.outcomes[0], door)
        if self.do_calculus_applies:
            with suppress(FormulaTooLongError, RecursionError):
                found["id"] = self.algorithm.formula()
        return found
