"""What the baseline data say of a cutoff: whom it assigns, and whether anything else jumps there."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from designer.cohort import Cohort
from designer.cutoff.bandwidth import pilot_bandwidth
from designer.cutoff.density import Density, measure_density
from designer.cutoff.sides import Sides, Window
from designer.first_stage import LARGEST_F
from prespec_core.arrays import Floats
from prespec_core.bins import Bin, binned
from prespec_core.columns import Columns, Numeric
from prespec_core.sandwich import wald_p_value

BINS_A_SIDE = 15


class Continuity(BaseModel):
    jump: float  # from below to above, corrected for bias
    se: float
    p_value: float
    adjusted_p_value: float  # Bonferroni's


class CutoffFindings(BaseModel):
    sharp: bool
    treated_above: bool
    jump: float  # in the share treated, from below to above
    bandwidth: float  # of these diagnostics; an analysis has its own
    units: tuple[int, int]  # below and above
    distinct: tuple[int, int]  # values of the running variable
    uptake: tuple[list[Bin], list[Bin]]  # the share treated, along the offset from the cutoff
    density: Density | None = None
    continuity: dict[str, Continuity] = {}


def binned_by_side(sides: Sides, values: Floats, reach: float) -> tuple[list[Bin], list[Bin]]:
    """Along the offset from the cutoff, as far as `reach`."""
    below, above = (
        binned(side.sign * side.distance[:size], values[side.rows[:size]], BINS_A_SIDE)
        for side in sides
        for size in [np.searchsorted(side.distance, reach)]
    )
    return below, above


def _as_numbers(covariates: Columns) -> Iterator[tuple[str, Floats]]:
    for name, column in covariates.items():
        if isinstance(column, Numeric):
            yield name, np.asarray(column.values, np.float64)
        else:
            for code in range(len(column.levels) == 2, len(column.levels)):  # two levels make one test
                yield f"{name}={column.levels[code]}", (column.codes == code).astype(np.float64)


def _continuity(window: Window, cohort: Cohort) -> dict[str, Continuity]:
    found, freedom = {}, window.freedom(cohort.clusters)
    for label, values in _as_numbers(cohort.covariates):
        if span := float(np.ptp(values[window.rows])):
            jump = window.jump(values)
            # A column that the side decides has no error, but for rounding.
            se = max(window.variance(jump.influence, cohort.clusters) ** 0.5, 1e-9 * span)
            found[label] = jump.corrected, se, wald_p_value((jump.corrected / se) ** 2, 1, freedom)
    return {
        label: Continuity(jump=jump, se=se, p_value=p_value, adjusted_p_value=min(1, p_value * len(found)))
        for label, (jump, se, p_value) in found.items()
    }


def strength(jump: float, variance: float) -> float:
    """The first-stage F of a jump in the share treated."""
    return min(jump**2 / max(variance, 1e-18), LARGEST_F)


def examine_cutoff(sides: Sides, cohort: Cohort, sharp: bool) -> tuple[CutoffFindings, float]:
    """The findings, and the first-stage F."""
    bandwidth, treated = pilot_bandwidth(sides), cohort.treated.astype(np.float64)
    window = Window(sides, bandwidth, bandwidth)
    window.freedom(cohort.clusters)  # refuses a side that has one cluster
    uptake = window.jump(treated)
    findings = CutoffFindings(
        sharp=sharp,
        treated_above=uptake.plain > 0,
        jump=round(uptake.plain) if sharp else uptake.plain,
        bandwidth=bandwidth,
        units=(sides[0].rows.size, sides[1].rows.size),
        distinct=(sides[0].distinct.size, sides[1].distinct.size),
        uptake=binned_by_side(sides, treated, 2 * bandwidth),
        density=measure_density(window, cohort.clusters),
        continuity=_continuity(window, cohort),
    )
    return findings, strength(uptake.plain, window.variance(uptake.plain_influence, cohort.clusters))
