"""Conditional effects from a neural network with a shared representation, and a head for each arm."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import ClassVar, Literal

from analyzer.estimators.base import Context
from analyzer.estimators.s_learner import Pooling
from analyzer.heterogeneity import CHECK_REFERENCES
from analyzer.sample import Sample
from prespec_core.errors import Problem, Refusal
from prespec_core.terms import Terms
from prespec_core.training import Recipe
from prespec_core.two_heads import TwoHeads

NETWORK = Recipe(TwoHeads(), "neural networks", 100_000, 10_000)
WITHOUT_JAX = "`tarnet` needs JAX, which is not installed. Run `pip install 'prespec[jax]'`, or use `t_learner`."


class Tarnet(Pooling):
    estimator: Literal["tarnet"]
    model: Literal["neural_network"] = "neural_network"
    method_in_words: ClassVar[str] = (
        "A unit's conditional effect is the difference between a network's two heads, one for each arm, which share "
        "a representation of the covariates (TARNet)."
    )
    references: ClassVar[tuple[str, ...]] = (
        "Shalit U, Johansson FD, Sontag D (2017). Estimating individual treatment effect: generalization bounds and "
        "algorithms. Proceedings of Machine Learning Research 70:3076-3085.",
        *CHECK_REFERENCES,
    )

    @property
    def recipe(self) -> Recipe:
        return NETWORK

    def columns(self, sample: Sample) -> Terms:
        if not find_spec("jax"):  # the store may have moved since the protocol was checked
            raise Refusal(WITHOUT_JAX)
        return super().columns(sample)

    def problems(self, context: Context) -> Iterator[Problem]:
        yield from super().problems(context)
        if not find_spec("jax"):
            yield Problem(("estimator",), WITHOUT_JAX)
