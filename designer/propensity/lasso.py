"""Logistic regression with an L1 penalty, tuned over the penalty."""

from typing import Literal

from pydantic import Field, PositiveFloat

from designer.propensity.learned import Learned, OneOrMore
from prespec_core.learners import Learner, LogisticLasso


class Lasso(Learned):
    model: Literal["lasso"]
    penalty: OneOrMore[PositiveFloat] = (3, 2, 1, 0.5, 0.25)
    expand: bool = True
    training_rows: int = Field(40_000, ge=100)

    references = (
        "Tibshirani R (1996). Regression shrinkage and selection via the lasso. Journal of the Royal Statistical "
        "Society, Series B 58:267-288.",
    )

    @property
    def learner(self) -> Learner:
        return LogisticLasso(self.penalty, self.expand)

    @property
    def learner_in_words(self) -> str:
        return "a logistic lasso" + " with added squares, bends, steps and products" * self.expand
