"""How what a study's graph says is shown in the terminal."""

from typing import TYPE_CHECKING

from designer.identification import Identification
from prespec.console import Console
from prespec_core.wording import join
from reports.graph_sentences import evidence_sentences, identification_sentence

if TYPE_CHECKING:
    from designer.graph_evidence import GraphEvidence

MOST_CONTRADICTIONS = 8


def show_identification(console: Console, identification: Identification) -> None:
    console.say(identification_sentence(identification))
    for name, reason in identification.left_out.items():
        console.say(f"Left out: {name}, {reason}.")
    if identification.not_in_graph:
        console.say(f"Kept, though the graph does not mention them: {join(identification.not_in_graph)}.")


def show_roles(console: Console, identification: Identification) -> None:
    for reason, members in identification.kept_because.items():
        console.say(f"Kept: {join(members)}. {reason[0].upper()}{reason[1:]}.")


def show_graph_evidence(console: Console, evidence: "GraphEvidence | None") -> None:
    from reports.numbers import fixed, p_value

    if evidence is None:
        return
    against = evidence.contradicted
    console.say(" ".join(evidence_sentences(evidence)))
    if against:
        rows = [(test.claim, fixed(test.correlation, 2), p_value(test.adjusted_p_value)) for test in against]
        console.table(["The graph says", "Partial correlation", "Corrected p"], rows[:MOST_CONTRADICTIONS], (1, 2))
    if len(against) > MOST_CONTRADICTIONS:
        console.say(f"The report lists the other {len(against) - MOST_CONTRADICTIONS}.")
