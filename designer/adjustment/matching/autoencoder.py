"""A small autoencoder. Each half is a linear map plus a tanh layer, and starts as the principal components."""

import numpy as np

from prespec_core.arrays import Floats, random_keys, spread_sample

HIDDEN = 32
STEPS = 600
BATCH = 256
LEARNING_RATE = 0.01
ROWS_AT_ONCE = 16_384


def uniform(seed: int, size: int) -> Floats:
    """Between -1 and 1."""
    return random_keys(seed, size) / 2.0**63 - 1


class _Half:
    def __init__(self, linear: Floats, seed: int) -> None:
        inputs, outputs = linear.shape
        inward = uniform(seed, inputs * HIDDEN).reshape(inputs, HIDDEN) / np.sqrt(inputs)
        self.parameters = [linear.copy(), inward, uniform(seed + 1, HIDDEN), np.zeros((HIDDEN, outputs))]
        self.moments = [(np.zeros_like(one), np.zeros_like(one)) for one in self.parameters]

    def forward(self, given: Floats) -> tuple[Floats, Floats]:
        linear, inward, bias, outward = self.parameters
        hidden = np.tanh(given @ inward + bias)
        return given @ linear + hidden @ outward, hidden

    def learn(self, given: Floats, hidden: Floats, by_output: Floats, step: int) -> Floats:
        """One step of Adam (Kingma and Ba 2015). Returns the loss's slopes in the inputs."""
        linear, inward, _, outward = self.parameters
        by_hidden = by_output @ outward.T * (1 - hidden**2)
        by_input: Floats = by_output @ linear.T + by_hidden @ inward.T
        slopes = given.T @ by_output, given.T @ by_hidden, by_hidden.sum(axis=0), hidden.T @ by_output
        rate = LEARNING_RATE * (1 - (step - 1) / STEPS)
        for parameter, (mean, square), slope in zip(self.parameters, self.moments, slopes, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope**2 - square)
            parameter -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        return by_input


def train_autoencoder(values: Floats, dimensions: int, seed: int) -> tuple[Floats, float]:
    """Each standardised row's code, and the share of the variance that the codes reconstruct."""
    components = np.linalg.eigh(values.T @ values)[1][:, -dimensions:]
    components *= np.sign(uniform(seed, len(components)) @ components)  # LAPACK's signs are arbitrary
    encoder, decoder = _Half(components, seed + 1), _Half(components.T, seed + 3)
    batches = (random_keys(seed + 5, STEPS * BATCH) % len(values)).reshape(STEPS, BATCH)
    for step, rows in enumerate(batches, 1):
        batch = values[rows]
        code, encoding = encoder.forward(batch)
        rebuilt, decoding = decoder.forward(code)
        encoder.learn(batch, encoding, decoder.learn(code, decoding, (rebuilt - batch) / BATCH, step), step)
    starts = range(0, len(values), ROWS_AT_ONCE)
    codes = np.concatenate([encoder.forward(values[start : start + ROWS_AT_ONCE])[0] for start in starts])
    sample = spread_sample(len(values), ROWS_AT_ONCE)
    lost = np.sum((decoder.forward(codes[sample])[0] - values[sample]) ** 2) / np.sum(values[sample] ** 2)
    return codes, float(1 - lost)
