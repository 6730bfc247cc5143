"""Gradient-boosted trees, tuned over their depth and number."""

from typing import Literal

from pydantic import Field, PositiveInt

from designer.propensity.learned import Learned, OneOrMore
from prespec_core.learners import BoostedTrees, Learner


class GradientBoosting(Learned):
    model: Literal["gradient_boosting"]
    trees: int = Field(200, ge=1, le=10_000)
    depth: OneOrMore[PositiveInt] = (1, 3)
    learning_rate: float = Field(0.1, gt=0, le=1)
    training_rows: int = Field(100_000, ge=100)

    @property
    def learner(self) -> Learner:
        return BoostedTrees(self.trees, self.depth, self.learning_rate)

    @property
    def learner_in_words(self) -> str:
        return "gradient-boosted trees"
