"""The report's section on the causal graph."""

from typing import Any

from markupsafe import Markup

from designer.graph.syntax import parse_dag
from designer.identification import Identification, assumed_graph
from prespec_core.wording import join
from reports.figures.causal_graph import causal_graph
from studies.protocol.roles import Roles
from studies.record.history import Version


def identification_sentence(identification: Identification) -> str:
    if identification.strategy == "randomized":
        return "Treatment was assigned at random, so the effect is identified without adjustment."
    adjusted = join(identification.adjustment_set, most=40)
    if identification.graph_assumed:
        if not adjusted:
            return "The protocol has no graph and no covariates, so it assumes that nothing confounds the treatment."
        return (
            "The protocol has no graph, so one was assumed: every covariate causes the treatment and the outcomes, "
            f"and nothing else confounds them. The adjustment set is {adjusted}."
        )
    if not adjusted:
        return "In the declared graph no non-causal path is open, so the effect is identified without adjustment."
    return f"In the declared graph, adjusting for {adjusted} closes every non-causal path from treatment to outcome."


def _figure(version: Version) -> Markup | None:
    protocol, identification = version.protocol, version.recorded.event.identification
    dag = parse_dag(protocol.dag) if protocol.dag else assumed_graph(Roles(protocol).question, identification.strategy)
    roles = dict.fromkeys(dag.nodes, "not used")
    roles |= dict.fromkeys(identification.adjustment_set, "adjusted for")
    roles |= dict.fromkeys(identification.left_out, "left out")
    roles |= {protocol.trial.treatment.column: "treatment", **dict.fromkeys(protocol.outcome_columns, "outcome")}
    return causal_graph(dag, roles)


def graph_section(version: Version) -> dict[str, Any]:
    return {"sentence": identification_sentence(version.recorded.event.identification), "figure": _figure(version)}
