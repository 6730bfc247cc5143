"""What can be recovered from data that hold only the selected units (Bareinboim, Tian and Pearl 2014)."""

from designer.graph.criterion import Criterion
from designer.graph.formulas import Equation, Probability, Product, Sum
from designer.graph.projection import Projection
from designer.graph.separators import Separators


def _mixture(left: Probability, over: list[str], within: Probability, weights: Probability) -> Equation:
    product: Product = (within, weights) if weights.of else (within,)
    return Equation(left, (Sum(tuple(over), product),) if over else product)


def recover_conditional(effect: Criterion) -> tuple[list[str], Equation] | None:
    """P(outcomes | treatments), and what an outside sample must measure beside the treatments (theorems 1 and 2).

    The list is empty exactly when the selected data alone are enough.
    """
    dag, treatments, outcomes = effect.dag, effect.treatments, effect.outcomes
    outside = Separators(dag, effect.selected, outcomes, dag.observed, treatments).nearest()
    if outside is None:
        return None
    within = Probability(outcomes, (*treatments, *outside), effect.selected)
    weights = Probability(tuple(outside), treatments)
    return outside, _mixture(Probability(outcomes, treatments), outside, within, weights)


def recover_joint(effect: Criterion) -> Equation | None:
    """The distribution that the ID algorithm needs, from an outside sample that lacks treatments and outcomes."""
    dag, inside = effect.dag, effect.treatments + effect.outcomes
    causes = sorted((dag.observed & dag.ancestors(effect.outcomes)).difference(inside))
    more = Separators(dag, effect.selected, inside, dag.observed, causes).nearest()
    if more is None:
        return None
    outside = (*causes, *more)
    within = Probability(inside, outside, effect.selected)
    return _mixture(Probability((*inside, *causes)), more, within, Probability(outside))


def selects_on_outcome(effect: Criterion) -> bool:
    """Whether an outcome, or a latent cause of one, decides selection with nothing observed in between."""
    graph = Projection(effect.dag, effect.dag.observed.union(effect.selected))
    return any(
        outcome in graph.parents[node] or not set(graph.latent_causes[node]).isdisjoint(graph.latent_causes[outcome])
        for node in effect.selected
        for outcome in effect.outcomes
    )
