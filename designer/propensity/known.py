"""Assignment probabilities that are known, as in a conditionally randomized experiment."""

from typing import Literal

import numpy as np

from designer.propensity.base import PropensityModel, Scores, Task
from prespec_core.settings import Text


class Known(PropensityModel):
    model: Literal["known"]
    column: Text

    def describe(self) -> str:
        return f"Each unit's probability of treatment was known by design, and taken from `{self.column}`."

    def fit(self, task: Task) -> Scores:
        chance = task.cohort.known_propensity
        assert chance is not None
        return Scores(np.log(chance) - np.log1p(-chance), np.zeros(chance.size, bool))
