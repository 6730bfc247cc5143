"""The result, and the way to it, in words."""

from collections.abc import Collection, Sequence

from analyzer.anderson_rubin import AndersonRubin
from analyzer.inference import Estimate, is_ratio
from analyzer.results import Result
from designer.estimand import Estimand
from designer.plan import DesignPlan
from designer.strategies.adjusting import Adjusting, population_of
from designer.strategies.discontinuity import Discontinuity
from designer.summary import DesignSummary
from prespec_core.sandwich import MANY_CLUSTERS
from prespec_core.wording import count, join
from reports.numbers import set_in_words, significant, with_interval
from reports.survival_sentences import survival_subject
from studies.protocol.model import Protocol

_NULL = ", which includes no effect"
_WITHOUT_INTERVAL = ("s_learner", "t_learner", "x_learner", "tarnet")


def arm_names(protocol: Protocol) -> list[str]:
    """The control's first."""
    strategies, treatment = protocol.trial.strategies, protocol.trial.treatment
    if strategies and treatment.kind == "binary":
        return [strategies.control, strategies.treated]
    return [f"{treatment.column} = {value}" for value in treatment.arms]


def arm_order(arms: int) -> list[int]:
    """As they are shown: of two, the treated first."""
    return [1, 0] if arms == 2 else list(range(arms))


def estimand_in_words(protocol: Protocol) -> str:
    estimand = protocol.trial.estimand
    if estimand is Estimand.LATE:
        where = "in the compliers, whose treatment the instrument decides"
        return f"the local average effect {'at the cutoff' if isinstance(protocol.design, Discontinuity) else where}"
    if population := population_of(protocol.design):
        return f"the average effect in {population.label or 'the population of the outside sample'}"
    return estimand.description


def population_in_words(summary: DesignSummary, estimands: Collection[str]) -> str:
    """A design with an instrument records whom each of its two estimands would describe."""
    compliers = summary.population.removesuffix(" (for an ITT, all of them)")
    if Estimand.ITT not in estimands:
        return compliers
    return summary.population if len(set(estimands)) > 1 else compliers.removeprefix("the compliers among ")


def counts_by_arm(counts: Sequence[int], summary: DesignSummary) -> str:
    if len(counts) == 2:
        return f"{counts[1]:,} treated, {count(counts[0], 'control')}"
    if len(counts) == 1:
        return count(counts[0], "unit")
    return ", ".join(f"{number:,} in {arm.name}" for number, arm in zip(counts, summary.arms, strict=True))


def _opening(result: Result, level: str | None, protocol: Protocol) -> tuple[str, str]:
    """What comes before the outcome's name, and what it is compared with, if anything."""
    plan, treatment, arms = protocol.design, protocol.trial.treatment, arm_names(protocol)
    movers, whom = list(plan.baseline_columns), ""
    if result.estimator == "itt":
        if result.means_by_instrument is None:
            return f"For each further unit of {movers[0]},", ""
        first, second = result.means_by_instrument
        return f"With {movers[0]} = {second},", f"with {movers[0]} = {first}"
    if isinstance(plan, Discontinuity):
        among = ", among those whose treatment it decides" * (result.first_stage_f is not None)
        whom = f"At the cutoff of {plan.cutoff:g} in {plan.running}{among}, "
    elif plan.strategy == "instrument":
        whom = f"Among those whose treatment depends on {join(movers, 'or', most=4)}, "
    if treatment.kind == "continuous":
        return f"{whom}{'for' if whom else 'For'} each further unit of {treatment.column},", ""
    arm = arms[treatment.arms.index(level) if level else 1]
    return f"{whom}under “{arm}”" if whom else f"Under “{arm}”,", f"under “{arms[0]}”"


def _subject(result: Result, protocol: Protocol) -> tuple[str, str | None, int]:
    """Such as "the risk of death was", then the unit of a difference in it, and the factor that gives that unit."""
    outcome = protocol.outcome(result.outcome)
    name, is_risk = outcome.label or outcome.column, outcome.type == "binary"
    subject = f"the risk of {name} was" if is_risk else f"mean {name} was"
    if outcome.type == "time_to_event":
        subject, is_risk = survival_subject(result, outcome), result.measure != "rmst_difference"
    if result.measure == "odds_ratio":
        subject = f"the odds of {name} were"
    return (subject, "percentage points", 100) if is_risk else (subject, outcome.unit, 1)


def _with_robust_set(comparison: str, interval: str, result: Result, robust: AndersonRubin, scale: int) -> str:
    within, null = set_in_words(robust, scale), robust.holds(0)
    if result.weak:
        if robust.shape == "whole_line":
            return (
                "The data cannot tell the size of the effect or its sign: the 95% Anderson-Rubin set holds every value."
            )
        if robust.shape == "empty":
            return "No one effect fits all the instruments: the 95% Anderson-Rubin set is empty."
        unbounded = " The data put no bound on its size." * bool(robust.shape)
        return f"{comparison} (95% Anderson-Rubin set {within}{_NULL * null}).{unbounded}"
    finding = f"{comparison}{interval}."
    if robust.shape == "empty":
        return f"{finding} But no one effect fits all the instruments: the Anderson-Rubin set is empty."
    if null != (_NULL in interval):
        verdict = "includes no effect" if null else "leaves out an effect of 0"
        return f"{finding} The safer Anderson-Rubin set, {within}, {verdict}."
    return finding


def _finding(result: Result, level: str | None, one: Estimate | float, protocol: Protocol) -> str:
    """`one` is a bare number where the method has no valid interval."""
    (opening, against), (subject, unit, scale) = _opening(result, level, protocol), _subject(result, protocol)
    value, ratio = one.estimate if isinstance(one, Estimate) else one, is_ratio(result.measure)

    def shown(scale: int) -> tuple[str, ...]:
        return with_interval(one, result.measure, scale) if isinstance(one, Estimate) else (significant(scale * one),)

    if ratio:
        scale, size = 1, f"an estimated {shown(1)[0]} times as high{f' as {against}' * bool(against)}"
    elif not shown(scale)[0].strip("0."):  # it has no direction, to the digits that its interval allows
        size = f"estimated to be about the same{f' as {against}' * bool(against)}"
    else:
        scale *= -1 if value < 0 else 1  # the limits follow the direction that the sentence names
        words = [shown(scale)[0], unit, "lower" if value < 0 else "higher", against and f"than {against}"]
        size = f"an estimated {' '.join(filter(None, words))}"
    comparison = f"{opening} {subject} {size}"
    if not isinstance(one, Estimate):
        return f"{comparison} (no confidence interval)."
    limits = " to ".join(shown(scale)[1:][:: 1 if scale > 0 else -1])
    if size.startswith("estimated"):
        limits = f"for the difference {limits}{f' {unit}' if unit else ''}"
    kind = "bias-corrected " * (result.at_cutoff is not None)
    interval = f" ({kind}95% confidence interval {limits}{_NULL * (one.p_value >= 0.05)})"
    robust = result.anderson_rubin
    return _with_robust_set(comparison, interval, result, robust, scale) if robust else f"{comparison}{interval}."


def result_sentence(result: Result, protocol: Protocol) -> str:
    if result.error:
        outcome = protocol.outcome(result.outcome)
        return f"The effect on {outcome.label or outcome.column} could not be estimated. {result.error}"
    findings = [_finding(result, level, one, protocol) for level, one in result.estimates.items()]
    if not findings and result.estimate is not None:
        findings = [_finding(result, None, result.estimate, protocol)]
    return " ".join([*findings, *filter(None, [result.reading])])


def variance_sentence(protocol: Protocol, plan: DesignPlan) -> str:
    """`plan` is the design that was built."""
    analyses = [one for one in protocol.analyses if one.estimator not in _WITHOUT_INTERVAL]
    if not analyses:
        return "No standard error or interval is given, since a learner\u2019s bias can exceed its standard error."
    resampled = [one for one in analyses if one.variance == "bootstrap"]
    fixed = ", and they take any trimming or matching as fixed" * isinstance(plan, Adjusting)
    sentences = [
        "Standard errors are the sandwich of the stacked estimating equations, so they allow for the fitted "
        f"models{fixed}."
    ] * (len(resampled) < len(analyses) and plan.strategy != "discontinuity")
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
    kind = "Intervals are 95%" if protocol.data.cluster else "Intervals are normal and 95%"
    ratios = "; for ratios they are formed on the log scale" * any(is_ratio(one.measure) for one in analyses)
    return " ".join([*sentences, f"{kind}{ratios}."])
