"""What an analysis of a time to an event measured, in words."""

from analyzer.outcome import Outcome
from analyzer.results import Result


def event_name(outcome: Outcome) -> str:
    return outcome.label or outcome.event or outcome.column


def survival_subject(result: Result, outcome: Outcome) -> str:
    """Such as "the risk of death by 5 years was"."""
    name = event_name(outcome)
    if result.horizon is None:
        return f"the hazard of {name} was"
    horizon = f"{result.horizon:,.10g} {outcome.unit}" if outcome.unit else f"time {result.horizon:,.10g}"
    if result.measure == "rmst_difference":
        return f"the mean time without {name}, up to {horizon}, was"
    return f"the risk of {name} by {horizon} was"
