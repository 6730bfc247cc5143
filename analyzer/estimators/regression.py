"""The treatment's coefficient in a least-squares fit."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from analyzer.estimators.base import Context, ModelBased
from analyzer.estimators.standardization import average
from analyzer.inference import ArmMeans, Measure
from analyzer.outcome_model import Predictions
from analyzer.sample import Sample, Weights
from designer.plan import TreatmentKind
from prespec_core.errors import Problem
from prespec_core.formula import parse_formula
from prespec_core.terms import Terms, main_effects


def coefficient(sample: Sample, terms: Terms, weights: Weights) -> ArmMeans:
    """The averaged predictions of one additive model differ by exactly the treatment's coefficient."""
    frozen = sample.frozen
    others = tuple(term for term in terms if term not in main_effects([frozen.treatment]))
    predictions = Predictions(
        sample, main_effects([frozen.assigned]) + others, by_arm=False, logistic=False, weights=weights
    )
    return average(predictions, sample.population)


class Regression(ModelBased):
    estimator: Literal["regression"]
    weighted: bool = True
    measures: ClassVar[tuple[Measure, ...]] = ("difference",)
    takes_doses: ClassVar[bool] = True

    def arm_means(self, sample: Sample) -> ArmMeans:
        weights = sample.design_weights if self.weighted else sample.observation_weights
        return coefficient(sample, sample.frozen.terms(self.terms), weights)

    def describe(self, kind: TreatmentKind) -> str:
        return (
            f"The effect is the treatment's coefficient in a least-squares regression that also holds "
            f"{self.terms_in_words}, fitted {'under' if self.weighted else 'without'} the design's weights."
        )

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        for term in parse_formula(self.terms) if self.terms else ():
            curve = context.kind == "continuous" and term.variables == {context.treatment}
            if context.treatment in term.variables and term.label != context.treatment and not curve:
                yield Problem(
                    ("terms",),
                    f"Beside `{term.label}`, the treatment's coefficient is no average effect. "
                    "Use `standardization` with `by_arm: false`.",
                )
