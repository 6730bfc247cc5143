"""X' W X for a sparse X with many values a unit, where SciPy's general product takes ten times as long."""

from prespec_core.arrays import Floats, Integers
from prespec_core.compiling import compiled

TILE = 32


@compiled
def add_products(products: Floats, starts: Integers, columns: Integers, values: Floats, weights: Floats) -> None:
    """From the parts of a CSR array whose columns are in order. The products must be symmetric, and stay so."""
    for unit in range(weights.size):
        for first in range(starts[unit], starts[unit + 1]):
            row, weighted = products[columns[first]], weights[unit] * values[first]
            for second in range(first, starts[unit + 1]):
                row[columns[second]] += weighted * values[second]
    for left in range(0, len(products), TILE):  # mirrored a strip at a time, which stays in the cache
        for lower in range(left, len(products)):
            for upper in range(left, min(left + TILE, lower)):
                products[lower, upper] = products[upper, lower]
