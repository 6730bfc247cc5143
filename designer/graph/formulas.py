"""Formulas over probabilities. A sum's variable hides any outer variable of the same name."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

MOST_SYMBOLS = 3000


class FormulaTooLongError(Exception):
    """Nested quotients can double a formula's length at each step."""


@dataclass(frozen=True)
class Probability:
    of: tuple[str, ...]
    given: tuple[str, ...] = ()
    selected: tuple[str, ...] = ()
    do: tuple[str, ...] = ()

    @property
    def free(self) -> frozenset[str]:
        return frozenset((*self.of, *self.given, *self.do))

    @property
    def size(self) -> int:
        return len(self.free)


@dataclass(frozen=True)
class Sum:
    over: tuple[str, ...]
    body: "Product"

    @cached_property
    def free(self) -> frozenset[str]:
        return free_in(self.body).difference(self.over)

    @cached_property
    def size(self) -> int:
        return len(self.over) + size_of(self.body)


@dataclass(frozen=True)
class Quotient:
    top: "Product"
    bottom: "Product"

    @cached_property
    def free(self) -> frozenset[str]:
        return free_in(self.top + self.bottom)

    @cached_property
    def size(self) -> int:
        return size_of(self.top + self.bottom)


Factor = Probability | Sum | Quotient
Product = tuple[Factor, ...]  # empty for 1


@dataclass(frozen=True)
class Equation:
    left: Probability
    right: Product

    @property
    def arbitrary(self) -> list[str]:
        """Variables on the right alone. Any value of them gives the same result."""
        return sorted(free_in(self.right) - self.left.free)


def free_in(product: Product) -> frozenset[str]:
    return frozenset[str]().union(*(factor.free for factor in product))


def size_of(product: Product) -> int:
    return sum(factor.size for factor in product)


def within_limit(product: Product) -> Product:
    if size_of(product) > MOST_SYMBOLS:
        raise FormulaTooLongError
    return product


def summed(over: Iterable[str], product: Product) -> Product:
    """The sum, without the probabilities that add up to 1, and with constant factors in front."""
    remaining, factors = set(over), list(within_limit(product))
    for factor in reversed(product):  # effects stand after their causes, so one pass backwards finds all
        if isinstance(factor, Probability) and remaining.issuperset(factor.of):
            others = [other for other in factors if other is not factor]
            if all(other.free.isdisjoint(factor.of) for other in others):
                remaining, factors = remaining.difference(factor.of), others
    if not remaining:
        return tuple(factors)
    inside = tuple(factor for factor in factors if factor.free & remaining)
    return (*(factor for factor in factors if not factor.free & remaining), Sum(tuple(sorted(remaining)), inside))


def divided(top: Product, bottom: Product) -> Product:
    above, below = list(within_limit(top)), []
    for factor in bottom:
        if factor in above:
            above.remove(factor)
        else:
            below.append(factor)
    return (Quotient(tuple(above), tuple(below)),) if below else tuple(above)


def adjustment_formula(
    treatments: tuple[str, ...], outcomes: tuple[str, ...], adjusted: Collection[str], selected: tuple[str, ...] = ()
) -> Equation:
    names = tuple(adjusted)
    within = Probability(outcomes, treatments + names, selected)
    return Equation(
        Probability(outcomes, do=treatments), (Sum(names, (within, Probability(names))) if names else within,)
    )


def front_door_formula(treatment: str, outcome: str, mediators: Collection[str]) -> Equation:
    names = tuple(mediators)
    onwards = Sum((treatment,), (Probability((outcome,), (treatment, *names)), Probability((treatment,))))
    whole = Sum(names, (Probability(names, (treatment,)), onwards)) if names else Probability((outcome,))
    return Equation(Probability((outcome,), do=(treatment,)), (whole,))
