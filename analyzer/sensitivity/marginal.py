"""The range of weighted estimates if each unit's true odds of treatment lie within a factor of the fitted ones."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import BaseModel

from analyzer.estimators.base import Context, Estimator
from analyzer.inference import ArmMeans, Estimate, Measure, contrasts, is_ratio
from analyzer.sample import Sample
from analyzer.sensitivity.base import Finding, Method, centred, tipping_point
from designer.adjustment.weighting import Weighting
from designer.estimand import Estimand
from prespec_core.arrays import Floats

if TYPE_CHECKING:
    from analyzer.results import Result

STRENGTHS = (1, 1.1, 1.25, 1.5, 2, 3, 5)
STRONGEST = 100


class Bound(BaseModel):
    strength: float  # Lambda
    lowest: float  # the range of estimates, without sampling error
    highest: float
    lower: float  # that range with it
    upper: float


class MarginalBounds(Finding):
    """The Lambdas at which no effect is reached. None means beyond 100."""

    estimate: float | None = None  # by the range of estimates
    limit: float | None = None  # by its 95% interval
    bounds: tuple[Bound, ...] = ()


def _greatest_mean(values: Floats, fixed: Floats, odds: Floats, strength: float) -> Floats:
    """The factors on the odds that maximise the mean under weights of fixed + odds x factor.

    They are high exactly where a value is above that mean. Each round raises the mean until it is found.
    """
    mean = np.average(values, weights=fixed + odds)
    while True:
        factors = np.where(values > mean, strength, 1 / strength)
        mean, earlier = np.average(values, weights=fixed + odds * factors), mean
        if mean <= earlier:
            return factors


def extreme_means(sample: Sample, strength: float, direction: int) -> ArmMeans:
    """The means that give the greatest effect, or with a direction of -1 the least.

    A weight is 1 if the unit's own arm is in the population, plus its odds of being in the other arm if that is.
    """
    weights, seen, focal = sample.propensity_weights, sample.observation_weights, sample.frozen.estimand.focal_arm
    means, by_weight, by_seen = np.zeros(2), np.zeros((2, sample.frozen.size)), np.zeros((2, sample.frozen.size))
    for row, arm in enumerate(sample.arms):
        units = np.flatnonzero(arm & sample.observed)
        values, whole = sample.values[units], weights.values[units]
        fixed = seen.values[units] * (focal in (None, bool(row)))
        factors = _greatest_mean(values * (direction if row else -direction), fixed, whole - fixed, strength)
        tilted = fixed + (whole - fixed) * factors
        means[row] = np.average(values, weights=tilted)
        # A factor changes only where the residual is 0, so the slopes may take the factors as fixed.
        residuals = (values - means[row]) / tilted.sum()
        by_weight[row, units], by_seen[row, units] = whole * factors * residuals, fixed * (1 - factors) * residuals
    return ArmMeans(means, [(weights, by_weight), (seen, by_seen)])


def _extreme(sample: Sample, measure: Measure, strength: float, direction: int) -> Estimate:
    return contrasts(extreme_means(sample, strength, direction), measure, sample)[0]


def _bound(sample: Sample, measure: Measure, strength: float) -> Bound:
    least, most = (_extreme(sample, measure, strength, direction) for direction in (-1, 1))
    return Bound(strength=strength, lowest=least.estimate, highest=most.estimate, lower=least.lower, upper=most.upper)


def _fold(strength: float | None) -> str:
    return f"more than {STRONGEST}-fold" if strength is None else f"{strength:.2f}-fold"


class Marginal(Method):
    title: ClassVar[str] = "The marginal sensitivity model"
    finds: ClassVar[type[Finding]] = MarginalBounds
    estimators: ClassVar[tuple[str, ...]] = ("difference",)
    references: ClassVar[tuple[str, ...]] = (
        "Tan Z (2006). A distributional approach for causal inference using propensity scores. Journal of the "
        "American Statistical Association 101:1619-1637.",
        "Zhao Q, Small DS, Bhattacharya BB (2019). Sensitivity analysis for inverse probability weighting estimators "
        "via the percentile bootstrap. Journal of the Royal Statistical Society B 81:735-761.",
    )

    def misfits(self, analysis: Estimator, context: Context) -> Iterator[tuple[str, str | None]]:
        yield from super().misfits(analysis, context)
        method = context.plan.adjustment
        if not isinstance(method, Weighting):
            yield f"`method: {method.method}`", "Design by `method: weighting`"
        elif method.truncate:
            yield "truncated weights, which no longer follow the odds of treatment", "Remove `truncate`"
        if context.estimand is Estimand.ATO:
            yield "the ATO, whose population would move with the hidden bias", "Estimate the ATE, ATT or ATC"
        if context.outcome.type == "continuous" and analysis.measure != "difference":
            yield "a ratio of means, whose bounds need not exist", "Set `measure: difference`"

    def assess(self, analysis: Estimator, sample: Sample, result: "Result") -> MarginalBounds:
        measure, (effect, nearer) = result.measure, centred(result)
        sign = -1 if effect < 0 else 1

        def estimate_margin(strength: float) -> float:
            return sign * float(np.diff(extreme_means(sample, strength, -sign).values)[0])

        def limit_margin(strength: float) -> float:
            weakest = _extreme(sample, measure, strength, -sign)
            return sign * ((weakest.lower if sign > 0 else weakest.upper) - is_ratio(measure))

        estimate = tipping_point(estimate_margin, STRONGEST)
        limit = tipping_point(limit_margin, STRONGEST) if nearer else 1.0
        interval = (
            "Chance alone could already explain it."
            if limit == 1
            else f"Allowing for sampling error, the conclusion holds until they change {_fold(limit)}."
        )
        finding = (
            "To explain the estimate away, something unmeasured would have to raise or lower units' odds of treatment "
            f"{_fold(estimate)} from what their covariates predict. {interval}"
        )
        bounds = [_bound(sample, measure, strength) for strength in STRENGTHS[: 1 if sample.is_dry_run else None]]
        return MarginalBounds(estimate=estimate, limit=limit, bounds=bounds, finding=finding)

    def describe(self) -> str:
        return (
            "Each unit's odds of treatment could differ from the fitted ones by up to a factor Lambda, and the "
            "least and greatest weighted estimates were found. Each was given its own sandwich interval, and the outer "
            "limits of the two allow for sampling error. The bounds are valid, and may be wider than they need be."
        )
