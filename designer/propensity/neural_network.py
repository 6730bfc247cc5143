"""A multilayer perceptron, tuned over its weight decay."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from designer.propensity.learned import Learned, OneOrMore
from prespec_core.learners import Learner, Perceptron


class NeuralNetwork(Learned):
    model: Literal["neural_network"]
    layers: OneOrMore[PositiveInt] = (16,)
    penalty: OneOrMore[PositiveFloat] = (16, 4, 1)
    iterations: int = Field(60, ge=1)
    training_rows: int = Field(30_000, ge=100)

    references = (
        "Setoguchi S, Schneeweiss S, Brookhart MA, Glynn RJ, Cook EF (2008). Evaluating uses of data mining "
        "techniques in propensity score estimation: a simulation study. Pharmacoepidemiology and Drug Safety "
        "17:546-555.",
    )

    @property
    def learner(self) -> Learner:
        return Perceptron(self.layers, self.penalty, self.iterations)

    @property
    def learner_in_words(self) -> str:
        return "a neural network"
