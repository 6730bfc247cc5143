"""The three rules of do-calculus (Pearl 1995), as questions about a graph."""

from dataclasses import dataclass

from designer.graph.dag import Dag
from designer.graph.formulas import Equation, Probability
from designer.graph.separation import Path, open_path
from prespec_core.wording import join

Names = tuple[str, ...]


@dataclass(frozen=True)
class Ruling:
    equation: Equation
    condition: str
    open_path: Path | None  # None where the rule applies


def apply_rule(dag: Dag, rule: int, outcomes: Names, changed: Names, do: Names, given: Names) -> Ruling:
    """Rule 1 drops the observation of `changed`, 2 observes it in place of setting it, and 3 drops setting it."""
    selected = dag.marked("selected")
    plain = Probability(outcomes, given, selected, do)
    observing = Probability(outcomes, changed + given, selected, do)
    setting = Probability(outcomes, given, selected, do + changed)
    left, right = {1: (observing, plain), 2: (setting, observing), 3: (setting, plain)}[rule]

    graph, cut_into, cut_out_of = dag.without_edges_into(do), do, changed if rule == 2 else ()
    if rule == 3:
        before_given = graph.ancestors(given + selected)
        cut_into += tuple(node for node in changed if node not in before_given)
    graph = graph.without_edges_into(cut_into).without_edges_out_of(cut_out_of)

    held = do + given + selected
    cuts = [f"{side} {join(nodes)}" for side, nodes in (("into", cut_into), ("out of", cut_out_of)) if nodes]
    condition = f"{join(outcomes)} d-separated from {join(changed)}"
    condition += f" given {join(held)}" if held else ""
    condition += f", once the arrows {' and '.join(cuts)} are removed" if cuts else ""
    return Ruling(Equation(left, (right,)), condition, open_path(graph, changed, outcomes, held))
