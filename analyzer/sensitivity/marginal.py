"""The range of weighted estimates if each unit's true odds of treatment lie within a factor of the fitted ones."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import BaseModel

from analyzer.estimators.base import Context, Estimator
from analyzer.inference import ArmMeans, Estimate, Measure, contrasts, is_ratio
from analyzer.sample import Sample
from analyzer.sensitivity.base import Finding, Method, centred, tipping_point
from designer.adjustment.weighting import Weighting
from designer.estimand import Estimand
from prespec_core.parallel import in_parallel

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


class _Arm:
    """An arm's units in order of outcome.

    A weight is 1 if the unit's own arm is in the population, plus its odds of being in the other arm if that is.
    """

    def __init__(self, sample: Sample, arm: int) -> None:
        units = np.flatnonzero(sample.arms[arm] & sample.observed)
        self.units = units = units[np.argsort(sample.values[units], kind="stable")]
        self.values, self.whole = sample.values[units], sample.propensity_weights.values[units]
        self.fixed = sample.observation_weights.values[units] * (sample.frozen.estimand.focal_arm in (None, bool(arm)))
        self.centre = float(np.average(self.values, weights=self.whole))
        powers = np.stack([np.ones(units.size), self.values - self.centre])
        self.of_fixed = powers @ self.fixed
        self.of_odds = np.pad(np.cumsum(powers * (self.whole - self.fixed), axis=1), ((0, 0), (1, 0)))

    def extreme(self, factor: float) -> tuple[float, int]:
        """The greatest mean, or for a factor under 1 the least, and how many values lie below it.

        The odds of those above it are multiplied by the factor, and the others' divided. Each round moves the mean on.
        """
        mean = self.centre
        while True:
            below = int(np.searchsorted(self.values, mean, "right" if factor >= 1 else "left"))
            lower, everyone = self.of_odds[:, below], self.of_odds[:, -1]
            weight, total = self.of_fixed + lower / factor + (everyone - lower) * factor
            mean, earlier = self.centre + total / weight, mean
            if (mean - earlier) * (factor - 1) <= 0:
                return mean, below


class Extremes:
    """The means that give the greatest effect, or with a direction of -1 the least."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.arms = sample, [_Arm(sample, arm) for arm in range(2)]

    def _factors(self, strength: float, direction: int) -> tuple[float, float]:
        return float(strength) ** -direction, float(strength) ** direction

    def difference(self, strength: float, direction: int) -> float:
        control, treated = map(_Arm.extreme, self.arms, self._factors(strength, direction))
        return treated[0] - control[0]

    def means(self, strength: float, direction: int) -> ArmMeans:
        sample = self.sample
        means, (by_weight, by_seen) = np.zeros(2), np.zeros((2, 2, sample.frozen.size))
        for row, (arm, factor) in enumerate(zip(self.arms, self._factors(strength, direction), strict=True)):
            means[row], below = arm.extreme(factor)
            factors = np.repeat([1 / factor, factor], [below, arm.units.size - below])
            # A factor changes only where the residual is 0, so the slopes may take the factors as fixed.
            by_whole, by_fixed = arm.whole * factors, arm.fixed * (1 - factors)
            residuals = (arm.values - means[row]) / (by_whole.sum() + by_fixed.sum())
            by_weight[row, arm.units], by_seen[row, arm.units] = by_whole * residuals, by_fixed * residuals
        return ArmMeans(means, [(sample.propensity_weights, by_weight), (sample.observation_weights, by_seen)])

    def estimate(self, measure: Measure, strength: float, direction: int) -> Estimate:
        return contrasts(self.means(strength, direction), measure, self.sample)[0]

    def bound(self, measure: Measure, strength: float) -> Bound:
        least, most = (self.estimate(measure, strength, direction) for direction in (-1, 1))
        return Bound(
            strength=strength, lowest=least.estimate, highest=most.estimate, lower=least.lower, upper=most.upper
        )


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
        sign, extremes = -1 if effect < 0 else 1, Extremes(sample)

        def estimate_margin(strength: float) -> float:
            return sign * extremes.difference(strength, -sign)

        def limit_margin(strength: float) -> float:
            weakest = extremes.estimate(measure, strength, -sign)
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
        bounds = list(in_parallel(partial(extremes.bound, measure), STRENGTHS[: 1 if sample.is_dry_run else None]))
        return MarginalBounds(estimate=estimate, limit=limit, bounds=bounds, finding=finding)

    def describe(self) -> str:
        return (
            "Each unit's odds of treatment could differ from the fitted ones by up to a factor Lambda, and the "
            "least and greatest weighted estimates were found. Each was given its own sandwich interval, and the outer "
            "limits of the two allow for sampling error. The bounds are valid, and may be wider than they need be."
        )
