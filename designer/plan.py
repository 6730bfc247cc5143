"""The `design` section of a protocol."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator

from designer.adjustment import Adjust, AnyAdjustment
from designer.adjustment.unadjusted import Unadjusted
from designer.adjustment.weighting import Weighting
from designer.design import Design
from designer.estimand import AVERAGES, Estimand
from designer.gates import STRATEGY_GATES, GateName, Gates
from designer.identification import Identification, Question
from designer.missing import Completed, MissingRule
from designer.propensity import AnyPropensity, Propensity
from designer.propensity.known import Known
from designer.propensity.logistic import Logistic
from designer.summary import DesignSummary
from designer.trimming import NoTrimming, Trimming
from prespec_core.columns import Kind
from prespec_core.errors import Problem
from prespec_core.formula import parse_formula
from prespec_core.settings import Settings, Text
from prespec_core.terms import Terms, main_effects
from prespec_core.wording import did_you_mean, join

TreatmentKind = Literal["binary", "levels", "continuous"]
Ranking = Literal["gates", "population", "ess", "max_smd"]


class Recipe(Settings):
    """A candidate of a search. What it leaves out comes from the `design` section."""

    name: Text | None = None
    propensity: Propensity | None = None
    trim: Trimming | None = None
    adjust: Adjust | None = None


def _auto_is_no_list(given: Any) -> Any:
    if isinstance(given, str) and given != "auto":
        raise ValueError("Write `auto`, or list the candidates, each with its `propensity`, `trim` or `adjust`.")
    return () if given == "auto" else given


class DesignPlan(Settings):
    """What all strategies share. Each is a subclass in `designer.strategies`."""

    strategy: str
    missing: MissingRule | None = None
    propensity: Propensity | None = None
    trim: Trimming = NoTrimming()
    adjust: Adjust | None = None
    gates: Gates = Gates()
    subgroups: tuple[Text, ...] = ()
    search: Annotated[
        tuple[Recipe, ...] | None,
        BeforeValidator(_auto_is_no_list, json_schema_input_type=Literal["auto"] | tuple[Recipe, ...] | None),
    ] = None  # empty means `auto`
    rank_by: tuple[Ranking, ...] = ("gates", "population", "ess")

    assignment: ClassVar[str]  # how the emulated trial assigns treatment
    estimands: ClassVar[tuple[Estimand, ...]] = AVERAGES
    own_gates: ClassVar[tuple[GateName, ...]] = ()

    @abstractmethod
    def identify(self, question: Question) -> Identification:
        """Raises Refusal, naming the node at fault, if the graph does not identify the effect in this way."""

    @abstractmethod
    def build(self, completed: Completed, brief: "Brief") -> tuple[Design, DesignSummary]:
        """Raises Refusal where no design can be built."""

    @abstractmethod
    def arrange(self, completed: Completed, brief: "Brief") -> Design:
        """The same design without its diagnostics, as a resample needs it."""

    @property
    def baseline_columns(self) -> dict[str, Kind | None]:
        """What the strategy reads blind, beside the covariates. Under None, text is categorical."""
        return {}

    @property
    def sealed_columns(self) -> dict[str, Kind | None]:
        """What it needs from after treatment, which is sealed with each outcome."""
        return {}

    @property
    def adjustment(self) -> AnyAdjustment:
        return self.adjust or Unadjusted()

    @property
    def propensity_model(self) -> AnyPropensity | None:
        needed = self.adjustment.needs_propensity or not isinstance(self.trim, NoTrimming)
        return self.propensity or (Logistic() if needed else None)

    @property
    def known_column(self) -> str | None:
        return self.propensity.column if isinstance(self.propensity, Known) else None

    def following(self, recipe: Recipe) -> "DesignPlan":
        given = {key: value for key, value in recipe if value is not None and key != "name"}
        if recipe.propensity and self.propensity:
            shared = {
                key: getattr(recipe.propensity, key) or getattr(self.propensity, key) for key in ("terms", "clip")
            }
            given["propensity"] = recipe.propensity.model_copy(update=shared)
        return self.model_copy(update={**given, "search": None})

    def propensity_terms(self, completed: Completed) -> Terms:
        if self.propensity and self.propensity.terms:
            return completed.with_indicators(parse_formula(self.propensity.terms))
        return main_effects(completed.cohort.covariates)

    def describe(self, estimand: Estimand, kind: TreatmentKind) -> str:
        sentences, model, method = [], self.propensity_model, self.adjustment
        if self.missing:
            sentences.append(
                "Units that lacked a covariate were excluded before anything was fitted."
                if self.missing == "exclude"
                else "A missing covariate was given the median and an indicator, or a level of its own."
            )
        if kind != "binary" and model and isinstance(method, Weighting):
            weights = (
                "the inverse of the probability of its own level, from a multinomial logistic regression"
                if kind == "levels"
                else "the normal density of its dose over that given its covariates, from a linear regression"
            )
            return " ".join(
                [
                    *sentences,
                    f"Each unit was weighted by {weights} on {model.terms_in_words}."
                    + method.describe_finish(kind == "levels"),
                ]
            )
        if model:
            sentences.append(model.describe())
        if not isinstance(self.trim, NoTrimming):
            refit = "The model was then fitted again on the units kept." if self.trim.refit else "The first fit stayed."
            sentences += [self.trim.describe(), refit]
        if model and model.clip:
            sentences.append(f"Scores were clipped to lie between {model.clip:g} and {1 - model.clip:g}.")
        return " ".join([*sentences, method.describe(estimand)])

    def strategy_problems(self, estimand: Estimand) -> Iterator[Problem]:
        if estimand not in self.estimands:
            way = {Estimand.ITT: "randomized", Estimand.LATE: "instrument"}.get(estimand)
            yield Problem(
                ("strategy",),
                f"`strategy: {self.strategy}` does not give the {estimand}. Set `trial.estimand` to "
                f"{join(self.estimands, 'or')}{f', or use `strategy: {way}`' if way else ''}.",
            )
        for gate in STRATEGY_GATES:
            if getattr(self.gates, gate) is not None and gate not in self.own_gates:
                yield Problem(("gates", gate), f"`strategy: {self.strategy}` has no gate `{gate}`. Remove it.")

    def problems(self, estimand: Estimand, kind: TreatmentKind, adjustment_set: Mapping[str, str]) -> Iterator[Problem]:
        method = self.adjustment
        yield from self.strategy_problems(estimand)
        if estimand in self.estimands and estimand not in method.estimands:
            yield Problem(
                ("adjust", "method"),
                f"`{method.method}`, with these settings, cannot estimate the {estimand}. Set `trial.estimand` to "
                f"{join(method.estimands, 'or')}, or use `method: weighting`.",
            )
        yield from (problem.under("adjust") for problem in method.problems(adjustment_set))
        if (
            self.propensity
            and method.fits_own_weights
            and (self.propensity.clip or self.propensity.model != "logistic")
        ):
            yield Problem(
                ("propensity",),
                f"`{method.method}` fits its own weights from `terms`, so another `model` or a `clip` would change "
                "nothing in them. Remove that, or use `method: weighting`.",
            )
        for name in self.subgroups:
            if name not in adjustment_set:
                offer = did_you_mean(name, adjustment_set) or " List it under `covariates`."
                yield Problem(("subgroups",), f"`{name}` is not in the adjustment set.{offer}")
        if kind != "binary":
            yield from self._problems_beyond_two_arms(estimand, kind)

    def _problems_beyond_two_arms(self, estimand: Estimand, kind: TreatmentKind) -> Iterator[Problem]:
        model, weighted = self.propensity, isinstance(self.adjustment, Weighting)
        for key, fits, allowed in (
            ("adjust", weighted or isinstance(self.adjustment, Unadjusted), "`method: weighting` or `none`"),
            ("adjust", estimand in (Estimand.ATE, Estimand.ITT), "the ATE as `trial.estimand`"),
            ("trim", isinstance(self.trim, NoTrimming), "no trimming; truncate the weights instead"),
            (
                "propensity",
                not model or (weighted and isinstance(model, Logistic) and not model.clip),
                "only `terms`, with weighting",
            ),
            ("subgroups", kind == "levels" or not self.subgroups, "no subgroups"),
        ):
            if not fits:
                yield Problem(
                    (key,), f"{'A treatment with several levels' if kind == 'levels' else 'A dose'} takes {allowed}."
                )


@dataclass(frozen=True)
class Brief:
    """The part of a protocol that a design depends on."""

    plan: DesignPlan
    estimand: Estimand
    seed: int = 0
    outcome_spread: float | None = None  # as the protocol assumes it; never from the outcomes
