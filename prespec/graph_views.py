"""How what a graph says is shown in the terminal."""

from designer.identification import Identification
from prespec.console import Console
from prespec_core.wording import join
from reports.graph_section import identification_sentence


def show_identification(console: Console, identification: Identification) -> None:
    console.say(identification_sentence(identification))
    for name, reason in identification.left_out.items():
        console.say(f"Left out: {name}, {reason}.")
    if identification.not_in_graph:
        console.say(f"Kept, though the graph does not mention them: {join(identification.not_in_graph)}.")
