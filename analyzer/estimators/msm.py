"""A marginal structural model: the outcome on treatment and its modifiers alone, under the design's weights."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from analyzer.dose_response import average_slope
from analyzer.estimators.base import Context, Estimator
from analyzer.estimators.standardization import average
from analyzer.inference import ArmMeans, Measure
from analyzer.modification import modification, modifier_matrix, not_adjusted_for
from analyzer.outcome_model import Predictions
from analyzer.sample import Sample
from designer.plan import TreatmentKind
from prespec_core.errors import Problem
from prespec_core.regression import fit_linear
from prespec_core.settings import Text
from prespec_core.wording import names


class Msm(Estimator):
    estimator: Literal["msm"]
    modifiers: tuple[Text, ...] = ()
    flexibility: int = Field(3, ge=1, le=10)  # the degrees of freedom of a dose's spline
    measures: ClassVar[tuple[Measure, ...]] = ("difference",)
    takes_doses: ClassVar[bool] = True
    takes_levels: ClassVar[bool] = False
    references: ClassVar[tuple[str, ...]] = (
        "Robins JM, Hernán MA, Brumback B (2000). Marginal structural models and causal inference in epidemiology. "
        "Epidemiology 11:550-560.",
    )

    def arm_means(self, sample: Sample) -> ArmMeans:
        if sample.frozen.is_dose:
            return average_slope(sample, self.flexibility)
        matrix, weights = modifier_matrix(self.modifiers, sample), sample.design_weights
        predictions = Predictions(sample, matrix.terms, by_arm=True, logistic=False, weights=weights)

        def details() -> dict[str, Any]:
            values, slopes = np.zeros(len(matrix.labels)), np.zeros((len(matrix.labels), matrix.size))
            for sign, units in zip((-1, 1), sample.arms & sample.observed, strict=True):
                fit = fit_linear(matrix, sample.values, units * weights.values)
                residuals = units * weights.values * (sample.values - matrix.combine(fit.coefficients))
                values += sign * fit.coefficients
                slopes += sign * residuals * matrix.combine(fit.bread)
            return {"modification": modification(matrix, ArmMeans(values, [(weights, slopes)]), fit.used, sample)}

        return replace(average(predictions, sample.population), details=details)

    def reading(self, sample: Sample) -> str | None:
        return (
            "This is the dose-response curve's slope, averaged over the units' doses."
            if sample.frozen.is_dose
            else None
        )

    def describe(self, kind: TreatmentKind) -> str:
        if kind == "continuous":
            return (
                f"A marginal structural model with a natural spline of the dose ({self.flexibility} degrees of "
                "freedom; logistic for a binary outcome) was fitted under the design's weights. The effect is the "
                "curve's slope at each unit's own dose, averaged."
            )
        return (
            f"A linear marginal structural model with treatment, {names(self.modifiers)} and their products was fitted "
            "under the design's weights, and its effect was averaged over the population."
        )

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        yield from not_adjusted_for("modifiers", self.modifiers, context.covariates)
        if context.kind == "continuous" and self.modifiers:
            yield Problem(("modifiers",), "A dose's curve takes no `modifiers`. Use `subgroups`.")
        if context.kind != "continuous" and not self.modifiers:
            yield Problem(("estimator",), "Without `modifiers` this model is `difference`. List some, or use that.")
        if context.kind != "continuous" and "flexibility" in self.model_fields_set:
            yield Problem(("flexibility",), "`flexibility` is for a dose. Remove it.")
