"""Whether a protocol's negative controls can do their job, and be opened without giving a real outcome away."""

from collections.abc import Iterator

from analyzer.calibration import FEWEST_CONTROLS
from analyzer.estimators.effect_learner import EffectLearner
from analyzer.multiplicity import family
from analyzer.negative_controls import control_analyses
from prespec_core.errors import Problem
from studies.protocol.roles import Roles


def _overlaps(roles: Roles) -> Iterator[Problem]:
    protocol, graph = roles.protocol, roles.graph
    secret = {one: name for name in protocol.real_columns for one in roles.secret_inputs(name)}
    for index, control in enumerate(protocol.trial.outcomes):
        if not control.role:
            continue
        place = ("trial", "outcomes", index)
        if shared := [one for one in roles.with_inputs(protocol.sealed_with(control)) if one in secret]:
            yield Problem(
                place,
                f"Opening the negative control `{control.column}` would show `{shared[0]}`, on which the outcome "
                f"`{secret[shared[0]]}` rests. Give the control columns of its own.",
            )
        if graph and control.column in graph.descendants([protocol.trial.treatment.column, *protocol.real_columns]):
            yield Problem(
                place,
                f"In the graph the treatment or an outcome affects `{control.column}`, so it is no negative control. "
                "Remove its `role`, or correct the graph.",
            )


def _interval_problems(roles: Roles) -> Iterator[Problem]:
    protocol = roles.protocol
    tested = family(protocol.trial.outcomes, protocol.analyses) if protocol.multiplicity else []
    for index, analysis in enumerate(protocol.analyses):
        gated = index == 0 and protocol.design.gates.max_ease
        if isinstance(analysis, EffectLearner) and not analysis.gives_interval and (gated or analysis.name in tested):
            yield Problem(
                ("analyses", index, "estimator"),
                f"`{analysis.estimator}` gives no interval, which `{'max_ease' if gated else 'multiplicity'}` needs. "
                "List a `dml` analysis of the same outcome before it.",
            )


def control_problems(roles: Roles) -> Iterator[Problem]:
    protocol = roles.protocol
    outcomes, analyses = protocol.trial.outcomes, protocol.analyses
    if outcomes[0].role:
        yield Problem(
            ("trial", "outcomes", 0), "The first outcome is the primary one. List negative controls after it."
        )
        return
    if any(one.outcome not in (None, *protocol.outcome_columns) for one in analyses):
        return
    if analyses[0].outcome in protocol.control_columns:
        yield Problem(
            ("analyses", 0), "The first analysis is the primary one. List those of negative controls after it."
        )
        return
    yield from _overlaps(roles)
    yield from _interval_problems(roles)
    plan = control_analyses(outcomes, analyses)
    for name in (name for name, analysis in plan.items() if analysis is None):
        yield Problem(
            ("trial", "outcomes", protocol.outcome_columns.index(name)),
            f"The primary analysis does not fit the negative control `{name}`. Add an analysis with `outcome: {name}`.",
        )
    comparable = sum(one is not None and one.name == analyses[0].name for one in plan.values())
    if protocol.design.gates.max_ease and (comparable < FEWEST_CONTROLS or protocol.trial.treatment.kind == "levels"):
        yield Problem(
            ("design", "gates", "max_ease"),
            f"`max_ease` needs {FEWEST_CONTROLS} negative controls that the primary analysis fits, and one contrast; "
            f"there are {comparable}. Add outcomes with `role: negative_control`, or remove the gate.",
        )
    if protocol.multiplicity and len(family(outcomes, analyses)) < 2 and protocol.trial.treatment.kind != "levels":
        yield Problem(("multiplicity",), "Only one outcome is analysed, so there is nothing to adjust. Remove this.")
