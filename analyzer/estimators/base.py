"""What every estimator declares, and the checks of what fits with what."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

from analyzer.inference import ArmMeans, Measure
from analyzer.outcome import Outcome
from analyzer.outcome_model import Predictions
from analyzer.sample import Sample, Weights
from designer.plan import DesignPlan, TreatmentKind
from prespec_core.errors import Problem
from prespec_core.formula import Formula, parse_formula
from prespec_core.settings import Settings, Text
from prespec_core.terms import main_effects, merged, variables_in
from prespec_core.wording import names


@dataclass(frozen=True)
class Context:
    """The rest of the protocol, as far as an analysis must fit it."""

    plan: DesignPlan
    outcome: Outcome
    treatment: str
    kind: TreatmentKind


class Estimator(Settings):
    name: Text
    estimator: str
    outcome: Text | None = None
    measure: Measure = "difference"
    variance: Literal["sandwich"] = "sandwich"

    measures: ClassVar[tuple[Measure, ...]] = ("difference", "ratio", "odds_ratio")
    needs_propensity: ClassVar[bool] = False
    takes_doses: ClassVar[bool] = False

    @abstractmethod
    def arm_means(self, sample: Sample) -> ArmMeans: ...

    @abstractmethod
    def describe(self, kind: TreatmentKind) -> str:
        """The paragraph for the report's methods section."""

    def reading(self, sample: Sample) -> str | None:
        """A sentence that must go with the estimate, where it is not the estimand's plain effect."""
        return None

    def problems(self, context: Context) -> Iterator[Problem]:
        if context.kind == "continuous" and not (self.takes_doses and self.measure == "difference"):
            yield Problem(("estimator",), "A dose takes `difference` or `regression`, as the effect of one more unit.")
        if self.measure not in self.measures:
            yield Problem(
                ("measure",),
                f"`{self.estimator}` gives only {names(self.measures)}. For a ratio, use `standardization`.",
            )
        if self.measure == "odds_ratio" and context.outcome.type != "binary":
            yield Problem(
                ("measure",),
                f"An odds ratio needs a binary outcome, and `{context.outcome.column}` is {context.outcome.type}. "
                "Use `difference` or `ratio`.",
            )
        if self.needs_propensity and context.plan.adjustment.matches:
            yield Problem(
                ("estimator",),
                f"`{self.estimator}` weights by the propensity score, which does not apply after matching. "
                "Use `difference`, `regression` or `standardization`, or design by weighting.",
            )
        elif self.needs_propensity and context.plan.propensity_model is None:
            yield Problem(
                ("estimator",),
                f"`{self.estimator}` needs propensity scores, and this design fits none. "
                "Add `design.propensity: {model: logistic}`.",
            )


class ModelBased(Estimator):
    """An estimator with a regression of the outcome."""

    terms: Formula | None = None
    model: Literal["linear"] = "linear"

    @property
    def terms_in_words(self) -> str:
        return f"`{self.terms}`" if self.terms else "the main effects of the adjustment set"


class Predicting(ModelBased):
    """An estimator that predicts each unit's outcome in both arms."""

    by_arm: bool = True

    def predict(self, sample: Sample, weights: Weights | None = None) -> Predictions:
        terms = sample.frozen.terms(self.terms)
        if not self.by_arm and self.terms is None:
            terms = merged(main_effects([sample.frozen.treatment]), terms)
        logistic = sample.outcome.type == "binary"
        return Predictions(sample, terms, by_arm=self.by_arm, logistic=logistic, weights=weights)

    def describe_models(self) -> str:
        models = "a regression in each arm" if self.by_arm else "one regression for both arms"
        return f"{models} (linear, or logistic for a binary outcome) on {self.terms_in_words}"

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        if self.terms is None:
            return
        names_treatment = context.treatment in variables_in(parse_formula(self.terms))
        if self.by_arm and names_treatment:
            yield Problem(
                ("terms",),
                f"Each arm has a model of its own, in which `{context.treatment}` does not vary. "
                "Remove it from `terms`, or set `by_arm: false`.",
            )
        if not self.by_arm and not names_treatment:
            yield Problem(
                ("terms",),
                f"With `by_arm: false` the one model must name the treatment. Add `{context.treatment}` to `terms`.",
            )
