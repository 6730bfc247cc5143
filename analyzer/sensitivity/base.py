"""What every sensitivity analysis declares, and what it finds."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, ClassVar

from pydantic import BaseModel

from analyzer.estimators.base import Context, Estimator
from analyzer.inference import Estimate, is_ratio
from analyzer.sample import Sample
from designer.plan import TreatmentKind
from prespec_core.settings import Settings
from prespec_core.wording import names

if TYPE_CHECKING:
    from analyzer.results import Result

# Those that estimate each arm's mean, or the ratio of their hazards, in the estimand's population.
AVERAGING = (
    "difference",
    "horvitz_thompson",
    "regression",
    "standardization",
    "propensity_standardization",
    "msm",
    "aipw",
    "tmle",
    "kaplan_meier",
    "cox",
)


class Finding(BaseModel):
    """One that failed holds its error and nothing else."""

    finding: str | None = None  # in plain words
    error: str | None = None


class Method(Settings):
    title: ClassVar[str]
    finds: ClassVar[type[Finding]]
    estimators: ClassVar[tuple[str, ...]]
    strategies: ClassVar[tuple[str, ...]] = ("backdoor",)
    kinds: ClassVar[tuple[TreatmentKind, ...]] = ("binary",)

    @abstractmethod
    def assess(self, analysis: Estimator, sample: Sample, result: "Result") -> Finding:
        """`result` has one estimate, with an interval. Raises Refusal where nothing can be said."""

    @abstractmethod
    def describe(self) -> str:
        """The paragraph for the report's methods section."""

    def misfits(self, analysis: Estimator, context: Context) -> Iterator[tuple[str, str | None]]:
        """What it does not take, each with the change that would mend that, if there is one."""
        if context.plan.strategy not in self.strategies:
            yield f"`strategy: {context.plan.strategy}`, which does not rest on measured confounders", None
        if context.kind not in self.kinds:
            yield "a dose" if context.kind == "continuous" else "a treatment with several levels", None
        if analysis.estimator not in self.estimators:
            mends = len(self.estimators) == 1 and context.outcome.type != "time_to_event"
            yield f"`{analysis.estimator}`", f"Move it to a {names(self.estimators)} analysis" if mends else None


def centred(result: "Result") -> tuple[float, float]:
    """The estimate and its limit nearer to no effect, on the scale where that is 0. The limit stops at 0."""
    return away_from_null(result.estimates[None], result.measure)


def away_from_null(one: Estimate, measure: str) -> tuple[float, float]:
    values = (one.estimate, one.lower, one.upper)
    estimate, lower, upper = map(math.log, values) if is_ratio(measure) else values
    return estimate, max(lower, 0) if estimate > 0 else min(upper, 0)


def tipping_point(margin: Callable[[float], float], most: float) -> float | None:
    """The strength of bias, from 1 upwards, at which a falling margin reaches 0: None if not by `most`."""
    from scipy.optimize import brentq

    margin = cache(margin)  # the search starts by asking for both ends again
    if margin(1) <= 0:
        return 1.0
    low = 1.0
    while margin(high := min(2 * low, most)) > 0:
        if high == most:
            return None
        low = high
    return float(brentq(margin, low, high, rtol=1e-9))


def rough(value: float) -> str:
    """Three digits, and no exponent at everyday sizes."""
    return f"{float(f'{value:.3g}'):z,.10g}"
