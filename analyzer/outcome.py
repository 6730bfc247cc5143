"""An outcome as the protocol declares it."""

from typing import Literal, Self

from pydantic import model_validator

from prespec_core.settings import Settings, Text

OutcomeType = Literal["continuous", "binary"]


class Outcome(Settings):
    column: Text
    type: OutcomeType
    event_value: Text | None = None
    missing: Literal["exclude", "weight"] | None = None
    label: Text | None = None
    unit: Text | None = None

    @model_validator(mode="after")
    def _event_value_is_for_binary(self) -> Self:
        if self.event_value is not None and self.type != "binary":
            raise ValueError("`event_value` is for binary outcomes. Remove it, or set `type: binary`.")
        return self

    def describe_missing(self) -> str:
        if self.missing == "weight":
            return (
                f"Units with `{self.column}` were weighted by the inverse of their chance of having it, from a "
                "logistic regression on treatment and the propensity terms."
            )
        return f"Units without `{self.column}` were left out after the unlock." if self.missing else ""
