"""The `design` section of a protocol."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from designer.adjustment import Adjust, AnyAdjustment
from designer.adjustment.unadjusted import Unadjusted
from designer.adjustment.weighting import Weighting
from designer.estimand import Estimand
from designer.gates import Gates
from designer.missing import Completed, MissingRule
from designer.propensity import Logistic
from designer.trimming import NoTrimming, Trimming
from prespec_core.errors import Problem
from prespec_core.formula import parse_formula
from prespec_core.settings import Settings
from prespec_core.terms import Terms, main_effects
from prespec_core.wording import join


class DesignPlan(Settings):
    strategy: Literal["backdoor", "randomized"] = "backdoor"
    missing: MissingRule | None = None
    propensity: Logistic | None = None
    trim: Trimming = NoTrimming()
    adjust: Adjust | None = None
    gates: Gates = Gates()

    @property
    def adjustment(self) -> AnyAdjustment:
        return self.adjust or (Weighting() if self.strategy == "backdoor" else Unadjusted())

    @property
    def propensity_model(self) -> Logistic | None:
        needed = self.adjustment.needs_propensity or not isinstance(self.trim, NoTrimming)
        return self.propensity or (Logistic() if needed else None)

    def propensity_terms(self, completed: Completed) -> Terms:
        if self.propensity and self.propensity.terms:
            return completed.with_indicators(parse_formula(self.propensity.terms))
        return main_effects(completed.cohort.covariates)

    def describe(self, estimand: Estimand) -> str:
        sentences = []
        if self.missing:
            sentences.append(
                "Units that lacked a covariate were excluded before anything was fitted."
                if self.missing == "exclude"
                else "A missing covariate was given the median and an indicator, or a level of its own."
            )
        if model := self.propensity_model:
            sentences.append(model.describe())
        if not isinstance(self.trim, NoTrimming):
            refit = "The model was then fitted again on the units kept." if self.trim.refit else "The first fit stayed."
            sentences += [self.trim.describe(), refit]
        return " ".join([*sentences, self.adjustment.describe(estimand)])

    def problems(self, estimand: Estimand, adjustment_set: Collection[str]) -> Iterator[Problem]:
        method = self.adjustment
        if estimand is Estimand.ITT and self.strategy != "randomized":
            yield Problem(("strategy",), "The ITT is the effect of a random assignment. Set `strategy: randomized`.")
        if estimand not in method.estimands:
            yield Problem(
                ("adjust", "method"),
                f"`{method.method}` cannot estimate the {estimand}. Set `trial.estimand` to "
                f"{join(method.estimands, 'or')}, or use `method: weighting`.",
            )
        yield from (problem.under("adjust") for problem in method.problems(adjustment_set))


@dataclass(frozen=True)
class Brief:
    """The part of a protocol that a design depends on."""

    plan: DesignPlan
    estimand: Estimand
    seed: int = 0
