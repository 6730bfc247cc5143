"""Array types, and seeded draws that do not change with NumPy's version."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prespec_core.errors import Refusal

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.integer[Any]]
Numbers = NDArray[Any]


def random_keys(seed: int, size: int) -> NDArray[np.uint64]:
    """Keys that put units in a random order. NumPy promises a stable stream only for the raw bits."""
    return np.random.PCG64(seed).random_raw(size)


def spread_sample(size: int, most: int) -> slice:
    """At most `most` evenly spaced rows."""
    return slice(None, None, max(1, -(-size // most)))


def expit(log_odds: Floats) -> Floats:
    """The probability, held inside (0, 1) so that no weight built on it is infinite."""
    chance: Floats = 1 / (1 + np.exp(-np.clip(log_odds, -700, 36)))
    return chance


@contextmanager
def guarded_arithmetic() -> Iterator[None]:
    """Turns an overflow or an undefined value into a Refusal, so that neither reaches a result."""
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            yield
    except (FloatingPointError, np.linalg.LinAlgError) as error:
        raise Refusal(f"The arithmetic failed ({error}). Rescale extreme values.") from None
