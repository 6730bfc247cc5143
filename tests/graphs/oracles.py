"""Random graphs, and slow answers straight from the definitions."""

import itertools
import random

from designer.graph.criterion import Criterion
from designer.graph.dag import Dag


def random_graph(seed, size=6, density=0.4, confounding=0.15, latent=0.12, selection=False):
    """Names are shuffled, so that their alphabetical order says nothing of the causal one."""
    draw = random.Random(seed)
    nodes = draw.sample("ABCDEFGHIJKLMNO"[:size], size)
    pairs = list(itertools.combinations(nodes, 2))
    edges = [pair for pair in pairs if draw.random() < density]
    bidirected = [pair for pair in pairs if draw.random() < confounding]
    treatment, outcome = draw.choice(nodes[: size // 2 + 1]), draw.choice(nodes[size // 2 + 1 :])
    hidden = [node for node in nodes if node not in (treatment, outcome) and draw.random() < latent]
    dag = Dag(tuple(nodes), tuple(edges), tuple(bidirected)).with_marks(latent=hidden)
    if selection:
        dag = dag.with_edges((node, "S") for node in draw.sample(nodes, draw.randint(1, 2))).with_marks(selected="S")
    return Criterion(dag, (treatment,), (outcome,), dag.marked("selected"))


def subsets(items):
    items = sorted(items)
    return (set(one) for size in range(len(items) + 1) for one in itertools.combinations(items, size))


def minimal(sets):
    sets = list(sets)
    return sorted(sorted(one) for one in sets if not any(other < one for other in sets))


def separated(dag, one, other, given):
    """Lauritzen's test, in the moral graph of the ancestors."""
    dag, one, other, given = dag.explicit, set(one), set(other), set(given)
    families = [{node, *dag.parents[node]} - given for node in dag.ancestors(one | other | given)]
    while more := set().union(*(family for family in families if family & one)) - one:
        one |= more
    return not one & other


def is_valid(effect, members):
    dag, (treatment,), (outcome,) = effect.dag, effect.treatments, effect.outcomes
    causal = (dag.descendants([treatment]) & dag.ancestors([outcome])) - {treatment}
    return (
        not dag.descendants(causal) & members
        and separated(dag.without_edges((treatment, node) for node in causal), [treatment], [outcome], members)
        and separated(dag, effect.selected, [outcome], {treatment, *members})
    )


def is_front_door(effect, members):
    dag, treatments, outcomes = effect.dag, effect.treatments, effect.outcomes
    return (
        outcomes[0] not in dag.without_edges_out_of(members).descendants(treatments)
        and separated(dag.without_edges_out_of(treatments), treatments, members, ())
        and separated(dag.without_edges_out_of(members), members, outcomes, treatments)
    )


def is_instrument(effect, name, given):
    cut = effect.dag.without_edges_out_of(effect.treatments)
    return not separated(effect.dag, [name], effect.treatments, given) and separated(
        cut, [name], effect.outcomes, given
    )


def others(effect):
    return effect.dag.observed.difference(effect.treatments, effect.outcomes)
