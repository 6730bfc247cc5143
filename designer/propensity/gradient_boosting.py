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
    training_rows: int = Field(30_000, ge=100)

    references = (
        "Friedman JH (2001). Greedy function approximation: a gradient boosting machine. Annals of Statistics "
        "29:1189-1232.",
        "McCaffrey DF, Ridgeway G, Morral AR (2004). Propensity score estimation with boosted regression for "
        "evaluating causal effects in observational studies. Psychological Methods 9:403-425.",
    )

    @property
    def learner(self) -> Learner:
        return BoostedTrees(self.trees, self.depth, self.learning_rate)

    @property
    def learner_in_words(self) -> str:
        return "gradient-boosted trees"
