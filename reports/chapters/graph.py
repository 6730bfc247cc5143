"""The graph, why it identifies the effect, and what the baseline data say of it."""

from collections.abc import Iterator, Sequence
from typing import Any

from markupsafe import Markup

from designer.graph_evidence import IndependenceResult
from designer.identification import Identification
from prespec_core.wording import join, names
from reports.blocks import Block, Figure, Name, Note, Paragraph, Section, Table, Verbatim
from reports.graph_section import graph_section
from reports.numbers import fixed, p_value
from reports.subject import BY_ADJUSTMENT, Subject

MOST_NAMES, MOST_CONTRADICTIONS = 40, 10
_PARTS = {
    "instrument": "it moves the treatment, and reaches the outcomes only through it",
    "running variable": "the chance of treatment jumps at its cutoff",
    "mediator": "the effect runs through the front door, of which it is part",
}


def _figure(caption: str, svg: Markup, supplementary: bool = False) -> Figure:
    return Figure(caption, lambda: svg, supplementary=supplementary, shows_no_counts=True)


def _roles(graph: dict[str, Any], identification: Identification) -> Iterator[Block]:
    kept = graph.get("kept_because", identification.kept_because)
    rows = [
        *(
            ["Identifies the effect", f"`{name}`", f"{role}: {_PARTS[role]}"]
            for name, role in graph.get("own", {}).items()
        ),
        *(["Adjusted for", names(some, most=MOST_NAMES), why] for why, some in kept.items()),
        *(["Left out", f"`{name}`", f"It is {why}"] for name, why in identification.left_out.items()),
        *(["Also in the graph", names(some, most=MOST_NAMES), why] for why, some in graph.get("others", {}).items()),
    ]
    if rows:
        yield Table(
            f"Each variable\u2019s role for `{graph['outcome']}`.", ("Use", "Variables", "Reason"), rows, labels=3
        )
    if absent := identification.not_in_graph:
        them = "them" if absent[1:] else "it"
        yield Paragraph(
            f"The graph does not mention {join(absent, most=MOST_NAMES)}, so it could not be used to rule {them} out."
        )


def _adjustment(graph: dict[str, Any]) -> Iterator[Block]:
    formula = graph["formula"]
    symbol = f" With {formula['symbol']} for the adjustment set, it is:" if formula["symbol"] else " It is:"
    yield Paragraph(
        "The graph identifies the outcome\u2019s distribution had every eligible unit been given one "
        f"treatment.{symbol}"
    )
    yield Verbatim(formula["latex"], folded_under="The formula in LaTeX", mathml=formula["mathml"], on_paper=False)
    if (closed := graph.get("closed")) and closed.items:
        yield Table(
            "The paths that the adjustment closes.",
            ("Without", "This path would be open"),
            [[f"`{name}`", f"`{path}`"] for name, path in closed.items],
            labels=2,
            note="The list stops at its cap." * (not closed.complete),
            supplementary=True,
        )


def _tests(caption: str, tests: Sequence[IndependenceResult], supplementary: bool) -> Table:
    return Table(
        caption,
        ("The graph says", "Partial correlation", "Corrected p"),
        [[Name(test.claim), fixed(test.correlation, 2), p_value(test.adjusted_p_value)] for test in tests],
        note="Each is a generalised covariance test, which uses no outcome. For a categorical variable the "
        "correlation is that of its most strongly related level.",
        supplementary=supplementary,
    )


def _evidence(graph: dict[str, Any], subject: Subject) -> Iterator[Block]:
    against = graph["evidence"].contradicted
    yield Paragraph(subject.mask.prose(" ".join(graph["evidence_sentences"])), alarm=bool(against))
    if against:
        yield _tests("Independencies that the baseline data contradict.", against[:MOST_CONTRADICTIONS], False)
    if graph["evidence"].tests:
        yield _tests("Every test of the graph.", graph["evidence"].tests, True)


def graph_sections(subject: Subject) -> Iterator[Section]:
    graph, identification = graph_section(subject.version), subject.version.recorded.event.identification
    blocks: list[Block] = [Paragraph(graph["sentence"])]
    if graph["figure"]:
        kind = "assumed" if identification.graph_assumed else "declared"
        roles = f"Each box gives its role for `{graph['outcome']}`. Variables that share a box have the same arrows."
        blocks.append(_figure(f"The {kind} causal graph. {roles}", graph["figure"]))
    else:
        blocks.append(Note("The graph is too large to draw. The protocol, at the end of this report, lists its edges."))
    blocks += _roles(graph, identification)
    if identification.strategy in BY_ADJUSTMENT and not identification.outside:
        blocks += _adjustment(graph)
    if graph.get("single_world"):
        caption = (
            "The single-world intervention graph. The treatment is split in two: the value that it takes by itself, "
            "above, and the value that is set, below. What follows from the set value is a potential outcome."
        )
        blocks.append(_figure(caption, graph["single_world"], True))
    if graph.get("equivalence_class"):
        caption = (
            "The Markov equivalence class. Graphs that differ only in the lines without an arrowhead, and make no new "
            "collider, imply the same independencies. Latent variables count as measured here."
        )
        blocks.append(_figure(caption, graph["equivalence_class"], True))
    yield Section("", blocks)
    if graph["evidence"]:
        yield Section("The graph against the baseline data", list(_evidence(graph, subject)))
