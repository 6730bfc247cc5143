"""Whether a protocol's parts fit each other. No data are read."""

import graphlib
import re
from collections.abc import Collection, Iterator, Mapping

from analyzer import sensitivity
from analyzer.estimators import estimators_for
from analyzer.estimators.base import Context, Estimator, ModelBased
from analyzer.negative_controls import control_analyses
from designer.graph.syntax import parse_dag
from designer.identification import Identification
from designer.plan import DesignPlan, Recipe
from prespec_core.columns import Kind
from prespec_core.errors import Place, Problem
from prespec_core.formula import parse_formula
from prespec_core.terms import kind_faults, variables_in
from prespec_core.wording import did_you_mean, names
from studies.protocol.control_checks import control_problems
from studies.protocol.data import EVERY_COLUMN
from studies.protocol.model import Protocol
from studies.protocol.panel import panel_problems
from studies.protocol.roles import Roles


def column_problems(roles: Roles) -> Iterator[Problem]:
    """What must hold before the graph can be asked anything."""
    yield from _repeated_roles(roles.protocol)
    yield from _graph_problems(roles.protocol)
    yield from _name_problems(roles)
    try:
        roles.derivation_order  # noqa: B018
    except graphlib.CycleError as error:
        cycle = error.args[1]
        yield Problem(
            ("data", "derive", cycle[0]),
            f"`{cycle[0]}` is derived from itself ({' -> '.join(cycle)}). Give a derived column a name of its own.",
        )
    else:
        yield from _leaks(roles)
        yield from control_problems(roles)
        yield from panel_problems(roles)


def _name_problems(roles: Roles) -> Iterator[Problem]:
    named = {*roles.declared, *(name for columns in (*roles.inputs.values(), *roles.criteria) for name in columns)}
    for name in sorted(named):
        if re.fullmatch(r"\*|\^.*\$", name):  # polars would read it as a pattern
            yield Problem(("covariates", name), f"A column cannot be named `{name}`. Rename it in the source.")
    for name in sorted(roles.protocol.data.missing_values.keys() - {EVERY_COLUMN, *named}):
        yield Problem(
            ("data", "missing_values", name), f"The protocol uses no column `{name}`.{did_you_mean(name, named)}"
        )


def _repeated_roles(protocol: Protocol) -> Iterator[Problem]:
    treatment = protocol.trial.treatment
    if treatment.column in protocol.covariates:
        yield Problem(("covariates", treatment.column), f"`{treatment.column}` is the treatment. Remove it here.")
    if protocol.data.id in protocol.covariates:
        yield Problem(("covariates", str(protocol.data.id)), f"`{protocol.data.id}` is the id. Remove it here.")
    if protocol.data.cluster == treatment.column:
        yield Problem(("data", "cluster"), "The treatment cannot be the cluster. Name the site or group instead.")
    for index, column in enumerate(protocol.outcome_columns):
        if column in protocol.outcome_columns[:index]:
            yield Problem(("trial", "outcomes", index), f"The outcome `{column}` is listed twice. Keep one.")


def _graph_problems(protocol: Protocol) -> Iterator[Problem]:
    if protocol.dag is None:
        return
    dag, treatment = parse_dag(protocol.dag), protocol.trial.treatment.column
    for role, name in [("treatment", treatment), *(("outcome", one) for one in protocol.real_columns)]:
        if name not in dag.parents:
            fix = did_you_mean(name, dag.nodes) or " Add it, with its causes."
            yield Problem(("dag",), f"The {role} `{name}` is not in the graph.{fix}")
    for mark, expected in (("exposure", [treatment]), ("outcome", protocol.outcome_columns)):
        for node in dag.marked(mark):
            if node not in expected:
                yield Problem(("dag",), f"The graph marks `{node}` as [{mark}], and `trial` does not. Move the mark.")
    for node in dag.marked("latent"):
        if node in (treatment, *protocol.outcome_columns, *protocol.covariates):
            yield Problem(("dag",), f"`{node}` is marked [latent], yet the protocol uses it. Remove one of the two.")
    for node in dag.marked("selected"):
        if node in (treatment, *protocol.outcome_columns, *protocol.covariates):
            yield Problem(("dag",), f"`{node}` is marked [selected]. Give the selection a node of its own.")


def _leaks(roles: Roles) -> Iterator[Problem]:
    protocol, data = roles.protocol, roles.protocol.data
    uses: list[tuple[Place, str | None, str]] = [
        (("data", "id"), data.id, "the id"),
        (("data", "cluster"), data.cluster, "the cluster"),
        (("trial", "treatment"), protocol.trial.treatment.column, "the treatment"),
        *((("data", "keep", index), name, "kept as baseline data") for index, name in enumerate(data.keep)),
        *(
            (
                ("design",) if name in protocol.design.baseline_columns else ("trial", "dates"),
                name,
                "read by the design",
            )
            for name in protocol.auxiliary_columns
        ),
        # A covariate that the graph puts after an outcome is left out, with the reason.
        *(
            (("covariates", name), name, "a covariate")
            for name in protocol.covariates
            if name not in roles.consequences
        ),
        *(
            (("trial", "eligibility", index), name, "used for eligibility")
            for index, columns in enumerate(roles.criteria)
            for name in columns
        ),
    ]
    for place, name, use in uses:
        if name in roles.sealed:
            fix = "Use only what is known at time zero."
            if "eligibility" in place and name in protocol.outcome_columns:
                fix = "For units without the outcome, give the outcome `missing: exclude` or `missing: weight`."
            yield Problem(place, f"`{name}` cannot be {use}: it is {roles.sealed[name]}, so it is sealed. {fix}")
    for index, name in enumerate(protocol.outcome_columns):
        if not roles.secret_inputs(name):
            yield Problem(
                ("trial", "outcomes", index),
                f"The outcome `{name}` follows from baseline columns alone, so the design could not be blind to it. "
                "Remove from `covariates` whichever of its inputs is measured after time zero.",
            )


def misfits(protocol: Protocol, analysis: Estimator, plan: DesignPlan, usable: Mapping[str, Kind]) -> Iterator[Problem]:
    trial, outcome = protocol.trial, protocol.outcome(analysis.outcome)
    clustered = protocol.data.cluster is not None
    context = Context(plan, outcome, trial.treatment.column, trial.treatment.kind, trial.estimand, usable, clustered)
    if what := analysis.misfit(context):
        fitting = estimators_for(context)
        fix = f"Use {names(fitting, 'or', most=20)}." if fitting else "No estimator takes this combination."
        yield Problem(("estimator",), f"`{analysis.estimator}` does not take {what}. {fix}")
    else:
        yield from analysis.problems(context)
        yield from sensitivity.problems(analysis, context)


def plan_fits(protocol: Protocol, plan: DesignPlan) -> bool:
    """Whether a design that a search proposes suits the estimand and every analysis."""
    problems = list(plan.problems(protocol.trial.estimand, protocol.trial.treatment.kind, protocol.covariates))
    return not problems and not any(any(misfits(protocol, one, plan, protocol.covariates)) for one in protocol.analyses)


def plan_problems(protocol: Protocol, identification: Identification | None) -> Iterator[Problem]:
    """Without an identification, every covariate is taken to be allowed."""
    left_out = identification.left_out if identification else {}
    usable = {name: kind for name, kind in protocol.covariates.items() if name not in left_out}
    treatment, kind = protocol.trial.treatment.column, protocol.trial.treatment.kind
    kinds: dict[str, Kind] = {**protocol.covariates, treatment: "categorical" if kind == "levels" else "numeric"}

    def formula_problems(formula: str | None, allowed: Collection[str]) -> Iterator[Problem]:
        terms = parse_formula(formula) if formula else ()
        for name in variables_in(terms):
            if name in allowed:
                continue
            if name in left_out:
                fault = f"The graph rules out `{name}`, {left_out[name]}. Remove it from `terms`."
            elif name in (treatment, *protocol.outcome_columns):
                fault = f"`{name}` is {'the treatment' if name == treatment else 'an outcome'}. Remove it from `terms`."
            else:
                fault = f"`{name}` is not a covariate.{did_you_mean(name, allowed) or ' List it under `covariates`.'}"
            yield Problem(("terms",), fault)
        yield from (Problem(("terms",), fault) for fault in kind_faults(terms, kinds))

    plan = protocol.design
    recipes = plan.search or (Recipe(),)
    for index, recipe in enumerate(recipes):
        place: Place = ("design", "search", index) if plan.search else ("design",)
        candidate = plan.following(recipe)
        yield from (problem.under(*place) for problem in candidate.problems(protocol.trial.estimand, kind, usable))
        for problem in formula_problems(candidate.propensity.terms if candidate.propensity else None, usable):
            yield problem.under(*place, "propensity")
        if candidate.known_column not in (None, plan.known_column):
            yield Problem(place, "Known probabilities belong under `design.propensity`, and not in one candidate.")
    if plan.search is None and "rank_by" in plan.model_fields_set:
        yield Problem(("design", "rank_by"), "`rank_by` ranks a search's candidates. Add `search`, or remove it.")
    if plan.gates.max_mde and protocol.trial.outcomes[0].assumed_spread is None:
        wanted = "spread" if protocol.trial.outcomes[0].type == "continuous" else "event_rate"
        yield Problem(
            ("design", "gates", "max_mde"),
            f"`max_mde` needs `assume: {{{wanted}: ...}}` on the primary outcome. Add it.",
        )
    for name in protocol.trial.dates.covariates.keys() - protocol.covariates.keys() if protocol.trial.dates else ():
        yield Problem(
            ("trial", "dates", "covariates", name),
            f"`{name}` is not a covariate.{did_you_mean(name, protocol.covariates)}",
        )
    for index, outcome in enumerate(protocol.trial.outcomes):
        kinds |= outcome.missing_predictors
        for problem in formula_problems(outcome.missing_terms, [*usable, treatment, *outcome.missing_predictors]):
            yield Problem(("trial", "outcomes", index, "missing_terms"), problem.message)
    for index, analysis in enumerate(protocol.analyses):
        problems = []
        if any(analysis.name == earlier.name for earlier in protocol.analyses[:index]):
            problems.append(Problem(("name",), f"Two analyses are named `{analysis.name}`. Rename one."))
        if analysis.outcome in (None, *protocol.outcome_columns):
            problems += [
                problem for recipe in recipes for problem in misfits(protocol, analysis, plan.following(recipe), usable)
            ]
        else:
            fix = did_you_mean(str(analysis.outcome), protocol.outcome_columns) or " List it under `trial.outcomes`."
            problems.append(Problem(("outcome",), f"`{analysis.outcome}` is not an outcome.{fix}"))
        if index == 0 and not problems:  # the primary analysis is also run on the negative controls
            on_controls = filter(None, control_analyses(protocol.trial.outcomes, [analysis]).values())
            problems += [
                problem for one in on_controls for problem in misfits(protocol, one, plan.following(recipes[0]), usable)
            ]
        if isinstance(analysis, ModelBased):
            problems += formula_problems(analysis.terms, [*usable, treatment])
        yield from (problem.under("analyses", index) for problem in problems)
    yield from _control_misfits(protocol, plan.following(recipes[0]), usable)


def _control_misfits(protocol: Protocol, plan: DesignPlan, usable: Mapping[str, Kind]) -> Iterator[Problem]:
    """A sound primary analysis is run on the negative controls too, so it must suit how they treat their gaps."""
    primary = protocol.analyses[0]
    if primary.outcome not in (None, *protocol.outcome_columns) or any(misfits(protocol, primary, plan, usable)):
        return
    for name, analysis in control_analyses(protocol.trial.outcomes, protocol.analyses).items():
        for problem in misfits(protocol, analysis, plan, usable) if analysis and analysis.name == primary.name else ():
            yield Problem(("trial", "outcomes", protocol.outcome_columns.index(name)), problem.message)
