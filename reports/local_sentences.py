"""The answer in words, where the effect is local: to an instrument's compliers, or to a cutoff."""

from collections.abc import Sequence

from analyzer.anderson_rubin import AndersonRubin
from analyzer.inference import Estimate
from analyzer.results import Result
from designer.identification import Identification
from designer.strategies.discontinuity import Discontinuity
from prespec_core.wording import join
from reports.numbers import set_in_words, with_interval
from studies.protocol.model import Protocol

LOCAL_STRATEGIES = ("instrument", "discontinuity")


def local_identification_sentence(identification: Identification) -> str:
    adjusted = join(identification.adjustment_set, most=40)
    opening = (
        "The protocol has no graph, so one was assumed:" if identification.graph_assumed else "In the declared graph"
    )
    if identification.strategy == "instrument":
        claim = "each instrument is tied to the treatment, and to the outcomes only through it"
        claim += f", given {adjusted}" * bool(adjusted)
    else:
        claim = "the running variable causes the treatment, so a cutoff identifies the effect if nothing else jumps"
    return f"{opening} {claim}. Unmeasured causes may confound the treatment."


def _opening(result: Result, protocol: Protocol, arms: Sequence[str]) -> tuple[str, str]:
    """What comes before the size of the effect, and what it is compared with, if anything."""
    plan, treatment = protocol.design, protocol.trial.treatment
    movers = list(plan.baseline_columns)
    if result.estimator == "itt":
        if result.means_by_instrument is None:
            return f"For each further unit of {movers[0]},", ""
        first, second = result.means_by_instrument
        return f"With {movers[0]} = {second},", f"with {movers[0]} = {first}"
    if isinstance(plan, Discontinuity):
        among = ", among those whose treatment it decides" * (result.first_stage_f is not None)
        who = f"At the cutoff of {plan.cutoff:g} in {plan.running}{among}"
    else:
        who = f"Among those whose treatment depends on {join(movers, 'or', most=4)}"
    if treatment.kind == "continuous":
        return f"{who}, for each further unit of {treatment.column},", ""
    return f"{who}, under “{arms[1]}”", f"under “{arms[0]}”"


def _weak_finding(robust: AndersonRubin, comparison: str, scale: float) -> str:
    within = f"95% Anderson-Rubin set {set_in_words(robust, scale)}{', which includes no effect' * robust.holds(0)}"
    if robust.shape == "whole_line":
        return "The data cannot tell the size of the effect or its sign: the 95% Anderson-Rubin set holds every value."
    if robust.shape == "empty":
        return "No one effect fits all the instruments: the 95% Anderson-Rubin set is empty."
    return f"{comparison} ({within}).{' The data put no bound on its size.' * bool(robust.shape)}"


def local_finding(result: Result, one: Estimate, protocol: Protocol, arms: Sequence[str]) -> str:
    outcome, (opening, against) = protocol.outcome(result.outcome), _opening(result, protocol, arms)
    name, binary = outcome.label or outcome.column, outcome.type == "binary"
    subject = f"the risk of {name} was" if binary else f"mean {name} was"
    if result.measure != "difference":
        scale, (estimate, lower, upper) = 1, with_interval(one, result.measure)
        subject = f"the odds of {name} were" if result.measure == "odds_ratio" else subject
        size = f"{estimate} times as high as {against}"
    else:
        sign = -1 if one.estimate < 0 else 1  # the limits follow the direction that the sentence names
        scale = sign * (100 if binary else 1)
        estimate, *limits = with_interval(one, result.measure, scale)
        (lower, upper), unit = limits[::sign], "percentage points" if binary else outcome.unit
        size = " ".join(
            filter(None, [estimate, unit, "lower" if sign < 0 else "higher", against and f"than {against}"])
        )
    comparison, robust = f"{opening} {subject} an estimated {size}", result.anderson_rubin
    if robust and result.weak:
        return _weak_finding(robust, comparison, scale)
    kind = "bias-corrected " * (result.at_cutoff is not None)
    null = ", which includes no effect" * (one.p_value >= 0.05)
    finding = f"{comparison} ({kind}95% confidence interval {lower} to {upper}{null})."
    if robust and robust.shape == "empty":
        return f"{finding} But no one effect fits all the instruments: the Anderson-Rubin set is empty."
    if robust and robust.holds(0) != (one.p_value >= 0.05):
        verdict = "includes no effect" if robust.holds(0) else "leaves out an effect of 0"
        return f"{finding} The safer Anderson-Rubin set, {set_in_words(robust, scale)}, {verdict}."
    return finding
