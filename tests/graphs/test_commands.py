"""`prespec dag`, `prespec check` and the report's section, as a user meets them."""

import itertools
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from designer.graph.syntax import parse_dag, write_dag
from designer.graph_evidence import weigh_evidence
from prespec.console import Console
from prespec.graph_views import show_graph_evidence
from reports import graph_section
from reports.chapters import graph as graph_chapter
from tests.graphs.oracles import random_graph
from tests.graphs.test_evidence import CHAIN, chain

GRAPH = "dag { A [exposure]; Y [outcome]; Z -> A -> M -> Y; L -> {A Y}; A <-> C <-> Y }"
STUDY_GRAPH = "dag { age -> {drug score}; site -> drug -> score; drug <-> smoker <-> score }"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def dag(here):
    def ask(*options, graph=GRAPH, **keywords):
        (here.folder / "g.dag").write_text(graph, encoding="utf-8")
        return here.ask("dag", "g.dag", *options, **keywords)

    return ask


def drawn(path):
    return ElementTree.parse(path).getroot()


def texts(path):
    return {one.text for one in drawn(path).iter(f"{SVG}text")}


def test_the_whole_answer(dag):
    answer = dag()
    assert answer["formula"] == "P(Y | do(A)) = Σ_{L} P(Y | A, L) P(L)"
    assert (answer["minimal_sets"], answer["instruments"], answer["front_door_sets"]) == ([["L"]], ["Z"], [["M"]])
    assert (answer["adjusted_is_valid"], answer["open_paths"], answer["capped"]) == (False, ["A <- L -> Y"], {})
    assert {"between": ["L", "Z"], "given": []} in answer["independencies"]
    words = dag(as_json=False).out
    assert "Without L, the path A <- L -> Y would be open" in words and "M. Mediator: " in words
    assert r"\sum_{\text{L}}" in dag("--latex", as_json=False).out


def test_an_own_set(dag):
    assert dag("--adjust", "L,Z")["adjusted_is_valid"]
    assert dag("--adjust", "L", "--adjust", "C")["adjusted_faults"][0].startswith("It opens the path A <-> C <-> Y")
    assert "mediator" in dag("--adjust", "L,M")["adjusted_faults"][0]


def test_no_for_an_answer_is_no_error(dag):
    answer = dag("--exposure", "A", "--outcome", "Y", graph="dag { A -> Y <-> A }")
    assert (answer["identifiable"], answer["formula"]) == (False, None)
    assert answer["hedge"] == {"outer": ["A", "Y"], "inner": ["Y"]}
    assert dag(graph="dag { a -> b -> c }")["independencies"] == [{"between": ["a", "c"], "given": ["b"]}]


@pytest.mark.parametrize(
    ("edges", "identifiable", "alone", "with_outside"),
    [
        ("A -> S", True, True, True),
        ("L -> {A Y S}", True, False, True),
        ("Y -> Z -> S", True, False, True),
        ("Y -> S", False, False, False),
    ],
)
def test_selection(dag, edges, identifiable, alone, with_outside):
    answer = dag(graph=f"dag {{ A [exposure]; Y [outcome]; S [selected]; A -> Y; {edges} }}")
    selection = answer["selection"]
    assert (selection["recoverable_alone"], selection["recoverable_with_outside_sample"]) == (alone, with_outside)
    assert answer["identifiable"] is identifiable
    assert not identifiable or "S = 1" in answer["formula"]


def test_single_questions(dag):
    assert dag("--valid-set").json == {"valid_set": ["L"]}
    assert dag("--separate", "Z", "--from", "L")["separation"]["separated"]
    assert dag("--separate", "Z", "--from", "L", "--given", "M")["separation"]["open_path"] == "Z -> A <- L"
    rule = dag("--rule", 2, "--on", "A", "--given", "L")["rule"]
    assert rule["applies"] and rule["equation"] == "P(Y | do(A), L) = P(Y | A, L)"
    assert "A <- L -> Y is open" in dag("--rule", 2, "--on", "A", as_json=False).out


def test_a_cap_has_its_message(dag):
    answer = dag("--limit", 1, graph="dag { A [exposure]; Y [outcome]; A <- K -> L -> Y }")
    assert len(answer["minimal_sets"]) == 1 and "--limit" in answer["capped"]["minimal_sets"]


@pytest.mark.parametrize(
    ("options", "graph", "message"),
    [
        ([], "dag { a -> b -> a }", "cycle"),
        ([], "dag { }", "empty"),
        ([], "dag { A [exposure,latent]; Y [outcome] }", "both [exposure] and [latent]"),
        (["--valid-set"], "dag { a }", "--exposure"),
        (["--adjust", "l"], GRAPH, "Did you mean `L`"),
        (["--separate", "A"], GRAPH, "--from"),
        (["--separate", "A", "--from", "Y", "--given", "A"], GRAPH, "both in --separate and in --given"),
        (["--rule", "1"], GRAPH, "--on"),
        (["--given", "L"], GRAPH, "--adjust"),
        (["--svg", "g.dag"], GRAPH, "left as it is"),
        (["--svg", "nowhere/g.svg"], GRAPH, "cannot be written"),
    ],
)
def test_bad_input(dag, options, graph, message):
    assert message in dag(*options, graph=graph, expect=2).message


def test_drawings_and_export(dag):
    name = "<script>&"
    graph = GRAPH.replace("Z", f'"{name}"')
    dag("--svg", "g.svg", "--swig", "w.svg", "--equivalence", "e.svg", "--export", "out.dag", graph=graph)
    assert {name, "instrument", "collider", "on an open path that biases the effect"} <= texts("g.svg")
    assert {"A", "a", "M(a)", "Y(a)", "L"} <= texts("w.svg")
    dag("--adjust", "L", "--svg", "g.svg")
    assert "confounder, adjusted" in texts("g.svg") and not any("open path" in one for one in texts("g.svg"))
    dag("--equivalence", "e.svg", graph="dag { a -> b }")
    assert "either direction fits the same data" in texts("e.svg")


@pytest.mark.parametrize(("ties", "boxes"), [("", 2), ("{a b c} <-> {a b c}", 2), ("a <-> b", 3), ("a <-> b <-> c", 3)])
def test_variables_share_a_box_only_if_no_edge_is_lost(dag, ties, boxes):
    dag("--svg", "g.svg", graph=f"dag {{ {{a b c}} -> y; {ties} }}")
    assert len(list(drawn("g.svg").iter(f"{SVG}rect"))) == boxes
    assert bool(ties) == any("common cause" in one for one in texts("g.svg"))


def test_export_keeps_the_graph(dag, here):
    dag("--adjust", "L", "--export", "out.dag")
    assert parse_dag((here.folder / "out.dag").read_text()) == parse_dag(GRAPH).with_marks(adjusted="L")


@pytest.mark.parametrize("seed", range(4))
def test_boxes_stay_apart_and_inside_the_picture(dag, seed):
    dag("--svg", "g.svg", graph=write_dag(random_graph(seed, 15, density=0.25, confounding=0.03).dag))
    root = drawn("g.svg")
    *_, width, height = map(float, root.get("viewBox").split())
    boxes = [[float(one.get(key)) for key in ("x", "y", "width", "height")] for one in root.iter(f"{SVG}rect")]
    assert len(boxes) > 10
    assert all(x >= 0 and y >= 0 and x + w <= width and y + h <= height for x, y, w, h in boxes)
    for (x, y, w, h), (x2, y2, w2, h2) in itertools.combinations(boxes, 2):
        assert x + w < x2 or x2 + w2 < x or y + h < y2 or y2 + h2 < y


def test_check_says_why(here):
    words = here.ask("check", here.write(dag=STUDY_GRAPH), as_json=False).out
    assert "Left out: smoker, a collider" in words and "Kept: age. Confounder" in words
    assert (
        "`site` as the instrument"
        in here.ask("check", here.edit(dag=STUDY_GRAPH[:-1] + "drug <-> score }"), expect=3).message
    )


def test_the_report_explains_the_graph_and_shows_the_evidence(here, monkeypatch):
    def with_evidence(version):
        event = SimpleNamespace(graph_evidence=weigh_evidence(CHAIN, chain(shortcut=1)))
        designed = SimpleNamespace(event=event)
        return graph_section.graph_section(
            SimpleNamespace(protocol=version.protocol, recorded=version.recorded, designed=designed)
        )

    monkeypatch.setattr(graph_chapter, "graph_section", with_evidence)
    report = (here.folder / here.run(dag=STUDY_GRAPH)["report"]).read_text(encoding="utf-8")
    for words in ("<math", r"\sum_", "common cause of drug and score", "drug &lt;- age -&gt; score", "score(drug*)"):
        assert words in report
    assert "contradict 1 of the 4" in report and "drug is independent of site given age" in report


def test_the_report_draws_an_assumed_graph(here):
    assert "confounder, adjusted" in (here.folder / here.run()["report"]).read_text(encoding="utf-8")


def test_evidence_in_the_terminal(capsys):
    show_graph_evidence(Console(as_json=False), weigh_evidence(CHAIN, chain(shortcut=1)))
    assert "drug is independent of site given age" in capsys.readouterr().out
    show_graph_evidence(Console(as_json=False), weigh_evidence(CHAIN, chain()))
    assert "agree with the graph" in capsys.readouterr().out
