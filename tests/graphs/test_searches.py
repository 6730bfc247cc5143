"""The fast searches against brute force."""

import itertools
import random

import pytest

from designer.graph.criterion import Criterion
from designer.graph.dag import Dag
from designer.graph.equivalence import reversible_edges
from designer.graph.findings import Findings
from designer.graph.independencies import independencies
from designer.graph.listing import Cap
from designer.graph.separation import connected, open_path
from designer.graph.swig import single_world
from designer.graph.syntax import parse_dag
from designer.graph.verdict import judge
from tests.graphs import oracles
from tests.graphs.oracles import minimal, others, random_graph, separated, subsets


def test_d_separation_and_its_path():
    for seed in range(400):
        dag = random_graph(seed, 7, density=0.3).dag
        one, other, *given = random.Random(seed).sample(sorted(dag.nodes), 2 + seed % 4)
        path = open_path(dag, [one], [other], given)
        assert (path is None) == separated(dag, [one], [other], given) == (other not in connected(dag, [one], {*given}))
        if path:
            assert len(set(path.nodes)) == len(path.nodes)
            assert set(path.colliders) <= dag.ancestors(given)
            assert set(path.nodes).difference(path.colliders).isdisjoint(given)


@pytest.mark.parametrize("selection", [False, True])
def test_minimal_sets_and_verdicts(selection):
    several = 0
    for seed in range(200):
        effect = random_graph(seed, 8, density=0.35, confounding=0.04, selection=selection)
        valid = [one for one in subsets(others(effect)) if oracles.is_valid(effect, one)]
        found = Findings(effect, Cap()).minimal_sets
        assert found.complete and sorted(found.items) == minimal(valid)
        own = random.Random(seed).choice(list(subsets(others(effect))))
        assert (own in valid) == effect.is_valid(own) == (not judge(effect, own).faults)
        several += len(found.items) > 1
    assert several > 5


def test_front_door_sets_and_instruments():
    doors = conditional = 0
    for seed in range(300):
        effect = random_graph(seed, 7, density=0.35, confounding=0.08)
        found = Findings(effect, Cap())
        expected = minimal(one for one in subsets(others(effect)) if oracles.is_front_door(effect, one))
        assert sorted(found.front_door_sets.items) == expected
        allowed = others(effect) - effect.dag.descendants(effect.treatments)
        for name in allowed:
            conditions = subsets((allowed & effect.dag.ancestors([name, *effect.outcomes])) - {name})
            works = any(oracles.is_instrument(effect, name, one) for one in conditions)
            assert works == (name in dict(found.instruments.items))
        assert all(oracles.is_instrument(effect, *one) for one in found.instruments.items)
        doors += any(expected)
        conditional += any(one.given for one in found.instruments.items)
    assert doors > 5 and conditional > 5


def test_an_independence_for_every_pair_that_has_one():
    for seed in range(60):
        effect = random_graph(seed, selection=seed % 2)
        dag, held = effect.dag, set(effect.selected)
        found = list(filter(None, independencies(dag, sorted(dag.observed), held)))
        assert all(separated(dag, [one], [other], held.union(given)) for one, other, given in found)
        assert [claim[:2] for claim in found] == [
            (one, other)
            for one, other in itertools.combinations(sorted(dag.observed), 2)
            if any(separated(dag, [one], [other], given | held) for given in subsets(dag.observed - {one, other}))
        ]


def unshielded_colliders(dag):
    pairs = ((node, pair) for node in dag.nodes for pair in itertools.combinations(sorted(dag.parents[node]), 2))
    return {(node, one, other) for node, (one, other) in pairs if other not in dag.adjacent(one)}


def test_reversible_edges_are_those_that_an_equivalent_graph_reverses():
    for seed in range(60):
        dag, reversed_somewhere = random_graph(seed, 5, density=0.55, confounding=0).dag, set()
        for order in itertools.permutations(dag.nodes):
            turned = Dag(dag.nodes, tuple(tuple(sorted(edge, key=order.index)) for edge in dag.edges))
            if unshielded_colliders(turned) == unshielded_colliders(dag):
                reversed_somewhere |= set(dag.edges) - set(turned.edges)
        assert set(reversible_edges(dag)) == reversed_somewhere


def effect_in(text):
    return Criterion(parse_dag(text), ("A",), ("Y",))


def chains(template, count):
    return effect_in("dag { " + "; ".join(template.format(n) for n in range(count)) + " }")


def test_exponentially_many_answers_stop_at_the_cap():
    backdoors, doors = "A <- a{0} -> b{0} -> Y", "A -> a{0} -> b{0} -> Y"
    assert len(Findings(chains(backdoors, 6), Cap(64)).minimal_sets.items) == 64
    assert Findings(chains(doors, 4), Cap(16)).front_door_sets.complete
    for listing in (
        Findings(chains(backdoors, 40), Cap(5)).minimal_sets,
        Findings(chains(doors, 40), Cap(5)).front_door_sets,
    ):
        assert not listing.complete and [len(one) for one in listing.items] == [40] * 5


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dag { Z -> A -> M -> Y; L -> {A Y}; P -> Y; Q -> M; M -> D }", ["L", "P", "Q"]),
        ("dag { A -> Y <-> W }", None),
        ("dag { U [latent]; A <- L <- U -> Y; A -> Y }", None),
    ],
)
def test_optimal_set(text, expected):
    assert effect_in(text).optimal_set() == expected


def test_roles():
    effect = effect_in(
        "dag { Z -> A -> M -> Y -> After; Far -> L -> {A Near Proxy}; Near -> Y; P -> Y; A -> D; M -> E; Alone; "
        "A <-> C <-> Y; C -> Below; A -> Both <- Y }"
    )
    assert {node: role.name for node, role in Findings(effect, Cap()).roles.items()} == {
        "A": "treatment",
        "Y": "outcome",
        "M": "mediator",
        **dict.fromkeys(["L", "Near"], "confounder"),
        "Z": "instrument",
        "Far": "cause of a confounder",
        **dict.fromkeys(["C", "Both"], "collider"),
        **dict.fromkeys(["D", "E"], "descendant of treatment"),
        "Proxy": "proxy of a confounder",
        "P": "precision variable",
        "Below": "descendant of a collider",
        "After": "descendant of outcome",
        "Alone": "bystander",
    }


@pytest.mark.parametrize(("more", "role"), [("", "confounder"), ("A <-> Y", "instrument")])
def test_a_conditional_instrument_is_called_one_first_where_no_set_is_valid(more, role):
    found = Findings(effect_in(f"dag {{ W -> {{Z Y}}; Z -> A -> Y; {more} }}"), Cap()).roles["Z"]
    assert found.name == role and "given W" in found.reason


def test_adjusting_for_what_is_called_a_collider_spoils_the_valid_set_and_for_a_bystander_does_not():
    spoiled = 0
    for seed in range(300):
        found = Findings(random_graph(seed, 8, density=0.3, confounding=0.06, latent=0), Cap())
        for node, role in found.roles.items() if found.valid_set is not None else ():
            if "collider" in role.name or role.name in ("bystander", "proxy of a confounder", "precision variable"):
                assert found.effect.is_valid({node, *found.valid_set}) == ("collider" not in role.name)
                spoiled += "collider" in role.name
    assert spoiled > 20


def test_a_single_world_labels_only_what_the_set_values_reach():
    world = single_world(parse_dag("dag { A -> L -> B -> Y; W -> A }"), ["A", "B"])
    assert world.edges == [("a", "L(a)"), ("L(a)", "B(a)"), ("b", "Y(b)"), ("W", "A")]
