"""What the sections on instruments and on cutoffs share: the assumed graph, and the Anderson-Rubin set."""

from collections.abc import Iterator
from functools import partial

from analyzer.results import Result
from designer.graph.criterion import Criterion
from designer.strategies.discontinuity import Discontinuity
from designer.strategies.instrument import Instrument
from reports.blocks import Block, Figure, Paragraph, Table
from reports.figures.graph_drawings import draw_roles
from reports.figures.local_effects import anderson_rubin_plot
from reports.numbers import p_value, set_in_words, significant
from studies.protocol.roles import Roles
from studies.record.history import Version

MOST_ROWS = 40


def f_in_words(value: float) -> str:
    return "over a million" if value > 1e6 else significant(value)


def assumed_graph_figure(version: Version, plan: Instrument | Discontinuity, role: str) -> Iterator[Block]:
    question, adjusted = Roles(version.protocol).question, version.recorded.event.identification.adjustment_set
    if question.dag is not None:
        return
    dag = plan.assumed_graph(question)
    roles = dict.fromkeys(dag.nodes, "confounder") | dict.fromkeys(plan.baseline_columns, role)
    roles |= dict.fromkeys(question.outcomes, "outcome") | {question.treatment: "treatment"}
    if drawn := draw_roles(dag, roles, adjusted, [Criterion(dag, (question.treatment,), tuple(question.outcomes))]):
        yield Figure("The graph that was assumed, since the protocol has none.", lambda: drawn)


def robust_set_blocks(results: dict[str, Result]) -> Iterator[Block]:
    sets = {name: (one, one.anderson_rubin) for name, one in results.items() if one.anderson_rubin}
    if not sets:
        return
    yield Table(
        "The Anderson-Rubin set holds the effects that the data do not reject, however weak the first stage is.",
        ("Analysis", "First-stage F", "95% set", "p"),
        [
            (name, f_in_words(one.first_stage_f or 0), set_in_words(robust), p_value(robust.p_value))
            for name, (one, robust) in sets.items()
        ],
    )
    for name, (one, robust) in sets.items():
        if one.weak:
            yield Paragraph(f"The first stage of `{name}` is weak. Read this set, and not the ordinary interval.", True)
        if robust.shape == "empty":
            yield Paragraph(f"The set of `{name}` is empty: no one effect fits all the instruments.", True)
    name, (one, robust) = next(iter(sets.items()))
    yield Figure(
        f"The test of each effect in `{name}`. The set is shaded: there the curve is under the critical value.",
        partial(anderson_rubin_plot, robust, one.estimate or 0, f"Effect on {one.outcome}"),
    )
