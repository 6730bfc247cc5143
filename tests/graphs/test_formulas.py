"""Every printed formula is the exact distribution that it claims to be, in random models with latent variables."""

import random
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from designer.graph import formulas
from designer.graph.criterion import Criterion
from designer.graph.do_calculus import apply_rule
from designer.graph.findings import Findings
from designer.graph.formulas import adjustment_formula, free_in, front_door_formula
from designer.graph.listing import Cap
from designer.graph.notation import LATEX, MATHML, TEXT
from designer.graph.projection import Projection
from designer.graph.selection import recover_conditional
from designer.graph.syntax import parse_dag
from tests.graphs.models import Model, largest_gap
from tests.graphs.oracles import others, random_graph

NAPKIN = "dag { W -> Z -> A -> Y; A <-> W <-> Y }"


def findings(text):
    return Findings(Criterion(parse_dag(text), ("A",), ("Y",)), Cap())


def gap(equation, model):
    return largest_gap(TEXT.write(equation), equation.left.free | free_in(equation.right), model)


def assert_exact(equation, model):
    assert not equation.right or "do(" not in TEXT.write(equation).partition(") = ")[2]
    assert free_in(equation.right) <= model.dag.observed
    assert gap(equation, model) < 1e-10, TEXT.write(equation)


@pytest.mark.parametrize(
    "text",
    [
        NAPKIN,
        "dag { V -> U -> W -> Z -> A -> Y; A <-> W <-> Y; V <-> W; V <-> A }",
        "dag { A -> B -> C -> D -> Y; A <-> C; B <-> D; C <-> Y }",
        "dag { Z -> {A B Y}; A -> B -> Y; Z <-> A <-> Y; Z <-> Y }",
    ],
)
def test_effects_that_no_adjustment_identifies(text):
    found = findings(text)
    assert found.valid_set is None
    for seed in range(3):
        assert_exact(found.formulas["id"], Model(found.effect.dag, seed))


def test_the_napkin_holds_for_any_value_of_z_and_the_check_can_fail():
    found = findings(NAPKIN)
    assert found.formulas["id"].arbitrary == ["Z"]
    assert gap(adjustment_formula(("A",), ("Y",), ["W", "Z"]), Model(found.effect.dag, 0)) > 1e-4


def test_every_formula_on_random_graphs():
    seen = Counter()
    for seed in range(400):
        effect = random_graph(seed, density=0.45, confounding=0.22)
        found, model = Findings(effect, Cap()), Model(effect.dag, seed)
        equations = [adjustment_formula(effect.treatments, effect.outcomes, one) for one in found.minimal_sets.items]
        equations += (
            front_door_formula(*effect.treatments, *effect.outcomes, one) for one in found.front_door_sets.items
        )
        for equation in {*equations, *found.formulas.values()}:
            assert_exact(equation, model)
        assert ("id" in found.formulas) == found.identifiable == bool(found.formulas)
        if effect.causal_nodes:
            seen[next(iter(found.formulas), "hedge")] += 1
    assert min(seen[kind] for kind in ("adjustment", "front_door", "id", "hedge")) >= 3, seen


def test_several_treatments_and_outcomes():
    checked = 0
    for seed in range(100):
        effect = random_graph(seed, latent=0)
        treatment, outcome = random.Random(seed).sample(sorted(others(effect)), 2)
        effect = replace(effect, treatments=(*effect.treatments, treatment), outcomes=(*effect.outcomes, outcome))
        for equation in Findings(effect, Cap()).formulas.values():
            assert_exact(equation, Model(effect.dag, seed))
            checked += 1
    assert checked > 50


def test_formulas_under_selection():
    seen = Counter()
    for seed in range(200):
        effect = random_graph(seed, size=5, selection=True)
        found, model = Findings(effect, Cap()), Model(effect.dag, seed)
        outside, conditional = recover_conditional(effect) or (None, None)
        equations = {**found.formulas, "joint": found.recovered_joint, f"alone: {not outside}": conditional}
        for kind, equation in equations.items():
            if equation:
                assert_exact(equation, model)
                seen[kind] += 1
        if "id" in found.formulas:
            assert free_in(found.formulas["id"].right) <= found.recovered_joint.left.free
    assert len(seen) == 5 and min(seen.values()) >= 10, seen


def test_each_hedge_meets_the_definition():
    found = [one for seed in range(300) if (one := Findings(random_graph(seed, 7), Cap())).algorithm.hedge]
    assert len(found) > 20
    for one in found:
        effect, outer, inner = one.effect, set(one.algorithm.hedge.outer), set(one.algorithm.hedge.inner)
        graph = Projection(effect.dag, effect.dag.observed)
        assert inner < outer and effect.treatments[0] in outer - inner
        assert graph.districts(outer) == [outer] and graph.districts(inner) == [inner]
        assert graph.ancestors(inner, outer) == outer
        assert inner <= effect.dag.without_edges_into(effect.treatments).ancestors(effect.outcomes)


@pytest.mark.parametrize("rule", [1, 2, 3])
def test_a_rule_applies_exactly_when_its_equation_holds(rule):
    verdicts = Counter()
    for seed in range(120):
        dag = random_graph(seed, size=5, latent=0).dag
        outcome, changed, do, given = ((node,) for node in random.Random(seed).sample(sorted(dag.nodes), 4))
        ruling = apply_rule(dag, rule, outcome, changed, do * (seed % 2), given * (seed % 3 > 0))
        assert (gap(ruling.equation, Model(dag, seed)) < 1e-12) == (ruling.open_path is None)
        verdicts[ruling.open_path is None] += 1
    assert min(verdicts[True], verdicts[False]) > 10


def test_a_formula_that_is_too_long_leaves_the_verdict(monkeypatch):
    monkeypatch.setattr(formulas, "MOST_SYMBOLS", 8)
    found = findings(NAPKIN)
    assert found.identifiable and not found.formulas


def test_names_stay_text_in_every_notation():
    equation = front_door_formula("A", r"\input{x} 5% $_", ["<b>&"])
    assert r"\text{\textbackslash{}input\{x\} 5\% \$\_}" in LATEX.write(equation)
    assert "<b>&" in {one.text for one in ElementTree.fromstring(MATHML.write(equation)).iter()}
    assert """Σ_{"<b>&"} P("<b>&" | A) Σ_{A'}""" in TEXT.write(equation)
