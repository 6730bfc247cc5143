"""An additive structural nested mean model, whose effect is linear in its modifiers."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np

from analyzer.estimators.base import Context, ModelBased
from analyzer.inference import ArmMeans, Measure
from analyzer.modification import modification, modifier_matrix, not_adjusted_for
from analyzer.outcome_model import fit_outcome
from analyzer.sample import Sample, Weights
from designer.plan import TreatmentKind
from prespec_core.arrays import Floats
from prespec_core.errors import Problem, Refusal
from prespec_core.formula import parse_formula
from prespec_core.linear_algebra import independent_columns
from prespec_core.settings import Text
from prespec_core.terms import merged, variables_in
from prespec_core.wording import names


class GEstimation(ModelBased):
    estimator: Literal["g_estimation"]
    model: Literal["linear"] = "linear"
    modifiers: tuple[Text, ...] = ()
    measures: ClassVar[tuple[Measure, ...]] = ("difference",)
    needs_propensity: ClassVar[bool] = True
    takes_levels: ClassVar[bool] = False
    references: ClassVar[tuple[str, ...]] = (
        "Robins JM, Mark SD, Newey WK (1992). Estimating exposure effects by modelling the expectation of exposure "
        "conditional on confounders. Biometrics 48:479-495.",
    )

    def arm_means(self, sample: Sample) -> ArmMeans:
        frozen, observation, population = sample.frozen, sample.observation_weights, sample.population
        treated, score, matrix = (
            frozen.cohort.treated,
            frozen.design.propensity,
            modifier_matrix(self.modifiers, sample),
        )
        modifiers, fitting = (
            matrix.block(slice(0, frozen.size)),
            sample.model_weights or Weights(sample.observed.astype(float)),
        )
        fit = fit_outcome(sample, merged(frozen.terms(self.terms), matrix.terms), sample.observed, fitting, False).fit
        nuisance = fit.matrix.on(frozen.columns, frozen.size)

        def explained(weighted: Floats) -> Floats:
            """What the outcome model's terms predict of each row, which comes with its weights on."""
            return nuisance.combine(nuisance.project(weighted) @ fit.bread)

        instruments = observation.values * (treated - score) * modifiers
        blips = treated * modifiers - explained(fitting.values * treated * modifiers)
        used = independent_columns((modifiers * sample.observed) @ modifiers.T)
        own, whole = blips[used] * sample.observed, (treated * modifiers)[used] * sample.observed
        # A row that the terms explain in full is left as rounding, which is independent of any other.
        vanished = (own * own).sum(axis=1) <= 1e-12 * (whole * whole).sum(axis=1)
        if vanished[0]:
            raise Refusal("The outcome model's terms tell the arms apart exactly. Give the analysis fewer `terms`.")
        if vanished.any() or not independent_columns(own @ own.T).all():
            raise Refusal(f"Some level of {names(self.modifiers)} has only one arm. Merge levels, or drop it.")
        inverse, block = np.zeros((used.size, used.size)), np.ix_(used, used)
        inverse[block] = np.linalg.inv((instruments @ blips.T)[block])
        outcome = sample.values - nuisance.combine(fit.coefficients)
        psi = inverse @ (instruments @ outcome)
        residuals = outcome - psi @ blips

        def slopes_of(rows: Floats) -> ArmMeans:
            """Of these combinations of the coefficients."""
            pull = rows @ inverse @ instruments
            by_score = rows @ inverse @ modifiers * (observation.values * score * (score - 1) * residuals)
            by_fit = -explained(pull) * fitting.values * residuals
            return ArmMeans(rows @ psi, [(observation, pull * residuals), (fitting, by_fit)], by_log_odds=by_score)

        def details() -> dict[str, Any]:
            return {"modification": modification(matrix, slopes_of(np.eye(used.size)), used, sample)}

        shares = population.values / population.values.sum()
        mean = slopes_of(np.array([np.zeros(used.size), modifiers @ shares]))
        by_share = np.outer([0, 1], shares * (psi @ modifiers - mean.values[1]))
        return ArmMeans(
            mean.values,
            [*mean.by_log_weight, (population, by_share)],
            by_log_odds=mean.by_log_odds,
            are_levels=False,
            details=details if self.modifiers else dict,
        )

    def reading(self, sample: Sample) -> str:
        shape = f"varies only with {names(self.modifiers)}" if self.modifiers else "is the same for everyone"
        return f"This takes it that the effect {shape}. If not, it leans towards those for whom either arm was likely."

    def describe(self, kind: TreatmentKind) -> str:
        shape = f"linear in {names(self.modifiers)}, and was averaged" if self.modifiers else "constant"
        return (
            f"A structural nested mean model was fitted by g-estimation, with a linear model on {self.terms_in_words} "
            f"for the outcome without treatment. The effect was taken to be {shape} over the population."
        )

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        yield from not_adjusted_for("modifiers", self.modifiers, context.covariates)
        if self.terms and context.treatment in variables_in(parse_formula(self.terms)):
            yield Problem(
                ("terms",),
                f"`terms` model the outcome without treatment. Remove `{context.treatment}`, and list what changes "
                "its effect under `modifiers`.",
            )
