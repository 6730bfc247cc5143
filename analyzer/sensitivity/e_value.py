"""How strongly a hidden confounder must be tied to both treatment and outcome to explain the effect away."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from analyzer.estimators.base import Context, Estimator
from analyzer.inference import contrasts
from analyzer.sample import Sample
from analyzer.sensitivity.base import AVERAGING, Finding, Method, away_from_null, centred, rough
from prespec_core.errors import Refusal

if TYPE_CHECKING:
    from analyzer.results import Result

RARE = 0.15
LOG_RATIO_A_SPREAD = 0.91


class EValues(Finding):
    estimate: float | None = None
    limit: float | None = None  # 1 where the interval includes no effect
    risk_ratio: float | None = None  # what the estimate was taken to be
    notes: tuple[str, ...] = ()  # how it was converted


def e_value(log_ratio: float) -> float:
    ratio = math.exp(min(abs(log_ratio), 300))
    return ratio + math.sqrt(ratio * (ratio - 1))


def _common_hazard(log_ratio: float) -> float:
    """The log of (1 - 0.5^sqrt(HR)) / (1 - 0.5^sqrt(1/HR))."""
    more, less = (math.expm1(-math.log(2) * math.exp(sign * log_ratio / 2)) for sign in (1, -1))
    return math.log(more / less)


def _spread(sample: Sample) -> float:
    """The root of the arms' mean variance, under the design's weights."""
    weights = sample.design_weights.values
    spread = math.sqrt(np.mean([np.cov(sample.values, aweights=weights * arm, ddof=0) for arm in sample.arms]))
    if not spread:
        raise Refusal("The outcome does not vary within the arms, so its difference cannot be standardised.")
    return spread


def _as_log_risk_ratios(analysis: Estimator, sample: Sample, result: "Result") -> tuple[float, float, str | None]:
    """The estimate, its nearer limit, and how they were converted."""
    estimate, limit = centred(result)
    if result.measure == "ratio":
        if sample.values.min() < 0:
            raise Refusal("A ratio of means has an E-value only if the outcome is never negative.")
        return estimate, limit, None
    if result.measure == "difference" and sample.outcome.type == "continuous":
        spread = _spread(sample)
        how = f"The difference d, in standard deviations of {rough(spread)}, was taken as a risk ratio of exp(0.91 d)."
        return LOG_RATIO_A_SPREAD * estimate / spread, LOG_RATIO_A_SPREAD * limit / spread, how
    if result.measure == "difference":
        means = analysis.arm_means(sample)
        if means.values.min() <= 1e-8:
            raise Refusal("An arm's estimated risk is not above 0, so there is no risk ratio to give an E-value for.")
        ratio, its_limit = away_from_null(contrasts(means, "ratio", sample)[0], "ratio")
        return ratio, its_limit if limit else 0, "The difference is explained away when the ratio of the two risks is."
    risks = [arm.risk[-1] for arm in result.curves.arms] if result.curves else [arm.mean for arm in result.arms]
    what = f"The {result.measure.replace('_', ' ')}"
    if all(risk is not None and risk < RARE for risk in risks):
        return estimate, limit, f"{what} was taken as a risk ratio, since both risks are under {RARE:.0%}."
    if result.measure == "odds_ratio":
        return estimate / 2, limit / 2, f"{what}'s square root was taken as a risk ratio, since the event is common."
    how = f"{what} was converted to a risk ratio by VanderWeele's approximation for a common event."
    return _common_hazard(estimate), _common_hazard(limit), how


class EValue(Method):
    title: ClassVar[str] = "E-value"
    finds: ClassVar[type[Finding]] = EValues
    estimators: ClassVar[tuple[str, ...]] = (*AVERAGING, "dml", "g_estimation")
    references: ClassVar[tuple[str, ...]] = (
        "VanderWeele TJ, Ding P (2017). Sensitivity analysis in observational research: introducing the E-value. "
        "Annals of Internal Medicine 167:268-274.",
        "VanderWeele TJ (2020). Optimal approximate conversions of odds ratios and hazard ratios to risk ratios. "
        "Biometrics 76:746-752.",
    )

    def misfits(self, analysis: Estimator, context: Context) -> Iterator[tuple[str, str | None]]:
        yield from super().misfits(analysis, context)
        if analysis.estimator == "g_estimation" and context.outcome.type == "binary":
            yield "`g_estimation` of a binary outcome, which gives no risk ratio", "Move it to an `aipw` analysis"
        if analysis.measure == "rmst_difference":
            yield "a difference of restricted means", "Move it to an analysis with `measure: ratio`"
        if analysis.measure == "hazard_ratio" and context.outcome.competing:
            yield "a cause-specific hazard ratio, which gives no risk ratio", "Move it to a `kaplan_meier` analysis"

    def assess(self, analysis: Estimator, sample: Sample, result: "Result") -> EValues:
        log_ratio, log_limit, how = _as_log_risk_ratios(analysis, sample, result)
        estimate, limit = e_value(log_ratio), e_value(log_limit)
        interval = (
            f"Ratios of {limit:,.2f} could make the interval include no effect."
            if log_limit
            else "Chance alone could already explain it."
        )
        return EValues(
            estimate=estimate,
            limit=limit,
            risk_ratio=math.exp(np.clip(log_ratio, -300, 300)),
            notes=[how] if how else [],
            finding=(
                "To explain the estimate away, an unmeasured confounder would have to be tied to both the treatment "
                f"and the outcome by risk ratios of {'about ' * bool(how)}{estimate:,.2f} each, beyond the measured "
                f"covariates, or more weakly to one and more strongly to the other. {interval}"
            ),
        )

    def describe(self) -> str:
        return (
            "The E-value of a risk ratio R, inverted if it is under 1, is R + sqrt(R(R - 1)). It was computed for the "
            "estimate and for the confidence limit nearer to no effect."
        )
