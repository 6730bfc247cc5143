"""The weights' and the covariates' distributions, in bars too coarse to show any one unit."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from designer.cohort import Cohort
from designer.diagnostics.balance import Balance
from designer.diagnostics.overlap import FEWEST_DESCRIBED
from designer.diagnostics.shapes import Glance
from prespec_core.arrays import Floats, Integers, spread_sample
from prespec_core.columns import Numeric

MOST_COVARIATES, MOST_BARS = 12, 20
BARS_IN_A_DOUBLING, BARS_FROM_THE_MEDIAN = 6, 48


class Histogram(BaseModel):
    """Equal bars for each arm, in units. The end bars hold all that lies beyond them."""

    low: float
    width: float
    before: list[list[float]]
    after: list[list[float]] = []  # weighted, and scaled to the number of units kept


def _runs(units: Sequence[float], fewest: int) -> list[list[int]]:
    """Neighbouring bars, gathered from both ends towards the peak until each run holds `fewest` units."""
    peak = max(range(len(units)), key=units.__getitem__)
    runs, middle = list[list[int]](), [peak]
    for side in (range(peak), range(len(units) - 1, peak, -1)):
        run: list[int] = []
        for place in side:
            if run or units[place]:
                run.append(place)
            if sum(units[one] for one in run) >= fewest:
                runs.append(run)
                run = []
        middle += run
    if sum(units[one] for one in middle) < fewest:
        nearest = min(runs, key=lambda run: abs(run[-1] - peak))
        runs.remove(nearest)
        middle += nearest
    return [*runs, middle]


def pooled(heights: Sequence[float], units: Sequence[float], fewest: int) -> list[float]:
    """Bars of fewer than `fewest` units are evened out with their neighbours, or join a much taller one."""
    bars = [0.0] * len(heights)
    for run in _runs(units, fewest) if sum(units) >= fewest else ():
        tallest = max(run, key=units.__getitem__)
        # Spreading a full bar far would show units where there are none.
        reach = 0 if units[tallest] >= 4 * fewest else 2 if units[tallest] >= fewest else len(heights)
        over = [place for place in run if abs(place - tallest) <= reach]
        for place in over:
            bars[place] = sum(heights[one] for one in run) / len(over)
    return bars


def _bars(places: Integers, size: int, weight: Floats | None = None) -> list[float]:
    units = np.bincount(places, minlength=size)
    heights = units if weight is None else np.bincount(places, weight, size) * (places.size / weight.sum())
    return [round(bar, 3) for bar in pooled(heights.tolist(), units.tolist(), FEWEST_DESCRIBED)]


def weight_histogram(cohort: Cohort, weight: Floats) -> Histogram | None:
    """Of the kept units' weights, by their logarithm to base 2. None where they are all equal."""
    arm = cohort.arm
    if not weight.all():
        arm, weight = arm[weight > 0], weight[weight > 0]
    if weight.min() == weight.max():
        return None
    # Bars are centred on the powers of 2, so that rounding cannot move a weight of exactly 1.
    places = np.log2(weight)
    np.rint(np.multiply(places, BARS_IN_A_DOUBLING, out=places), out=places)
    first, size = (
        int(np.median(places[spread_sample(places.size, 10_000)])) - BARS_FROM_THE_MEDIAN,
        2 * BARS_FROM_THE_MEDIAN + 1,
    )
    cells = np.clip(places, first, first + size - 1, out=places).astype(np.intp)
    cells += size * arm.astype(np.int16) - first
    units = np.bincount(cells, minlength=size * len(cohort.arm_names)).reshape(-1, size).tolist()
    bars = np.round([pooled(own, own, FEWEST_DESCRIBED) for own in units], 3)
    if not (used := np.flatnonzero(bars.any(axis=0))).size:
        return None
    return Histogram(
        low=(first + used[0] - 0.5) / BARS_IN_A_DOUBLING,
        width=1 / BARS_IN_A_DOUBLING,
        before=bars[:, used[0] : used[-1] + 1].tolist(),
    )


def _histogram(column: Numeric, weight: Floats, glance: Glance) -> Histogram | None:
    """The range is rounded, and leaves out the extremes, which are some unit's own values."""
    values = np.sort(np.concatenate([column.values[rows] for rows in glance.before])).astype(float)
    tail = max(FEWEST_DESCRIBED, values.size // 200)
    if values.size <= 4 * tail or not 1e-100 < values[-tail - 1] - values[tail] < 1e100:
        return None
    low, high, whole = values[tail], values[-tail - 1], bool((values == np.rint(values)).all())
    rough = max((high - low) / min(MOST_BARS, math.sqrt(values.size)), whole)
    unit = 10.0 ** math.floor(math.log10(rough))
    width = next(step * unit for step in (1, 2, 5, 10) if step * unit >= rough)
    first, last = math.floor(low / width + 1e-9), math.floor(high / width + 1e-9)

    def places(rows: Integers) -> Integers:
        inside = column.values[rows].astype(float).clip(low, high)
        found: Integers = (np.floor(inside / width + 1e-9) - first).astype(np.intp)
        return found

    return Histogram(
        low=first * width - 0.5 * (whole and width == 1),
        width=width,
        before=[_bars(places(rows), last - first + 1) for rows in glance.before],
        after=[_bars(places(rows), last - first + 1, weight[rows]) for rows in glance.after],
    )


def covariate_histograms(
    cohort: Cohort, weight: Floats, balance: dict[str, Balance], glance: Glance
) -> dict[str, Histogram]:
    """Of the numeric covariates that were least balanced before adjustment."""
    numeric = {name: one for name, one in cohort.covariates.items() if isinstance(one, Numeric) and not one.two_values}
    worst = sorted(numeric, key=lambda name: -round(abs(balance[name].smd_before), 9))[:MOST_COVARIATES]
    return {name: found for name in worst if (found := _histogram(numeric[name], weight, glance))}
