"""An outcome as the protocol declares it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from prespec_core.settings import Settings, Text

OutcomeType = Literal["continuous", "binary"]


class Assumed(Settings):
    """What the authors expect of an outcome, for the rehearsal and the `max_mde` gate."""

    spread: float | None = Field(None, gt=0)
    mean: float | None = None
    event_rate: float | None = Field(None, gt=0, lt=1)
    effect: float | None = None


class Outcome(Settings):
    column: Text
    type: OutcomeType
    event_value: Text | None = None
    missing: Literal["exclude", "weight"] | None = None
    label: Text | None = None
    unit: Text | None = None
    assume: Assumed = Assumed()

    @model_validator(mode="after")
    def _event_value_is_for_binary(self) -> Self:
        if self.event_value is not None and self.type != "binary":
            raise ValueError("`event_value` is for binary outcomes. Remove it, or set `type: binary`.")
        unfit = ("spread", "mean") if self.type == "binary" else ("event_rate",)
        if given := self.assume.model_fields_set.intersection(unfit):
            raise ValueError(f"`assume.{min(given)}` is not for a {self.type} outcome. Remove it.")
        return self

    @property
    def assumed_spread(self) -> float | None:
        rate = self.assume.event_rate
        return (rate * (1 - rate)) ** 0.5 if rate else self.assume.spread

    def describe_missing(self) -> str:
        if self.missing == "weight":
            return (
                f"Units with `{self.column}` were weighted by the inverse of their chance of having it, from a "
                "logistic regression on treatment and the propensity terms."
            )
        return f"Units without `{self.column}` were left out after the unlock." if self.missing else ""
