"""A network with shared layers and a head for each arm (Shalit, Johansson and Sontag 2017), trained with JAX."""

import itertools
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from prespec_core.arrays import Floats, Numbers
from prespec_core.features import FAR_OUT
from prespec_core.learners import Predictor
from prespec_core.regressors import Examples, Regressor

SHARED, HEAD = (64, 64), 32
BATCH, ROUND = 64, 25  # steps between two looks at the checking units
MOST_ROUNDS, LEAST_PATIENCE, MOST_CHECKED = 400, 10, 4000
RATE, DECAY_UNITS, MEMORY = 3e-3, 3.0, 0.97

Layers = list[tuple[Any, Any]]  # slopes and intercepts


def _forward(arrays: Any, layers: Layers, table: Any, treated: Any) -> Any:
    """`arrays` is NumPy or JAX's copy of it. The heads' layers have a first axis for the arm."""
    *hidden, (last_slopes, last_intercepts) = layers
    for slopes, intercepts in hidden:
        table = table @ slopes + intercepts
        table = arrays.maximum(table, 0) + arrays.exp(arrays.minimum(table, 0)) - 1
    heads = (table @ last_slopes + last_intercepts)[..., 0]
    return arrays.where(treated, heads[1], heads[0])


def _initial(width: int, bits: np.random.PCG64) -> Layers:
    """The heads start alike, so that they differ only as far as the data ask."""
    layers = []
    for depth, (inputs, outputs) in enumerate(itertools.pairwise((width, *SHARED, HEAD, 1))):
        slopes = (bits.random_raw((inputs, outputs)) / 2.0**63 - 1) / np.sqrt(max(inputs, 1))
        layer = slopes.astype(np.float32), np.zeros((1, outputs), np.float32)
        layers.append(layer if depth < len(SHARED) else (np.stack([layer[0]] * 2), np.stack([layer[1]] * 2)))
    return layers


@cache
def _round_of_steps(binary: bool) -> Callable[..., Any]:
    """Adam, with a running average of its steps. No shape depends on the number of units, so it compiles once."""
    import jax
    import jax.numpy as jnp

    def loss(layers: Layers, decay: Any, table: Any, treated: Any, response: Any, weights: Any) -> Any:
        fitted = _forward(jnp, layers, table, treated)
        losses = jnp.logaddexp(0, fitted) - response * fitted if binary else (response - fitted) ** 2 / 2
        return jnp.mean(weights * losses) + decay * sum(jnp.sum(slopes**2) for slopes, _ in layers) / 2

    def steps(state: Any, decay: Any, batches: Any) -> Any:
        def step(state: Any, batch: Any) -> tuple[Any, None]:
            average, layers, first, second, taken = state
            gradient, taken = jax.grad(loss)(layers, decay, *batch), taken + 1
            first = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, first, gradient)
            second = jax.tree.map(lambda old, new: 0.999 * old + 0.001 * new**2, second, gradient)
            rate = RATE * jnp.sqrt(1 - 0.999**taken) / (1 - 0.9**taken)
            layers = jax.tree.map(lambda at, one, two: at - rate * one / (jnp.sqrt(two) + 1e-8), layers, first, second)
            average = jax.tree.map(lambda old, new: MEMORY * old + (1 - MEMORY) * new, average, layers)
            return (average, layers, first, second, taken), None

        return jax.lax.scan(step, state, batches)[0]

    def on_the_processor(*arguments: Any) -> Any:
        with jax.default_device(jax.devices("cpu")[0]):  # a graphics card would give other numbers
            return jax.device_get(compiled(*arguments))

    compiled = jax.jit(steps)
    return on_the_processor


class TwoHeads(Regressor):
    """The table's first column is the treatment."""

    def fit(self, training: Examples, checking: Examples, seed: int) -> Predictor:
        between, size = (training.table[:, 0].min() + training.table[:, 0].max()) / 2, len(training.table)

        def inputs(table: Numbers) -> tuple[Numbers, Numbers]:
            return np.clip(table[:, 1:], -FAR_OUT, FAR_OUT), table[:, 0] > between

        def predict(layers: Layers, table: Numbers) -> Floats:
            return np.asarray(_forward(np, layers, *inputs(table)), float)

        data = *inputs(training.table), training.response.astype(np.float32), training.weights.astype(np.float32)
        checking = checking.take(np.arange(len(checking.table)) % -(-len(checking.table) // MOST_CHECKED) == 0)
        bits = np.random.PCG64(seed)
        best = _initial(training.table.shape[1] - 1, bits)
        zeros = [(0 * slopes, 0 * intercepts) for slopes, intercepts in best]
        state, least, kept = (best, best, zeros, zeros, np.float32(0)), np.inf, 0
        for done in range(MOST_ROUNDS):
            rows = bits.random_raw((ROUND, BATCH)) % np.uint64(size)
            batches = [part[rows] for part in data]
            state = _round_of_steps(training.is_binary)(state, np.float32(DECAY_UNITS / size), batches)
            if (loss := checking.loss(predict(state[0], checking.table))) < least:
                best, least, kept = state[0], loss, done
            elif done > kept + max(LEAST_PATIENCE, kept / 2):
                break
        return lambda table: predict(best, table)
