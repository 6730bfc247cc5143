"""The result, and the way to it, in words."""

from collections.abc import Sequence

from analyzer.inference import MANY_CLUSTERS, Estimate
from analyzer.results import Result
from designer.summary import DesignSummary
from prespec_core.wording import count
from reports.numbers import significant, with_interval
from studies.protocol.model import Protocol


def arm_names(protocol: Protocol) -> list[str]:
    """The control's first."""
    strategies, treatment = protocol.trial.strategies, protocol.trial.treatment
    if strategies and treatment.kind == "binary":
        return [strategies.control, strategies.treated]
    return [f"{treatment.column} = {value}" for value in treatment.arms]


def counts_by_arm(counts: Sequence[int], summary: DesignSummary) -> str:
    if len(counts) == 2:
        return f"{counts[1]:,} treated, {count(counts[0], 'control')}"
    if len(counts) == 1:
        return count(counts[0], "unit")
    return ", ".join(f"{number:,} in {arm.name}" for number, arm in zip(counts, summary.arms, strict=True))


def _finding(result: Result, level: str | None, one: Estimate, protocol: Protocol) -> str:
    outcome, treatment = protocol.outcome(result.outcome), protocol.trial.treatment
    name, binary, arms = outcome.label or outcome.column, outcome.type == "binary", arm_names(protocol)
    opening, against = f"Under “{arms[treatment.arms.index(level) if level else 1]}”", f"under “{arms[0]}”"
    subject = f"the risk of {name} was" if binary else f"mean {name} was"
    if result.measure != "difference":
        estimate, lower, upper = with_interval(one, result.measure)
        subject = f"the odds of {name} were" if result.measure == "odds_ratio" else subject
        finding = f"{opening}, {subject} an estimated {estimate} times as high as {against}"
    else:
        # The limits follow the direction that the sentence names.
        sign = -1 if one.estimate < 0 else 1
        estimate, *limits = with_interval(one, result.measure, sign * (100 if binary else 1))
        lower, upper = limits[::sign]
        unit = " percentage points" if binary else f" {outcome.unit}" if outcome.unit else ""
        size = f"an estimated {estimate}{unit} {'lower' if sign < 0 else 'higher'}"
        finding = f"{opening}, {subject} {size} than {against}"
        if treatment.kind == "continuous":
            finding = f"For each further unit of {treatment.column}, {subject} {size}"
    return (
        f"{finding} (95% confidence interval {lower} to {upper}{', which includes no effect' * (one.p_value >= 0.05)})."
    )


def result_sentence(result: Result, protocol: Protocol) -> str:
    if result.error:
        outcome = protocol.outcome(result.outcome)
        return f"The effect on {outcome.label or outcome.column} could not be estimated. {result.error}"
    findings = [_finding(result, level, one, protocol) for level, one in result.estimates.items()]
    if not findings and result.estimate is not None:
        findings = [f"The estimated {result.measure.replace('_', ' ')} is {significant(result.estimate)}."]
    return " ".join([*findings, *filter(None, [result.reading])])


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
