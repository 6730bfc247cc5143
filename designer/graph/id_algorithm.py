"""The complete ID algorithm. The lines cited are those of Shpitser and Pearl (2006), figure 3.

It runs in two passes: the graph alone decides, in polynomial time, and only then is the formula built, which can
be exponentially long. Q[S] is the distribution of S under an intervention on every other node (Tian and Pearl 2002).
"""

from dataclasses import dataclass
from itertools import chain

from designer.graph.dag import Dag, next_to
from designer.graph.formulas import Equation, Probability, Product, divided, summed, within_limit
from designer.graph.projection import Projection


@dataclass(frozen=True)
class Hedge:
    """Two nested districts with the same roots, of which only the outer holds a treatment."""

    outer: list[str]
    inner: list[str]


class IdAlgorithm:
    def __init__(self, dag: Dag, treatments: tuple[str, ...], outcomes: tuple[str, ...]) -> None:
        self.effect = Probability(outcomes, do=treatments)
        self.nodes = dag.observed & dag.ancestors(outcomes)  # line 2
        self.graph = Projection(dag, self.nodes)
        self.causes = self.graph.ancestors(outcomes, self.nodes.difference(treatments))  # line 3
        self.hedge: Hedge | None = None
        self._descents = [self._descent(target) for target in self.graph.districts(self.causes)]  # line 4

    def _descent(self, target: set[str]) -> list[set[str]]:
        """A district, the target's ancestors in it, the target's district in those, and so on down to the target."""
        sets = [self.graph.district(target, self.nodes)]
        while sets[-1] != target:  # line 6
            ancestors = self.graph.ancestors(target, sets[-1])  # line 2
            if ancestors == sets[-1]:  # line 5
                self.hedge = self.hedge or Hedge(sorted(ancestors), sorted(target))
                break
            sets += [ancestors, self.graph.district(target, ancestors)]  # line 7
        return sets

    def _from_the_data(self, district: set[str]) -> Product:
        """Of all the nodes before it, each depends only on its district among them and that district's parents."""
        factors: Product = ()
        before = set[str]()
        for node in self.graph.order:
            before.add(node)
            if node in district:
                tied = self.graph.district([node], before)
                given = (tied | next_to(tied, self.graph.parents)) - {node}
                factors = within_limit((*factors, Probability((node,), tuple(sorted(given)))))
        return factors

    def _from_a_larger(self, product: Product, whole: set[str], district: set[str]) -> Product:
        """Q[district] from Q[whole]: its members' conditionals, which telescope over each unbroken run of them."""
        order = [node for node in self.graph.order if node in whole]
        factors: Product = ()
        start = None
        for place, node in enumerate([*order, None]):
            if node in district and start is None:
                start = place
            elif node not in district and start is not None:
                top = summed(order[place:], product)
                factors += divided(top, summed(order[start:], product)) if start else top
                start = None
        return within_limit(factors)

    def _distribution(self, descent: list[set[str]]) -> Product:
        product = self._from_the_data(descent[0])
        for outer, ancestors, district in zip(descent[::2], descent[1::2], descent[2::2], strict=False):
            product = self._from_a_larger(summed(outer - ancestors, product), ancestors, district)
        return product

    def formula(self) -> Equation:
        """Only where there is no hedge. Raises FormulaTooLongError."""
        assert self.hedge is None
        joint = tuple(chain.from_iterable(map(self._distribution, self._descents)))
        return Equation(self.effect, summed(self.causes.difference(self.effect.of), joint))  # lines 1 and 4
