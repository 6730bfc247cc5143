"""The result, and the way to it, in words."""

from analyzer.inference import MANY_CLUSTERS
from analyzer.results import Result
from reports.numbers import with_interval
from studies.protocol.model import Protocol


def arm_names(protocol: Protocol) -> tuple[str, str]:
    """The treated arm's, then the controls'."""
    strategies, treatment = protocol.trial.strategies, protocol.trial.treatment
    if strategies:
        return strategies.treated, strategies.control
    return f"{treatment.column} = {treatment.treated}", f"{treatment.column} = {treatment.control}"


def result_sentence(result: Result, protocol: Protocol) -> str:
    outcome = protocol.outcome(result.outcome)
    name = outcome.label or outcome.column
    if result.estimate is None:
        return f"The effect on {name} could not be estimated. {result.error}"
    treated, control = (f"“{arm}”" for arm in arm_names(protocol))
    binary = outcome.type == "binary"
    subject = f"the risk of {name}" if binary else f"mean {name}"
    if result.measure != "difference":
        estimate, lower, upper = with_interval(result)
        subject = f"the odds of {name}" if result.measure == "odds_ratio" else subject
        verb = "were" if result.measure == "odds_ratio" else "was"
        finding = f"Under {treated}, {subject} {verb} an estimated {estimate} times as high as under {control}"
    else:
        # The limits follow the direction that the sentence names.
        sign = -1 if result.estimate < 0 else 1
        estimate, *limits = with_interval(result, sign * (100 if binary else 1))
        lower, upper = limits[::sign]
        unit = " percentage points" if binary else f" {outcome.unit}" if outcome.unit else ""
        direction = "lower" if sign < 0 else "higher"
        finding = f"Under {treated}, {subject} was an estimated {estimate}{unit} {direction} than under {control}"
    sentence = f"{finding} (95% confidence interval {lower} to {upper})."
    if result.p_value is not None and result.p_value >= 0.05:
        sentence += " The interval includes no effect."
    return sentence


def variance_sentence(protocol: Protocol) -> str:
    sentence = (
        "Standard errors are the sandwich of the stacked estimating equations, so they allow for the fitted models, "
        "and they take any trimming or matching as fixed. "
    )
    if protocol.data.cluster:
        sentence += (
            f"They are clustered on `{protocol.data.cluster}`, and where an arm has fewer than {MANY_CLUSTERS} "
            "clusters, Student's t replaces the normal distribution. "
        )
    return sentence + "Intervals are normal and 95%; for ratios they are formed on the log scale."
