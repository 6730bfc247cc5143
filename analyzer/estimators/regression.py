"""The treatment's coefficient in a least-squares fit."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from analyzer.estimators.base import Context, ModelBased
from analyzer.estimators.standardization import average
from analyzer.inference import ArmMeans, Measure
from analyzer.outcome_model import Predictions
from analyzer.sample import Sample, Weights
from designer.plan import TreatmentKind
from prespec_core.columns import Numeric
from prespec_core.errors import Problem, Refusal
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
        dose = sample.frozen.cohort.treatment
        if isinstance(dose, Numeric) and self.reading(sample) and not dose.values.min() <= 0 <= dose.values.max():
            raise Refusal(
                "Beside its powers, the dose's coefficient is the slope at a dose of 0, which lies outside the data. "
                "Subtract the dose of interest under `data.derive`, or drop the powers."
            )
        return coefficient(sample, sample.frozen.terms(self.terms), weights)

    def reading(self, sample: Sample) -> str | None:
        treatment = sample.frozen.treatment
        if any(treatment in term.variables and term.label != treatment for term in sample.frozen.terms(self.terms)):
            return f"The model is curved, so this is the slope where {treatment} is 0, and no average."
        return None

    def describe(self, kind: TreatmentKind) -> str:
        return (
            f"The effect is the treatment's coefficient in a least-squares regression that also holds "
            f"{self.terms_in_words}, fitted {'under' if self.weighted else 'without'} the design's weights."
        )

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        for term in parse_formula(self.terms) if self.terms else ():
            power = term.factors[0].power if len(term.factors) == 1 else None
            if context.treatment in term.variables and not (power and (power[1] == 1 or context.kind == "continuous")):
                yield Problem(
                    ("terms",),
                    f"Beside `{term.label}`, the treatment's coefficient is no average effect. "
                    + (
                        "A dose takes only powers, such as I(dose^2)."
                        if context.kind == "continuous"
                        else "Use `standardization` with `by_arm: false`."
                    ),
                )
