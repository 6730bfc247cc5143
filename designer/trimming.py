"""Rules that drop the units with extreme propensity scores."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from prespec_core.arrays import Flags, Floats
from prespec_core.settings import Settings, defaulting


class NoTrimming(Settings):
    rule: Literal["none"] = "none"
    refit: bool = True


class CommonSupport(Settings):
    rule: Literal["common_support"]
    refit: bool = True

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


Trimming = Annotated[NoTrimming | CommonSupport | FixedBounds, Field(discriminator="rule"), defaulting("rule", "none")]
