"""Whether units crowd on one side of the cutoff: McCrary's (2008) smoothed histogram.

The smoother is quadratic, which corrects a line's bias as Cattaneo, Jansson and Ma (2020) advise.
"""

import numpy as np
from pydantic import BaseModel

from designer.cutoff.sides import LocalFit, Window
from prespec_core.arrays import Floats, Integers
from prespec_core.sandwich import spread_of, wald_p_value

BINS, FEWEST_BINS = 20, 4  # on each side


class Density(BaseModel):
    """Heights are in units a bin."""

    start: float  # where the two sides' bins meet, from the cutoff
    width: float
    counts: tuple[list[int], list[int]]  # below and above, the nearest first
    below: float
    above: float
    p_value: float


def _bins(window: Window) -> tuple[float, float]:
    """Where the bins start, and their width. Values on a grid get bins that each hold as many of its points."""
    lower, upper = (side.distinct[: np.searchsorted(side.distinct, window.bandwidth)] for side in window.sides)
    values, width = np.concatenate([-lower[::-1], upper]), window.bandwidth / BINS
    gaps = np.diff(values)
    step = float(gaps[gaps < 1.5 * gaps.min()].mean())
    steps = gaps / step
    if step < 1e-4 * width or np.abs(steps - steps.round()).max() > 0.05:
        return 0.0, width
    first_above = float(upper[0]) - step * np.floor(upper[0] / step + 1e-6)
    if lower[0] == 0 and first_above < step / 2:  # the cutoff's own units count as below
        first_above += step
    return first_above - step / 2, step * max(1, int(width / step))


def measure_density(window: Window, clusters: Integers | None) -> Density | None:
    """None where a side is too short for a histogram."""
    (start, width), counts, heights = _bins(window), [], []
    rows: list[Integers] = []
    parts: list[Floats] = []
    for side in window.sides:
        reach = min(window.bandwidth, side.distance[-1]) - side.sign * start
        number = int(reach / width + 0.5 + 1e-6) if start else int(reach / width + 1e-6)
        if number < FEWEST_BINS:
            return None
        edges = np.searchsorted(side.distance, side.sign * start + width * np.arange(1, number + 1))
        counts.append(np.diff(edges, prepend=0))
        weights = LocalFit(np.arange(0.5, number, dtype=np.float64), 2, number).weights(0)
        heights.append(float(weights @ counts[-1]))
        rows.append(side.rows[: edges[-1]])
        parts.append(side.sign * np.repeat(weights, counts[-1]))
    # If the density has no jump each unit's part has a mean of 0, so the parts need no centring.
    variance = spread_of(np.concatenate(parts)[None], None if clusters is None else clusters[np.concatenate(rows)])[
        0, 0
    ]
    if not variance:
        return None
    return Density(
        start=start,
        width=width,
        counts=(counts[0].tolist(), counts[1].tolist()),
        below=heights[0],
        above=heights[1],
        p_value=wald_p_value((heights[1] - heights[0]) ** 2 / variance, 1, window.freedom(clusters)),
    )
