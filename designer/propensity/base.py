"""The propensity score: each unit's chance of treatment, given its covariates."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from designer.cohort import Cohort
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats, expit
from prespec_core.formula import Formula
from prespec_core.settings import Settings
from prespec_core.terms import Terms

if TYPE_CHECKING:
    from designer.equations import LogisticEquations


@dataclass(frozen=True)
class Scores:
    log_odds: Floats
    separated: Flags  # the units whose arm the model predicts perfectly
    separating: list[str] = field(default_factory=list)
    redundant: list[str] = field(default_factory=list)
    tuning: str | None = None  # a sentence on what the fit chose for itself

    @cached_property
    def propensity(self) -> Floats:
        return expit(self.log_odds)

    def take(self, chosen: Flags) -> "Scores":
        return replace(self, log_odds=self.log_odds[chosen], separated=self.separated[chosen])


@dataclass(frozen=True)
class Task:
    cohort: Cohort
    terms: Terms
    estimand: Estimand
    seed: int


class PropensityModel(Settings):
    model: str
    terms: Formula | None = None
    clip: float | None = Field(None, gt=0, lt=0.5)

    @abstractmethod
    def fit(self, task: Task) -> Scores:
        """Raises Refusal, naming the columns, where it cannot."""

    @abstractmethod
    def describe(self) -> str:
        """The paragraph for the report's methods section."""

    def equations(self, task: Task, propensity: Floats) -> "LogisticEquations | None":
        """Those of the estimand's weights. Without them, the variance takes the scores as known."""
        return None

    @property
    def terms_in_words(self) -> str:
        return f"`{self.terms}`" if self.terms else "the main effects of the adjustment set"

    def clipped(self, scores: Scores) -> tuple[Scores, Flags]:
        """The scores moved into the bounds, and which of them moved."""
        if self.clip is None:
            return scores, np.zeros(scores.log_odds.size, bool)
        bound = np.log((1 - self.clip) / self.clip)
        return replace(scores, log_odds=np.clip(scores.log_odds, -bound, bound)), np.abs(scores.log_odds) > bound
