"""The report's section on the causal graph."""

from collections.abc import Iterable
from typing import Any

from markupsafe import Markup

from designer.graph.criterion import Criterion
from designer.graph.dag import unused_name
from designer.graph.findings import Findings
from designer.graph.formulas import adjustment_formula
from designer.graph.listing import BRIEF
from designer.graph.notation import LATEX, MATHML
from designer.graph.verdict import paths_closed
from designer.identification import Identification, Question, assumed_graph, effects_of
from designer.plan import DesignPlan
from designer.strategies.discontinuity import Discontinuity
from designer.strategies.instrument import Instrument
from reports.figures.graph_drawings import draw_equivalence_class, draw_roles, draw_single_world
from reports.graph_sentences import evidence_sentences, identification_sentence
from studies.protocol.roles import Roles
from studies.record.history import Version

MOST_NAMES_IN_A_FORMULA = 2


def _formula(question: Question, identification: Identification) -> dict[str, Any]:
    adjusted, symbol = identification.adjustment_set, None
    if identification.strategy == "randomized":
        adjusted = []
    elif len(adjusted) > MOST_NAMES_IN_A_FORMULA:
        symbol = unused_name("Z", [question.treatment, *question.outcomes])
    equation = adjustment_formula((question.treatment,), (question.outcomes[0],), [symbol] if symbol else adjusted)
    return {"mathml": Markup(MATHML.write(equation)), "latex": LATEX.write(equation), "symbol": symbol}


def _own_roles(plan: DesignPlan, identification: Identification) -> dict[str, str]:
    """Of the variables by which the strategy identifies the effect."""
    role = {"instrument": "instrument", "discontinuity": "running variable"}.get(plan.strategy)
    return dict.fromkeys(plan.baseline_columns, role) if role else dict.fromkeys(identification.mediators, "mediator")


def _assumed(question: Question, identification: Identification, plan: DesignPlan) -> dict[str, Any]:
    if isinstance(plan, Instrument | Discontinuity):
        dag = plan.assumed_graph(question)
    else:
        dag = assumed_graph(question, identification.strategy)
    role = "precision variable" if identification.strategy == "randomized" else "confounder"
    roles = dict.fromkeys(dag.nodes, role) | _own_roles(plan, identification)
    roles |= dict.fromkeys(question.outcomes, "outcome")
    effect = Criterion(dag, (question.treatment,), tuple(question.outcomes))
    roles[question.treatment] = "treatment"
    return {"figure": draw_roles(dag, roles, identification.adjustment_set, [effect])}


def _by_role(found: Findings, nodes: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for node in nodes:
        groups.setdefault(str(found.roles[node]), []).append(node)
    return groups


def _declared(question: Question, identification: Identification, plan: DesignPlan) -> dict[str, Any]:
    assert question.dag
    dag, effects = question.dag, effects_of(question, question.dag)
    found = Findings(effects[0], BRIEF)
    roles = {node: role.name for node, role in found.roles.items()} | dict.fromkeys(question.outcomes, "outcome")
    own = _own_roles(plan, identification)
    roles |= own
    adjusted = [name for name in identification.adjustment_set if name in dag.parents]
    explained = {*own, *adjusted, *identification.left_out, question.treatment, *question.outcomes}
    others = _by_role(found, (node for node in dag.nodes if node not in explained))
    figure = draw_roles(dag, roles, adjusted, effects)
    return {
        "figure": figure,
        "own": own,
        "others": others,
        "kept_because": identification.kept_because or _by_role(found, adjusted),
        "closed": paths_closed(effects[0], adjusted),
        "single_world": figure and draw_single_world(dag, roles, (question.treatment,)),
        "equivalence_class": figure and draw_equivalence_class(dag),
    }


def graph_section(version: Version) -> dict[str, Any]:
    question, identification = Roles(version.protocol).question, version.recorded.event.identification
    evidence = version.designed.event.graph_evidence if version.designed else None
    return {
        "sentence": identification_sentence(identification),
        "outcome": question.outcomes[0],
        "formula": _formula(question, identification),
        "evidence": evidence,
        "evidence_sentences": evidence_sentences(evidence) if evidence else [],
        **(_declared if question.dag else _assumed)(question, identification, version.protocol.design),
    }
