"""A random forest, tuned over the size of its leaves."""

from typing import Literal

from pydantic import Field, PositiveInt

from designer.propensity.learned import Learned, OneOrMore
from prespec_core.learners import Forest, Learner


class RandomForest(Learned):
    model: Literal["random_forest"]
    trees: int = Field(100, ge=1, le=10_000)
    leaf_size: OneOrMore[PositiveInt] = (10, 40)
    training_rows: int = Field(30_000, ge=100)

    references = (
        "Breiman L (2001). Random forests. Machine Learning 45:5-32.",
        "Lee BK, Lessler J, Stuart EA (2010). Improving propensity score weighting using machine learning. "
        "Statistics in Medicine 29:337-346.",
    )

    @property
    def learner(self) -> Learner:
        return Forest(self.trees, self.leaf_size)

    @property
    def learner_in_words(self) -> str:
        return f"a random forest of {self.trees:,} trees"
