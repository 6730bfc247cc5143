"""How much of what a regression leaves unexplained an omitted confounder must explain to remove its effect."""

import math
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import BaseModel

from analyzer.estimators.base import Estimator
from analyzer.estimators.regression import Regression
from analyzer.sample import Sample
from analyzer.sensitivity.base import Finding, Method, centred, rough
from designer.plan import TreatmentKind
from prespec_core.arrays import Floats
from prespec_core.columns import Numeric, rows_where, take
from prespec_core.errors import Refusal
from prespec_core.linear_algebra import inverse
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import fit_linear
from prespec_core.terms import main_effects, variables_in

if TYPE_CHECKING:
    from analyzer.results import Result

MOST_BENCHMARKS, MULTIPLES = 3, (1, 2, 3)


class Benchmark(BaseModel):
    """A confounder so many times as strong as a covariate. Shares are partial R squared."""

    covariate: str
    multiple: int
    treatment_share: float
    outcome_share: float
    estimate: float  # once adjusted for it, at worst


class Robustness(Finding):
    robustness_value: float | None = None
    limit: float | None = None  # the same for the interval to include no effect; 0 where it does already
    benchmarks: tuple[Benchmark, ...] = ()


class _Regressed:
    def __init__(self, matrix: ModelMatrix, response: Floats, weights: Floats) -> None:
        self.fit = fit_linear(matrix, response, weights)
        self.unexplained = float(weights @ (response - matrix.combine(self.fit.coefficients)) ** 2)
        if self.unexplained <= 1e-20 * float(weights @ response**2):
            raise Refusal("The regression fits exactly, so nothing is left for a confounder to explain.")
        widths = matrix.widths
        self.term_of_column = np.repeat(np.arange(-1, len(widths)), [1, *widths])

    def strength(self, covariate: str) -> float:
        """Cohen's partial f squared of all the terms that hold the covariate."""
        terms = [index for index, term in enumerate(self.fit.matrix.terms) if covariate in term.variables]
        own = np.isin(self.term_of_column, terms) & self.fit.used
        coefficients = self.fit.coefficients[own]
        return float(coefficients @ inverse(self.fit.bread[np.ix_(own, own)]) @ coefficients) / self.unexplained


def robustness_value(f: float) -> float:
    return 2 * abs(f) / (math.hypot(f, 2) + abs(f))


def _benchmarks(covariate: str, treatment: _Regressed, outcome: _Regressed, estimate: float) -> list[Benchmark]:
    """Stops at a multiple that would leave nothing of the treatment unexplained."""
    on_treatment, on_outcome, found = treatment.strength(covariate), outcome.strength(covariate), []
    for multiple in MULTIPLES:
        if (treatment_share := multiple * on_treatment) >= 1:
            break
        # Holding the treatment fixed ties the confounder to the covariate.
        tie = treatment_share * on_treatment / (1 + on_treatment - treatment_share)
        outcome_share = min((math.sqrt(multiple) + math.sqrt(tie)) ** 2 / (1 - tie) * on_outcome, 1)
        squared = outcome_share * treatment_share / (1 - treatment_share) * outcome.unexplained / treatment.unexplained
        found.append(
            Benchmark(
                covariate=covariate,
                multiple=multiple,
                treatment_share=treatment_share,
                outcome_share=outcome_share,
                estimate=estimate - math.copysign(math.sqrt(squared), estimate),
            )
        )
    return found


def _compared(by_covariate: dict[str, list[Benchmark]], estimate: float) -> tuple[list[Benchmark], str]:
    """The covariates whose like would move the estimate most, and a sentence on the first."""
    if unbounded := [name for name, own in by_covariate.items() if not own]:
        return [], f"`{unbounded[0]}` decides so much of the treatment that its like could have any effect."
    ranked = sorted(by_covariate.values(), key=lambda own: -abs(own[0].estimate - estimate))[:MOST_BENCHMARKS]
    if not ranked:
        return [], "The model has no covariate to compare that with."
    worst = ranked[0][0]
    verdict = "would at worst move the estimate" if worst.estimate * estimate > 0 else "could reverse the estimate,"
    return [one for own in ranked for one in own], (
        f"One as strong as `{worst.covariate}`, the strongest measured confounder, {verdict} from {rough(estimate)} "
        f"to {rough(worst.estimate)}."
    )


class OmittedVariable(Method):
    title: ClassVar[str] = "Robustness to an omitted variable"
    finds: ClassVar[type[Finding]] = Robustness
    estimators: ClassVar[tuple[str, ...]] = ("regression",)
    kinds: ClassVar[tuple[TreatmentKind, ...]] = ("binary", "continuous")
    references: ClassVar[tuple[str, ...]] = (
        "Cinelli C, Hazlett C (2020). Making sense of sensitivity: extending omitted variable bias. Journal of the "
        "Royal Statistical Society B 82:39-67.",
    )

    def assess(self, analysis: Estimator, sample: Sample, result: "Result") -> Robustness:
        assert isinstance(analysis, Regression)
        frozen, rows = sample.frozen, rows_where(sample.observed)
        weights = (sample.design_weights if analysis.weighted else sample.observation_weights).values[rows]
        columns = take(frozen.columns, rows)
        others = tuple(term for term in frozen.terms(analysis.terms) if term not in main_effects([frozen.treatment]))
        assigned, terms = columns[frozen.assigned], main_effects([frozen.assigned]) + others
        assert isinstance(assigned, Numeric)
        treatment = _Regressed(ModelMatrix.of(others, columns, weights.size), assigned.values.astype(float), weights)
        outcome = _Regressed(ModelMatrix.of(terms, columns, weights.size), sample.values[rows], weights)

        estimate, limit = centred(result)
        scale = math.sqrt(treatment.unexplained / outcome.unexplained)
        value, at_limit = robustness_value(estimate * scale), robustness_value(limit * scale)
        method, benchmarks = frozen.brief.plan.adjustment, list[Benchmark]()
        if method.matches or (analysis.weighted and method.method != "none"):
            comparison = "The design has balanced the measured covariates, so they are no yardstick for that."
        else:
            covariates = [name for name in variables_in(others) if name != frozen.treatment]
            by_covariate = {name: _benchmarks(name, treatment, outcome, estimate) for name in covariates}
            benchmarks, comparison = _compared(by_covariate, estimate)
        interval = f"{at_limit:.1%} could make the interval include no effect" if limit else "chance alone could too"
        finding = (
            f"To explain the estimate away, an unmeasured confounder would have to account for {value:.1%} of the "
            f"variation that the model leaves in both the treatment and the outcome; {interval}. {comparison}"
        )
        return Robustness(robustness_value=value, limit=at_limit, benchmarks=benchmarks, finding=finding)

    def describe(self) -> str:
        return (
            "The robustness value is the partial R squared that a confounder needs with both the treatment and the "
            "outcome to bring the regression's coefficient to 0, with any weights held fixed. A benchmark bounds the "
            "bias from a confounder some times as strong as a covariate, with all of that covariate's terms."
        )
