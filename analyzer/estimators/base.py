"""What every estimator declares, and the checks of what fits with what."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from pydantic import Field

from analyzer.inference import ArmMeans, Fitted, Measure
from analyzer.learned_models import RECIPES, ModelName, cross_fitted, describe_recipe
from analyzer.modification import not_adjusted_for
from analyzer.outcome import Outcome, OutcomeType
from analyzer.outcome_model import Predictions
from analyzer.population import population_problems
from analyzer.sample import Sample, Weights
from designer.estimand import Estimand
from designer.plan import DesignPlan, TreatmentKind
from designer.strategies.adjusting import population_of
from prespec_core.columns import Kind
from prespec_core.errors import Problem
from prespec_core.formula import Formula, parse_formula
from prespec_core.settings import Settings, Text
from prespec_core.terms import main_effects, merged, variables_in
from prespec_core.wording import names

SensitivityName = Literal["e_value", "rosenbaum", "omitted_variable", "marginal", "placebo"]


@dataclass(frozen=True)
class Context:
    """The rest of the protocol, as far as an analysis must fit it."""

    plan: DesignPlan
    outcome: Outcome
    treatment: str
    kind: TreatmentKind
    estimand: Estimand
    covariates: Mapping[str, Kind]  # the adjustment set
    clustered: bool = False


class Estimator(Settings):
    name: Text
    estimator: str
    outcome: Text | None = None
    measure: Measure = "difference"
    variance: Literal["sandwich", "bootstrap"] = "sandwich"
    resamples: int = Field(1000, ge=50, le=100_000)
    subgroups: tuple[Text, ...] = ()
    by_stratum: bool = False
    sensitivity: tuple[SensitivityName, ...] = ()

    measures: ClassVar[tuple[Measure, ...]] = ("difference", "ratio", "odds_ratio")
    strategies: ClassVar[tuple[str, ...]] = ("backdoor", "randomized")
    outcome_types: ClassVar[tuple[OutcomeType, ...]] = ("continuous", "binary")
    needs_propensity: ClassVar[bool] = False
    compares_arms: ClassVar[bool] = True  # of the treatment, and not of an instrument
    takes_levels: ClassVar[bool] = True
    takes_subgroups: ClassVar[bool] = True
    takes_bootstrap: ClassVar[bool] = True
    takes_doses: ClassVar[bool] = False
    # Declared by each estimator that honours `design.population`, and never inherited: its own settings that do too.
    with_population: ClassVar[tuple[str, ...]]

    @abstractmethod
    def arm_means(self, sample: Sample) -> ArmMeans: ...

    @abstractmethod
    def describe(self, kind: TreatmentKind) -> str:
        """The paragraph for the report's methods section."""

    def reading(self, sample: Sample) -> str | None:
        """A sentence that must go with the estimate, where it is not the estimand's plain effect."""
        return None

    def estimand(self, sample: Sample) -> Estimand:
        return sample.frozen.estimand

    def misfit(self, context: Context) -> str | None:
        """Why the estimator does not suit the study at all, if it does not."""
        if context.plan.strategy not in self.strategies:
            return f"`strategy: {context.plan.strategy}`"
        if population_of(context.plan) and "with_population" not in vars(type(self)):
            return "an outside sample (`design.population`)"
        if context.outcome.type not in self.outcome_types:
            return f"a {context.outcome.type} outcome"
        if (context.kind == "continuous" and not self.takes_doses) or (
            context.kind == "levels" and not self.takes_levels
        ):
            return "a dose" if context.kind == "continuous" else "a treatment with several levels"
        return None

    def _option_problems(self, context: Context) -> Iterator[Problem]:
        if "resamples" in self.model_fields_set and self.variance != "bootstrap":
            yield Problem(("resamples",), "`resamples` is for `variance: bootstrap`. Set that, or remove it.")
        if self.variance == "bootstrap" and context.plan.adjustment.reuses_units:
            yield Problem(
                ("variance",),
                "The bootstrap is invalid after matching with replacement (Abadie and Imbens 2008). Remove "
                "`variance`: the default is their own formula.",
            )
        elif self.variance == "bootstrap" and not self.takes_bootstrap:
            yield Problem(("variance",), f"The bootstrap is not valid for `{self.estimator}`. Remove `variance`.")
        for key, given in (("subgroups", self.subgroups), ("by_stratum", self.by_stratum)):
            if given and (not self.takes_subgroups or context.kind == "levels"):
                what = "A treatment with several levels" if self.takes_subgroups else f"`{self.estimator}`"
                yield Problem((key,), f"{what} takes no `{key}`. Remove it.")
        yield from not_adjusted_for("subgroups", self.subgroups, context.covariates)
        if self.by_stratum and context.plan.adjustment.method != "stratification":
            yield Problem(
                ("by_stratum",), "`by_stratum` needs `method: stratification`. For a column, use `subgroups`."
            )

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from self._option_problems(context)
        if population_of(context.plan):
            yield from population_problems(self, self.with_population, context.outcome)
        if self.measure not in self.measures:
            yield Problem(
                ("measure",),
                f"`{self.estimator}` gives only {names(self.measures)}. Choose that, or another estimator.",
            )
        elif context.kind == "continuous" and self.measure != "difference":
            yield Problem(("measure",), "A dose's effect is that of one more unit. Use `measure: difference`.")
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
    model: ModelName = "linear"

    takes_learners: ClassVar[bool] = False  # only a doubly robust estimator's interval survives a learner's bias

    @property
    def is_cross_fitted(self) -> bool:
        return self.model != "linear"

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        if self.is_cross_fitted and not self.takes_learners:
            yield Problem(
                ("model",),
                f"With `model: {self.model}`, the interval of `{self.estimator}` would not allow for the learner's "
                "bias. Use `dml` or `aipw`, or remove `model`.",
            )
        elif self.is_cross_fitted and self.takes_bootstrap and self.variance == "bootstrap":
            yield Problem(
                ("variance",),
                "A resample puts copies of a unit in several folds, which undoes the cross-fitting. Remove `variance`.",
            )

    @property
    def terms_in_words(self) -> str:
        return f"`{self.terms}`" if self.terms else "the main effects of the adjustment set"


class Predicting(ModelBased):
    """An estimator that predicts each unit's outcome in both arms."""

    by_arm: bool = True

    def predict(self, sample: Sample, weights: Weights | None) -> Fitted:
        terms = sample.frozen.terms(self.terms)
        if not self.by_arm and self.terms is None:
            terms = merged(main_effects([sample.frozen.treatment]), terms)
        if self.is_cross_fitted:
            return cross_fitted(sample, terms, self.model, weights, self.by_arm)
        logistic = sample.outcome.type == "binary"
        return Predictions(sample, terms, by_arm=self.by_arm, logistic=logistic, weights=weights)

    def describe_models(self) -> str:
        if self.is_cross_fitted:
            arms = "with a model for each arm" if self.by_arm else "with one model for all arms"
            return f"{describe_recipe(RECIPES[self.model], self.terms_in_words)}, {arms}"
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
