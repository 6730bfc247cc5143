"""The base of every model that users fill in from a protocol."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, model_validator

Text = Annotated[str, StringConstraints(min_length=1, strip_whitespace=True)]


@dataclass(frozen=True)
class UnknownKey:
    """Takes the place of an unknown key's value, so that its error can offer the known keys."""

    known: tuple[str, ...]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, use_attribute_docstrings=False
    )

    references: ClassVar[tuple[str, ...]] = ()  # a method's sources, for the report's methods section

    @model_validator(mode="before")
    @classmethod
    def _mark_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = tuple(cls.model_fields)
        return {key: value if key in known else UnknownKey(known) for key, value in given.items()}


def defaulting(key: str, choice: str) -> BeforeValidator:
    """Lets a discriminated union's key be left out."""
    return BeforeValidator(lambda given: {key: choice, **given} if isinstance(given, dict) else given)
