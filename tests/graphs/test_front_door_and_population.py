"""Whatever these two identifications accept gives the true effect in an exact model of the graph."""

import random

import pytest

from designer.front_door_criterion import identify_front_door
from designer.graph.syntax import parse_dag
from designer.identification import Question
from designer.population.identification import identify_in_population
from prespec_core.errors import Refusal
from tests.graphs.models import Model, assignments
from tests.graphs.oracles import random_graph


def question(edges, covariates="", **restrictions):
    return Question("A", ["Y"], list(covariates), parse_dag(f"dag {{ {edges} }}"), restrictions)


def random_questions(number, **settings):
    for seed in range(number):
        effect = random_graph(seed, **settings)
        (treatment,), (outcome,) = effect.treatments, effect.outcomes
        others = sorted(effect.dag.observed - {treatment, outcome})
        chosen = random.Random(seed).sample(others, min(len(others), 1 + seed % 2))
        if chosen:
            yield Question(treatment, [outcome], others, effect.dag), chosen, Model(effect.dag, seed)


def test_an_accepted_front_door_gives_the_true_effect():
    accepted = 0
    for asked, door, model in random_questions(2500, size=5, density=0.45):
        covariates = [name for name in asked.covariates if name not in door]
        try:
            given = identify_front_door(Question(asked.treatment, asked.outcomes, covariates, asked.dag), door)
        except Refusal:
            continue
        a, y, p = asked.treatment, {asked.outcomes[0]: 1}, model.probability
        formula = sum(
            p(c | had, {}, {}) * p(m, c | {a: 1}, {}) * p(y, m | c | had, {})
            for c in assignments(given.adjustment_set)
            for m in assignments(door)
            for had in assignments([a])
        )
        assert formula == pytest.approx(p(y, {}, {a: 1}))
        accepted += y.keys() <= asked.dag.descendants([a])
    assert accepted > 20


@pytest.mark.parametrize("strategy", ["backdoor", "randomized"])
def test_an_accepted_outside_sample_gives_the_true_effect(strategy):
    accepted = 0
    for asked, variables, model in random_questions(600, selection=True):
        try:
            adjusted = identify_in_population(asked, strategy, variables).adjustment_set
        except Refusal:
            continue
        a, y, p, selected = {asked.treatment: 1}, {asked.outcomes[0]: 1}, model.probability, {"S": 1}
        weighted = size = 0
        for z in assignments(variables):
            for w in assignments([name for name in adjusted if name not in variables]):
                # A trial's units are weighted by the odds alone.
                share = p(z | w | (a if strategy == "randomized" else {}), selected, {}) / p(z, selected, {})
                weighted += p(z, {}, {}) * share * p(y, z | w | a | selected, {})
                size += p(z, {}, {}) * share
        assert weighted / size == pytest.approx(p(y, {}, a))
        accepted += 1
    assert accepted > 20


DOOR = "A <-> Y; A -> M -> Y"


@pytest.mark.parametrize(
    ("edges", "says"),
    [
        (f"{DOOR}; A -> Y", "A -> Y goes round"),
        (f"{DOOR}; A <-> M", "A <-> M confounds"),
        (f"{DOOR}; L -> {{M Y}}", "measured `L`"),
        (f"{DOOR}; S [selected]; Y -> S", "selected by `S`"),
        ("A -> Y; M -> Y", "no mediator"),
        ("A -> Y", "not in the graph"),
        (f"{DOOR}; M [latent]", "latent"),
    ],
)
def test_a_false_door_is_refused_by_name(edges, says):
    with pytest.raises(Refusal, match=says):
        identify_front_door(question(edges), ["M"])


def test_the_door_keeps_confounders_and_leaves_out_colliders_and_consequences():
    found = identify_front_door(question(f"{DOOR}; L -> {{M Y}}; M <-> C <-> Y; A -> D", "LCD"), ["M"])
    assert found.adjustment_set == ["L"] and "collider" in found.left_out["C"] and "D" in found.left_out
    with pytest.raises(Refusal, match="restricted by"):
        identify_front_door(question(f"{DOOR}; A -> D", stayed=["D"]), ["M"])


@pytest.mark.parametrize(
    ("edges", "says"),
    [
        ("Y -> S", "`S`"),
        ("S <-> Y", "No outside sample can undo the selection by `S`"),
        ("W -> {S Y}", "The set `W` and `Z` would do"),
        ("A -> S; W -> {A Y}", "The set `W` and `Z` would do"),
        ("A <-> Y", "A <-> Y stays open"),
        ("A -> Z", "consequence of a mediator"),
    ],
)
def test_an_outside_sample_that_cannot_help_is_refused_by_name(edges, says):
    with pytest.raises(Refusal, match=says):
        identify_in_population(question(f"S [selected]; A -> Y; Z -> {{S Y}}; {edges}", "ZW"), "backdoor", ["Z"])


def test_an_outside_variable_comes_before_the_treatment():
    with pytest.raises(Refusal, match="rules out `Z`"):
        identify_in_population(question("A -> {Y Z}", "Z"), "backdoor", ["Z"])


def test_a_confounder_that_selection_leaves_alone_needs_no_outside_measurement():
    asked = question("S [selected]; A -> Y; Z -> {S Y W}; W -> {A Y}; V -> {A S}", "ZWV")
    found = identify_in_population(asked, "backdoor", ["Z"])
    assert found.adjustment_set == ["W", "Z"] and "selection" in found.left_out["V"]
