"""The pictures of an instrument and of a cutoff, drawn from binned means and counts."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from analyzer.anderson_rubin import AndersonRubin
from analyzer.local_results import FitAtCutoff
from designer.cutoff.density import Density
from designer.diagnostics.compliance import InstrumentFindings
from designer.diagnostics.histograms import pooled
from designer.diagnostics.overlap import FEWEST_DESCRIBED
from prespec_core.bins import Bin
from reports.figures.canvas import BLUE, INK, RED
from reports.figures.plot import Key, Plot, Points, Rows, arm_mark, arm_pen, circle, spanning, stroke
from reports.numbers import set_in_words, significant


class Cutoff(NamedTuple):
    running: str
    at: float
    treated_above: bool

    @property
    def arms(self) -> tuple[int, int]:
        """Those that the side below and the side above favour."""
        return (0, 1) if self.treated_above else (1, 0)

    @property
    def key(self) -> Key:
        words = ("The controls\u2019 side", "The treated side")
        return [(arm_mark(arm), words[arm]) for arm in self.arms]


def first_stage_plot(findings: InstrumentFindings, instrument: str, measure: str, factor: int, width: float) -> Markup:
    places, means = [one.at for one in findings.uptake], [factor * one.mean for one in findings.uptake]
    told = f"{measure}: from {significant(means[0])} to {significant(means[-1])}, along the instrument {instrument}."
    if len(means) != len(findings.levels):
        plot = Plot(told, width, spanning(places), spanning(means), instrument, measure)
        for place, mean in zip(places, means, strict=True):
            plot.put(circle(BLUE), place, mean)
        return plot.svg()
    rows = Rows(told, width, [f"{instrument} = {level}" for level in findings.levels], spanning([0, *means]), measure)
    for place, mean in enumerate(means):
        left, right = sorted([rows.x(0), rows.x(mean)])
        rows.add("rect", x=left, y=rows.y(place) - 8, width=max(right - left, 1), height=16, fill=BLUE)
    return rows.svg()


def anderson_rubin_plot(robust: AndersonRubin, estimate: float, effect: str, factor: int, width: float) -> Markup:
    curve = [(factor * at, statistic) for at, statistic in robust.curve]
    ceiling, first, last = 4 * max(robust.critical, min(one for _, one in curve)), curve[0][0], curve[-1][0]
    heights = spanning([0, 1.2 * robust.critical, *(one for _, one in curve if one <= ceiling)])
    told = f"The Anderson-Rubin statistic at each effect. The set is {set_in_words(robust, factor)}."
    key = [(stroke(RED, "4 3"), "The critical value")]
    plot = Plot(told, width, spanning([first, last]), heights, effect, "Anderson-Rubin statistic", key)
    for piece in robust.pieces:
        low = first if piece.lower is None else max(factor * piece.lower, first)
        high = last if piece.upper is None else min(factor * piece.upper, last)
        if low < high:
            plot.band([low, high], [heights.low] * 2, [heights.high] * 2, BLUE)
    for in_view, points in groupby(curve, lambda point: point[1] <= ceiling):
        if in_view:
            plot.curve(points, BLUE)
    plot.rule(robust.critical, RED, "4 3")
    plot.mark(factor * estimate, "Estimate")
    return plot.svg()


def _at_cutoff(
    bins: Sequence[Sequence[Bin]], cutoff: Cutoff, measure: str, told: str, factor: int, ends: Points, width: float
) -> Plot:
    """`ends` are further points that must be in view."""
    sides = [[(cutoff.at + one.at, factor * one.mean) for one in side] for side in bins]
    xs, ys = zip(*sides[0], *sides[1], *ends, strict=True)
    told = f"{measure}, in bins of {cutoff.running} on each side of the cutoff. {told}"
    plot = Plot(told, width, spanning(xs), spanning(ys), cutoff.running, measure, cutoff.key)
    plot.mark(cutoff.at, "Cutoff")
    for side, arm in zip(sides, cutoff.arms, strict=True):
        for point in side:
            plot.put(arm_mark(arm), *point)
    return plot


def uptake_plot(bins: Sequence[Sequence[Bin]], jump: float, cutoff: Cutoff, width: float) -> Markup:
    told, ends = f"It jumps by {100 * abs(jump):.0f} percentage points.", [(cutoff.at, 0), (cutoff.at, 100)]
    return _at_cutoff(bins, cutoff, "Share treated, %", told, 100, ends, width).svg()


def jump_plot(fit: FitAtCutoff, bandwidth: float, cutoff: Cutoff, measure: str, factor: int, width: float) -> Markup:
    lines = [
        [(cutoff.at + at, factor * (intercept + slope * at)) for at in (0, sign * bandwidth)]
        for sign, intercept, slope in zip((-1, 1), fit.intercepts, fit.slopes, strict=True)
    ]
    told = "The lines reach it at {} from below and {} from above.".format(*(significant(one[0][1]) for one in lines))
    plot = _at_cutoff(fit.bins, cutoff, measure, told, factor, [*lines[0], *lines[1]], width)
    for line in lines:
        plot.curve(line, INK)
    return plot.svg()


def density_plot(density: Density, cutoff: Cutoff, width: float) -> Markup:
    below, above = sides = [pooled(counts, counts, FEWEST_DESCRIBED) for counts in density.counts]
    middle = cutoff.at + density.start
    plot = Plot(
        f"A histogram of {cutoff.running}. At the cutoff its smoothed height is {density.below:,.0f} units a bar from "
        f"below, and {density.above:,.0f} from above.",
        width,
        spanning([middle - len(below) * density.width, middle + len(above) * density.width]),
        spanning([0, 1.05 * max(density.below, density.above, *below, *above)], 0),
        cutoff.running,
        "Units",
        cutoff.key,
    )
    for sign, counts, arm in zip((-1, 1), sides, cutoff.arms, strict=True):
        edges = [middle + sign * density.width * (place + end) for place in range(len(counts)) for end in (0, 1)]
        heights = [units for units in counts for _ in range(2)]
        plot.band(edges, [0] * len(edges), heights, arm_pen(arm)[0])
        plot.curve(zip(edges, heights, strict=True), arm_pen(arm)[0])
    plot.mark(middle, "Cutoff")
    for height, arm in zip((density.below, density.above), cutoff.arms, strict=True):
        plot.put(arm_mark(arm), middle, max(height, 0))
    return plot.svg()
