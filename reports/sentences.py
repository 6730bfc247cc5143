"""The result, and the way to it, in words."""

from collections.abc import Sequence

from analyzer.inference import Estimate, is_ratio
from analyzer.results import Result
from designer.plan import DesignPlan
from designer.strategies.adjusting import Adjusting
from designer.summary import DesignSummary
from prespec_core.sandwich import MANY_CLUSTERS
from prespec_core.wording import count
from reports.local_sentences import LOCAL_STRATEGIES, local_finding
from reports.numbers import significant, with_interval
from reports.survival_sentences import survival_subject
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
    if protocol.design.strategy in LOCAL_STRATEGIES:
        return local_finding(result, one, protocol, arm_names(protocol))
    outcome, treatment = protocol.outcome(result.outcome), protocol.trial.treatment
    name, binary, arms = outcome.label or outcome.column, outcome.type == "binary", arm_names(protocol)
    opening, against = f"Under “{arms[treatment.arms.index(level) if level else 1]}”", f"under “{arms[0]}”"
    subject = f"the risk of {name} was" if binary else f"mean {name} was"
    if outcome.type == "time_to_event":
        subject, binary = survival_subject(result, outcome), result.measure != "rmst_difference"
    if is_ratio(result.measure):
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


def variance_sentence(protocol: Protocol, plan: DesignPlan) -> str:
    """`plan` is the design that was built."""
    resampled = [one for one in protocol.analyses if one.variance == "bootstrap"]
    fixed = ", and they take any trimming or matching as fixed" * isinstance(plan, Adjusting)
    sentences = [
        "Standard errors are the sandwich of the stacked estimating equations, so they allow for the fitted "
        f"models{fixed}."
    ] * (len(resampled) < len(protocol.analyses) and plan.strategy != "discontinuity")
    if plan.adjustment.reuses_units and not protocol.data.cluster:
        sentences.append("For a plain comparison of complete outcomes they are Abadie and Imbens\u2019s instead.")
    for one in resampled:
        sentences.append(
            f"The standard error of `{one.name}` is from {one.resamples:,} bootstrap resamples, each with the design "
            "built again."
        )
    if protocol.data.cluster:
        sentences.append(
            f"Variances follow the clusters of `{protocol.data.cluster}`, and where a group compared has fewer than "
            f"{MANY_CLUSTERS} of them, Student's t replaces the normal distribution."
        )
    return " ".join([*sentences, "Intervals are normal and 95%; for ratios they are formed on the log scale."])
