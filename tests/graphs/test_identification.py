"""What a protocol's graph makes of its covariates."""

import pytest

from designer.graph.syntax import parse_dag
from designer.identification import Identification, Question, identify
from prespec_core.errors import Refusal
from tests.graphs import oracles


def ask(edges, covariates="", outcomes="Y", strategy="backdoor", **restrictions):
    dag = parse_dag(f"dag {{ A -> Y; {edges} }}")
    return identify(Question("A", outcomes.split(), covariates.split(), dag, restrictions), strategy)


def refusal(*arguments, **keywords):
    with pytest.raises(Refusal) as caught:
        ask(*arguments, **keywords)
    return str(caught.value)


def test_without_a_graph_every_covariate_is_kept():
    found = identify(Question("A", ["Y"], ["b", "a"], None), "backdoor")
    assert found.adjustment_set == ["a", "b"] and found.graph_assumed


def test_what_is_left_out_has_its_reason():
    found = ask("L -> {A Y}; A -> M -> {Y D}; Y -> E; A <-> C <-> Y; C -> F; P -> Y", "L M D E C F P other")
    assert found.adjustment_set == ["L", "P", "other"] and found.not_in_graph == ["other"]
    assert {name: reason.partition(":")[0] for name, reason in found.left_out.items()} == {
        "M": "a mediator",
        "D": "a consequence of a mediator",
        "E": "a consequence of Y, and so a collider",
        "C": "a collider",
        "F": "a consequence of a collider",
    }
    assert "A <-> C <-> Y" in found.left_out["F"]
    assert {why.partition(":")[0]: kept for why, kept in found.kept_because.items()} == {
        "confounder": ["L"],
        "precision variable": ["P"],
    }


def test_a_set_is_found_exactly_when_one_exists_and_nothing_could_join_it():
    for seed in range(200):
        effect = oracles.random_graph(seed, 7, confounding=0.08)
        covariates = oracles.others(effect) - effect.dag.descendants(effect.outcomes)
        question = Question(effect.treatments[0], effect.outcomes, sorted(covariates), effect.dag)
        if any(oracles.is_valid(effect, one) for one in oracles.subsets(covariates)):
            chosen = set(identify(question, "backdoor").adjustment_set)
            earlier = covariates - effect.dag.descendants(effect.treatments)
            assert oracles.is_valid(effect, chosen) and chosen <= earlier
            assert not any(oracles.is_valid(effect, chosen | {name}) for name in earlier - chosen)
        else:
            with pytest.raises(Refusal, match="stays open"):
                identify(question, "backdoor")


@pytest.mark.parametrize(
    ("edges", "words"),
    [
        ("L -> {A Y}", ["A <- L -> Y", "list it under `covariates`", "Adjusting for `L` would"]),
        ("U [latent]; U -> {A Y}; Z -> A", ["A <- U -> Y", "`Z` as the instrument"]),
        ("A <-> Y; W -> {Z Y}; Z -> A", ["`Z` (given `W`) as the instrument"]),
        ("W -> Z -> A; A <-> W <-> Y", ["Do-calculus identifies it"]),
    ],
)
def test_a_refusal_gives_the_path_and_what_would_work(edges, words):
    message = refusal(edges)
    assert all(word in message for word in words) and "strategy:" not in message


def test_a_refusal_names_the_front_door_and_invents_nothing():
    with pytest.raises(Refusal, match="front-door formula through `M`"):
        identify(Question("A", ["Y"], [], parse_dag("dag { A -> M -> Y; A <-> Y }")), "backdoor")
    assert "would identify" not in refusal("A <-> Y")


def test_eligibility_conditions_the_sample():
    assert "A <-> C <-> Y" in refusal("A <-> C <-> Y", adults=["C"])
    assert "A <- L -> Y" in refusal("L -> {A Y}", adults=["L"])
    assert "time zero" in refusal("A -> M -> Y", adherent=["M"])
    assert ask("A <- L -> C <-> Y", "L", adults=["C"]).adjustment_set == ["L"]


def test_a_criterion_on_the_treatment_and_another_column_is_a_collider():
    assert ask("P -> Y", two_arms=["A"]).adjustment_set == []
    assert "A -> [eligible: either] <- P -> Y" in refusal("P -> Y", either=["A", "P"])
    assert ask("P -> Y", "P", either=["A", "P"]).adjustment_set == ["P"]


def test_one_set_serves_every_outcome():
    assert ask("L -> {A Y}; K -> {A Y2}; A <-> C <-> Y2", "L K C", "Y Y2").adjustment_set == ["K", "L"]
    assert "on `Y2`" in refusal("A <-> Y2", "", "Y Y2")
    assert "a study each" in refusal("A <-> C -> Y; C <-> Y2", "C", "Y Y2")


def test_randomized_assignment():
    assert ask("P -> Y", "P", strategy="randomized").adjustment_set == ["P"]
    assert "`strategy: backdoor`" in refusal("L -> {A Y}", "L", strategy="randomized")
    message = refusal("A <-> Y; Z -> A", strategy="randomized")
    assert "`Z` as the instrument" in message and "backdoor" not in message


def test_selection():
    assert ask("S [selected]; A -> S").adjustment_set == []
    assert "`S`" in refusal("S [selected]; Y -> S")
    assert "outside sample of `L`" in refusal("S [selected]; L -> {A Y S}", "L")
    assert "selection" in ask("S [selected]; Z -> {A S}", "Z").left_out["Z"]
    assert "`S`" in refusal("S [selected]; S <- B; P -> Y; P <-> C <-> B", adults=["C"])


def test_an_identification_recorded_without_roles_still_loads():
    assert Identification.model_validate({"strategy": "backdoor", "adjustment_set": []}).kept_because == {}
