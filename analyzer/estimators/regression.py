"""The treatment's coefficient in a least-squares fit."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from analyzer.estimators.base import Context, ModelBased
from analyzer.estimators.standardization import average
from analyzer.inference import ArmMeans, Measure
from analyzer.outcome_model import Predictions
from analyzer.sample import Sample
from prespec_core.errors import Problem
from prespec_core.formula import parse_formula
from prespec_core.terms import main_effects, merged


class Regression(ModelBased):
    estimator: Literal["regression"]
    weighted: bool = True
    measures: ClassVar[tuple[Measure, ...]] = ("difference",)

    def arm_means(self, sample: Sample) -> ArmMeans:
        # The two averaged predictions of one additive model differ by exactly the coefficient.
        terms = merged(main_effects([sample.frozen.treatment]), sample.frozen.terms(self.terms))
        weights = sample.design_weights if self.weighted else sample.observation_weights
        predictions = Predictions(sample, terms, by_arm=False, logistic=False, weights=weights)
        return average(predictions, sample.population)

    def describe(self) -> str:
        return (
            f"The effect is the treatment's coefficient in a least-squares regression that also holds "
            f"{self.terms_in_words}, fitted {'under' if self.weighted else 'without'} the design's weights."
        )

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        for term in parse_formula(self.terms) if self.terms else ():
            if context.treatment in term.variables and term.label != context.treatment:
                yield Problem(
                    ("terms",),
                    f"Beside `{term.label}`, the treatment's coefficient is no average effect. "
                    "Use `standardization` with `by_arm: false`.",
                )
