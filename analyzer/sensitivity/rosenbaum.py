"""How far the odds of treatment may differ within matched sets before the effect could be chance."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import BaseModel

from analyzer.estimators.base import Context, Estimator
from analyzer.sample import Sample
from analyzer.sensitivity.base import Finding, Method, centred, tipping_point
from designer.adjustment.strata import arm_counts
from prespec_core.arrays import Flags, Floats, Integers, Numbers
from prespec_core.errors import Refusal
from prespec_core.wording import count

if TYPE_CHECKING:
    from analyzer.results import Result

CRITICAL = NormalDist().inv_cdf(0.95)
GAMMAS = (1, 1.1, 1.25, 1.5, 2, 3, 5)
FEW_SETS = 20


class PValueBound(BaseModel):
    gamma: float
    p_value: float  # the largest one-sided one


class RosenbaumBounds(Finding):
    gamma: float | None = None  # 1 where the test is not significant even without bias
    bounds: tuple[PValueBound, ...] = ()
    notes: tuple[str, ...] = ()


def _ranks(values: Numbers) -> Floats:
    """Ties share the mean of their ranks."""
    _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(ties) - (ties - 1) / 2)[place]
    return ranks


def _scores(values: Floats, treated: Flags, sets: Integers, binary: bool) -> tuple[Floats, str]:
    """Each unit's score, of which the test sums the treated's, and the test's name."""
    sizes = np.bincount(sets)
    if binary:
        return values, "McNemar's" if sizes.max() == 2 else "Mantel and Haenszel's"
    if sizes.max() == 2:
        differences = np.bincount(sets, np.where(treated, values, -values))
        return treated * (np.sign(differences) * _ranks(np.abs(differences)))[sets], "Wilcoxon's signed rank"
    aligned = values - (np.bincount(sets, values) / sizes)[sets]
    # Rounding in the means must not break ties.
    return _ranks(np.round(aligned / (np.abs(values).max() or 1), 12)), "Hodges and Lehmann's aligned rank"


class WorstCase:
    """Each set has an arm of one unit. The worst bias makes the units with the top scores likelier to be it."""

    def __init__(self, scores: Floats, treated: Flags, sets: Integers) -> None:
        counts = arm_counts(sets, treated)
        sizes, one_treated = counts.sum(axis=1), (counts[:, 1] == 1)[sets]
        # The treated's total is high where a lone control's score is low.
        scores = np.where(one_treated, scores, -scores)
        order = np.lexsort((scores, sets))
        self.sets, self.starts = sets[order], np.cumsum(sizes) - sizes
        scores = scores[order] - scores[order][self.starts][self.sets]
        self.statistic = float(scores[(treated == one_treated)[order]].sum())
        self.informative = int(np.count_nonzero(np.bincount(self.sets, scores)))
        # For each cut: the number, sum and sum of squares of its set's scores below it, and from it up.
        powers = scores ** np.arange(3)[:, None]
        before = np.cumsum(powers, axis=1) - powers
        self.below = before - before[:, self.starts[self.sets]]
        self.above = np.add.reduceat(powers, self.starts, axis=1)[:, self.sets] - self.below

    def deviate(self, gamma: float) -> float:
        """Each set takes the cut with the greatest mean, and of those the greatest variance."""
        if not self.informative:
            return -math.inf
        total, first, second = self.below + gamma * self.above
        mean = first / total
        greatest = np.maximum.reduceat(mean, self.starts)
        variance = np.where(mean >= greatest[self.sets] * (1 - 1e-12), second / total - mean**2, 0)
        return float((self.statistic - greatest.sum()) / np.sqrt(np.maximum.reduceat(variance, self.starts).sum()))


class Rosenbaum(Method):
    title: ClassVar[str] = "Rosenbaum's bounds"
    finds: ClassVar[type[Finding]] = RosenbaumBounds
    estimators: ClassVar[tuple[str, ...]] = ("difference",)
    references: ClassVar[tuple[str, ...]] = (
        "Rosenbaum PR (1987). Sensitivity analysis for certain permutation inferences in matched observational "
        "studies. Biometrika 74:13-26.",
        "Gastwirth JL, Krieger AM, Rosenbaum PR (2000). Asymptotic separability in sensitivity analysis. Journal of "
        "the Royal Statistical Society B 62:545-555.",
    )

    def misfits(self, analysis: Estimator, context: Context) -> Iterator[tuple[str, str | None]]:
        yield from super().misfits(analysis, context)
        method = context.plan.adjustment
        if method.reuses_units:
            yield "matching with replacement, whose sets overlap", "Set `replace: false`"
        if method.method not in ("nearest", "optimal", "full"):
            yield f"`method: {method.method}`", "Match by `nearest`, `optimal` or `full`"
        if context.outcome.missing == "weight":
            yield "`missing: weight`, since its tests have no weights", "Give the outcome `missing: exclude`"
        if context.clustered:
            yield "`data.cluster`, since its tests take the matched sets as independent", None

    def assess(self, analysis: Estimator, sample: Sample, result: "Result") -> RosenbaumBounds:
        units = np.flatnonzero(sample.observed)
        sets, treated = sample.frozen.design.set[units], sample.frozen.cohort.treated[units]
        whole = (arm_counts(sets, treated).min(axis=1) > 0)[sets]
        if not whole.any():
            raise Refusal("No matched set has an outcome in both arms.")
        sets, treated = np.unique(sets[whole], return_inverse=True)[1], treated[whole]
        scores, test = _scores(sample.values[units[whole]], treated, sets, sample.outcome.type == "binary")
        worst = WorstCase(-scores if centred(result)[0] < 0 else scores, treated, sets)
        gamma = tipping_point(lambda gamma: worst.deviate(gamma) - CRITICAL, math.inf)

        notes = [f"The test is {test}, on {count(int(sets.max()) + 1, 'matched set')}."]
        if not whole.all():
            notes.append(f"It leaves out {count(int((~whole).sum()), 'unit')} whose matches have no outcome.")
        if worst.informative < FEW_SETS:
            notes.append(f"Outcomes differ within fewer than {FEW_SETS} sets, so the p-values are rough.")
        finding = (
            "The effect stays significant (one-sided, at 5%) unless something unmeasured makes the odds of treatment "
            f"differ {gamma:,.2f}-fold or more between units who were matched as alike."
        )
        if gamma == 1:
            finding = "Even with no hidden bias, the differences within matched sets could be chance."
        bounds = [PValueBound(gamma=one, p_value=math.erfc(worst.deviate(one) / math.sqrt(2)) / 2) for one in GAMMAS]
        return RosenbaumBounds(gamma=gamma, bounds=bounds, notes=notes, finding=finding)

    def describe(self) -> str:
        return (
            "The odds of treatment could differ by a factor Gamma within each matched set. The largest one-sided "
            "p-value that this allows, in the direction of the estimate, was found by the normal approximation."
        )
