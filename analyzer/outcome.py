"""An outcome as the protocol declares it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from prespec_core.columns import Kind
from prespec_core.formula import Formula
from prespec_core.settings import Settings, Text
from prespec_core.wording import names

OutcomeType = Literal["continuous", "binary", "time_to_event"]


class Assumed(Settings):
    """What the authors expect of an outcome, for the rehearsal and the `max_mde` gate."""

    spread: float | None = Field(None, gt=0)
    mean: float | None = None
    event_rate: float | None = Field(None, gt=0, lt=1)
    effect: float | None = None


class Outcome(Settings):
    column: Text
    type: OutcomeType
    role: Literal["negative_control"] | None = None
    event: Text | None = None  # the column that says how a time ended
    event_value: Text | None = None
    competing: tuple[Text, ...] = ()  # values of `event` that rule the event out
    missing: Literal["exclude", "weight"] | None = None
    missing_predictors: dict[Text, Kind] = Field(default_factory=dict)  # sealed, so they may come after treatment
    missing_terms: Formula | None = None
    label: Text | None = None
    unit: Text | None = None
    assume: Assumed = Assumed()

    @model_validator(mode="after")
    def _settings_fit_the_type(self) -> Self:
        if self.event_value is not None and self.type == "continuous":
            raise ValueError("`event_value` is for outcomes with an event. Remove it, or set `type: binary`.")
        if self.type == "time_to_event" and self.event in (None, self.column):
            raise ValueError("A `time_to_event` outcome's `column` is the time. Name the event's column in `event`.")
        if self.type != "time_to_event" and (self.event or self.competing):
            raise ValueError("`event` and `competing` are for `type: time_to_event`. Set that, or remove them.")
        if (self.missing_predictors or self.missing_terms) and self.missing != "weight":
            raise ValueError("`missing_predictors` and `missing_terms` are for `missing: weight`. Set that.")
        unfit = ("event_rate",) if self.type == "continuous" else ("spread", "mean")
        if given := self.assume.model_fields_set.intersection(unfit):
            raise ValueError(f"`assume.{min(given)}` is not for a {self.type} outcome. Remove it.")
        return self

    @property
    def columns(self) -> list[str]:
        """Those that hold the outcome itself."""
        return [self.column, *filter(None, [self.event])]

    @property
    def assumed_spread(self) -> float | None:
        rate = self.assume.event_rate
        return (rate * (1 - rate)) ** 0.5 if rate else self.assume.spread

    def describe_missing(self) -> str:
        if self.missing == "weight":
            later = f", and on {names(self.missing_predictors)}" if self.missing_predictors else ""
            terms = f"`{self.missing_terms}`" if self.missing_terms else f"treatment and the propensity terms{later}"
            return (
                f"Units with `{self.column}` were weighted by the inverse of their chance of having it, from a "
                f"logistic regression on {terms}."
            )
        return f"Units without `{self.column}` were left out after the unlock." if self.missing else ""
