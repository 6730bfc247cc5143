"""Whether a protocol describes a panel that can be read, wide or long."""

from collections.abc import Iterator

from designer.panel.layout import THE_OUTCOME
from designer.strategies.differences import DifferenceInDifferences
from prespec_core.errors import Problem
from prespec_core.wording import did_you_mean
from studies.protocol.roles import Roles

_PERIOD, _BASELINE = ("data", "period"), ("design", "baseline")


def panel_problems(roles: Roles) -> Iterator[Problem]:
    protocol, plan, period = roles.protocol, roles.protocol.design, roles.protocol.data.period
    if not isinstance(plan, DifferenceInDifferences):
        if period:
            yield Problem(
                _PERIOD,
                f"`data.period` is for `strategy: difference_in_differences`, and `{plan.strategy}` needs a row a "
                "unit. Remove it, or change the strategy.",
            )
        return
    for index, outcome in enumerate(protocol.trial.outcomes):
        if outcome.type == "time_to_event":
            yield Problem(
                ("trial", "outcomes", index, "type"),
                "A time to an event has no earlier value to take a change from. Use a continuous or binary outcome.",
            )
    if bool(period) == bool(plan.baseline):
        yield Problem(
            _BASELINE,
            "Give `design.baseline`, the outcome's earlier column, for a table with a row a unit, or `data.id` and "
            f"`data.period` for one with a row for each unit and period{', and not both' if period else ''}.",
        )
    else:
        yield from _long_problems(roles, period) if period else _wide_problems(roles, plan)


def _wide_problems(roles: Roles, plan: DifferenceInDifferences) -> Iterator[Problem]:
    outcomes = roles.protocol.outcome_columns
    named = [name or outcomes[0] for name in plan.baseline]
    for name in plan.baseline.keys() - {THE_OUTCOME, *outcomes}:
        yield Problem((*_BASELINE, name), f"`{name}` is not an outcome.{did_you_mean(name, outcomes)}")
    for name in outcomes:
        if name not in named:
            yield Problem(
                _BASELINE, f"`{name}` has no baseline. Give each outcome its own: `baseline: {{{name}: COLUMN, ...}}`."
            )
    columns = [name for earlier in plan.baseline.values() for name in earlier]
    for index, name in enumerate(columns):
        if name in (*columns[:index], *roles.structural):
            yield Problem(_BASELINE, f"`{name}` has another role already. Name an earlier measurement of the outcome.")


def _long_problems(roles: Roles, period: str) -> Iterator[Problem]:
    protocol = roles.protocol
    if not protocol.data.id:
        yield Problem(_PERIOD, "`data.period` needs `data.id`, which says whose row each is. Add it.")
    if roles.structural.count(period) > 1 or period in protocol.covariates or period in roles.sealed:
        yield Problem(_PERIOD, f"`{period}` is the period, so it can have no other role. Remove the other.")
    for index, outcome in enumerate(protocol.trial.outcomes):
        if outcome.missing == "weight":
            yield Problem(
                ("trial", "outcomes", index, "missing"),
                "`missing: weight` is not for a long table: it does not show whether a unit that left went on to be "
                "treated. Use `missing: exclude`.",
            )
    for index, columns in enumerate(roles.criteria):
        if any(roles.follow_the_period([name]) for name in columns) and not roles.follow_the_period(columns):
            yield Problem(
                ("trial", "eligibility", index),
                f"A criterion chooses periods, by `{period}` alone, or units, by their first period's values. This "
                "one mixes the two: split it. Units already treated in the first period are left out without one.",
            )
