"""Commands that ask a graph, and read no data."""

import shlex

from prespec.commands.common import (
    JsonOption,
    ProtocolArgument,
)
from prespec.console import command


def check(protocol: ProtocolArgument, as_json: JsonOption = False) -> None:
    """Validate a protocol and identify its effect. No data are read."""
    from prespec.graph_views import show_identification
    from studies.protocol.loading import load_protocol

    with command(as_json) as console:
        file = load_protocol(protocol)
        console.answer |= {"study": file.protocol.study, "identification": file.identification.model_dump()}
        console.answer |= {
            "sealed_columns": file.roles.sealed,
            "next": f"prespec register {shlex.quote(str(protocol))}",
        }
        console.say(f"{protocol} is valid, and its effect is identified.", bold=True)
        show_identification(console, file.identification)
        for column, reason in file.roles.sealed.items():
            console.say(f"To be sealed: {column}, {reason}.")
        console.say(f"Next: {console.answer['next']}")
