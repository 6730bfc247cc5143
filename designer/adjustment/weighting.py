"""Inverse-probability and overlap weights."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from designer.adjustment.base import Adjusted, Adjustment, Candidates, Dependence, Settled
from designer.cohort import Cohort
from designer.equations import Equations
from designer.estimand import AVERAGES, Estimand
from prespec_core.arrays import Flags, Floats
from prespec_core.wording import count

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class _Truncated:
    """A weight at a cap no longer moves with the model."""

    equations: Equations
    free: Flags

    def correction(self, slopes: Floats) -> Floats:
        return self.equations.correction(slopes * self.free)


class Weighting(Adjustment):
    method: Literal["weighting"] = "weighting"
    truncate: tuple[Share, Share] | None = None
    stabilize: bool = False

    references = (
        "Robins JM, Hernán MA, Brumback B (2000). Marginal structural models and causal inference in epidemiology. "
        "Epidemiology 11:550-560.",
        "Li F, Morgan KL, Zaslavsky AM (2018). Balancing covariates via propensity score weighting. Journal of the "
        "American Statistical Association 113:390-400.",
    )

    @model_validator(mode="after")
    def _quantiles_in_order(self) -> Self:
        if self.truncate and self.truncate[0] >= self.truncate[1]:
            raise ValueError("`truncate` takes two quantiles of the weights, the lower first, such as [0.01, 0.99].")
        return self

    @property
    def estimands(self) -> tuple[Estimand, ...]:
        return *AVERAGES, Estimand.ITT

    def adjust(self, units: Candidates) -> Adjusted:
        return self.finish(units.estimand.weights(units.cohort.treated, units.propensity), units.cohort)

    def finish(self, weight: Floats, cohort: Cohort) -> Adjusted:
        if self.stabilize:
            weight = weight * (np.bincount(cohort.arm) / cohort.size)[cohort.arm]
        if not self.truncate:
            return Adjusted(weight)
        low, high = np.quantile(weight, self.truncate)
        raised, lowered = int((weight < low).sum()), int((weight > high).sum())
        note = f"Truncation raised {count(raised, 'weight')} to {low:.4g}, and lowered {lowered:,} to {high:.4g}."
        return Adjusted(np.clip(weight, low, high), notes=(note,))

    def describe(self, estimand: Estimand) -> str:
        treated, control = {
            Estimand.ATT: ("1", "e/(1-e)"),
            Estimand.ATC: ("(1-e)/e", "1"),
            Estimand.ATO: ("1-e", "e"),
        }.get(estimand, ("1/e", "1/(1-e)"))
        weights = f"With e the propensity score, treated units were weighted by {treated} and controls by {control}."
        return weights + self.describe_finish()

    def describe_finish(self, has_arms: bool = True) -> str:
        stabilised = " The weights were stabilised by each arm's share." * (self.stabilize and has_arms)
        return stabilised + (
            " They were truncated at their quantiles {:g} and {:g}.".format(*self.truncate) if self.truncate else ""
        )

    def dependence(self, frozen: Settled) -> Dependence:
        weight = frozen.design.weight
        if not (self.truncate and frozen.score):
            return Dependence(frozen.score)
        kept = weight[frozen.design.kept]
        return Dependence(_Truncated(frozen.score, (weight > kept.min()) & (weight < kept.max())))
