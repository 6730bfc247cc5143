"""Rules that drop the units with extreme propensity scores."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from prespec_core.arrays import Flags, Floats
from prespec_core.settings import Settings, defaulting


class NoTrimming(Settings):
    rule: Literal["none"] = "none"
    refit: bool = True


class CommonSupport(Settings):
    rule: Literal["common_support"]
    refit: bool = True

    references = (
        "Dehejia RH, Wahba S (1999). Causal effects in nonexperimental studies: reevaluating the evaluation of "
        "training programs. Journal of the American Statistical Association 94:1053-1062.",
    )

    def bounds(self, propensity: Floats, treated: Flags) -> tuple[float, float]:
        arms = propensity[treated], propensity[~treated]
        return float(max(arm.min() for arm in arms)), float(min(arm.max() for arm in arms))

    def describe(self) -> str:
        return "Units whose score lay outside the range that both arms share were trimmed."


class FixedBounds(Settings):
    rule: Literal["fixed"]
    lower: float = Field(0.0, ge=0, le=1)
    upper: float = Field(1.0, ge=0, le=1)
    refit: bool = True

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.lower >= self.upper or not {"lower", "upper"} & self.model_fields_set:
            raise ValueError("Give `lower` and `upper`, with `lower` the smaller, such as 0.1 and 0.9.")
        return self

    def bounds(self, propensity: Floats, treated: Flags) -> tuple[float, float]:
        return self.lower, self.upper

    def describe(self) -> str:
        return f"Units whose score lay outside {self.lower:g} to {self.upper:g} were trimmed."


class Crump(Settings):
    rule: Literal["crump"]
    refit: bool = True

    references = (
        "Crump RK, Hotz VJ, Imbens GW, Mitnik OA (2009). Dealing with limited overlap in estimation of average "
        "treatment effects. Biometrika 96:187-199.",
    )

    def bounds(self, propensity: Floats, treated: Flags) -> tuple[float, float]:
        inflation = 1 / np.maximum(propensity * (1 - propensity), 1e-100)
        distinct, counts = np.unique(inflation, return_counts=True)
        means = np.cumsum(distinct * counts) / np.cumsum(counts)
        kept = propensity[inflation <= distinct[distinct <= 2 * means].max()]
        return float(kept.min()), float(kept.max())

    def describe(self) -> str:
        return "Units were trimmed at the symmetric bounds that minimise the variance (Crump and others 2009)."


class Sturmer(Settings):
    rule: Literal["sturmer"]
    percent: float = Field(5.0, ge=0, lt=50)
    refit: bool = True

    references = (
        "Stürmer T, Rothman KJ, Avorn J, Glynn RJ (2010). Treatment effects in the presence of unmeasured "
        "confounding: dealing with observations in the tails of the propensity score distribution, a simulation "
        "study. American Journal of Epidemiology 172:843-854.",
    )

    def bounds(self, propensity: Floats, treated: Flags) -> tuple[float, float]:
        lower = np.percentile(propensity[treated], self.percent)
        return float(lower), float(np.percentile(propensity[~treated], 100 - self.percent))

    def describe(self) -> str:
        return (
            f"Units below percentile {self.percent:g} of the treated's scores, or above percentile "
            f"{100 - self.percent:g} of the controls', were trimmed (Stürmer and others 2010)."
        )


AnyTrimming = NoTrimming | CommonSupport | FixedBounds | Crump | Sturmer
Trimming = Annotated[AnyTrimming, Field(discriminator="rule"), defaulting("rule", "none")]
