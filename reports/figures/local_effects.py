"""The pictures of an instrument and of a cutoff, drawn from binned means and counts."""

from collections.abc import Sequence

from markupsafe import Markup

from analyzer.anderson_rubin import AndersonRubin
from analyzer.local_results import FitAtCutoff
from designer.cutoff.density import Density
from designer.diagnostics.compliance import InstrumentFindings
from prespec_core.bins import Bin
from reports.figures.canvas import BLUE, INK, ORANGE, RED, WIDTH, Canvas, shorten
from reports.figures.plot import BOTTOM, LEFT, TOP, Plot, spanning

SIDE_COLOURS = (ORANGE, BLUE)


def first_stage_plot(findings: InstrumentFindings, instrument: str, measure: str) -> Markup:
    bins, description = findings.uptake, f"{measure}, along the instrument {instrument}."
    if len(bins) != len(findings.levels):
        plot = Plot(description, (one.at for one in bins), (one.mean for one in bins), instrument, measure)
        for one in bins:
            plot.dot(one.at, one.mean, BLUE)
        return plot.svg()
    bottom = 10 + 28 * len(bins)
    canvas, scale = Canvas(bottom + 46, description), spanning([0, *(one.mean for one in bins)], 220, WIDTH - 24)
    for row, (level, one) in enumerate(zip(findings.levels, bins, strict=True)):
        y, (left, right) = 20 + 28 * row, sorted([scale(0), scale(one.mean)])
        canvas.text(210, y, shorten(f"{instrument} = {level}", 28), "end")
        canvas.add("rect", x=left, y=y - 9, width=max(right - left, 1), height=18, fill=BLUE)
    canvas.axis(scale, bottom, shorten(measure, 60))
    return canvas.svg()


def anderson_rubin_plot(robust: AndersonRubin, estimate: float, effect: str) -> Markup:
    effects, ceiling = [at for at, _ in robust.curve], 4 * max(robust.critical, min(one for _, one in robust.curve))
    shown = [(at, statistic) for at, statistic in robust.curve if statistic <= ceiling]
    heights = [0, 1.2 * robust.critical, *(statistic for _, statistic in shown)]
    description = "The Anderson-Rubin statistic at each effect. The set is where it lies under the critical value."
    plot = Plot(description, effects, heights, effect, "Anderson-Rubin statistic")
    for piece in robust.pieces:
        low = effects[0] if piece.lower is None else max(piece.lower, effects[0])
        high = effects[-1] if piece.upper is None else min(piece.upper, effects[-1])
        if low < high:
            width = plot.x(high) - plot.x(low)
            plot.add("rect", x=plot.x(low), y=TOP, width=width, height=BOTTOM - TOP, fill=BLUE, fill_opacity=0.12)
    path, move = "", "M"
    for at, statistic in robust.curve:
        path += f"{move}{plot.x(at):.1f} {plot.y(statistic):.1f}" if statistic <= ceiling else ""
        move = "L" if statistic <= ceiling else "M"
    plot.add("path", d=path, fill="none", stroke=BLUE, stroke_width=2)
    plot.line(LEFT, plot.y(robust.critical), plot.x.end, plot.y(robust.critical), RED, stroke_dasharray="4 3")
    plot.mark(estimate, "estimate")
    return plot.svg()


def _at_cutoff(
    bins: Sequence[Sequence[Bin]], cutoff: float, running: str, measure: str, ends: Sequence[tuple[float, float]] = ()
) -> Plot:
    """`ends` are further points that must be in view."""
    points = [*((one.at, one.mean) for side in bins for one in side), *ends]
    description = f"{measure}, in bins of {running} on each side of the cutoff."
    plot = Plot(description, [cutoff, *(cutoff + at for at, _ in points)], (y for _, y in points), running, measure)
    plot.mark(cutoff, "cutoff")
    for side, colour in zip(bins, SIDE_COLOURS, strict=True):
        for one in side:
            plot.dot(cutoff + one.at, one.mean, colour)
    return plot


def uptake_plot(bins: Sequence[Sequence[Bin]], cutoff: float, running: str) -> Markup:
    return _at_cutoff(bins, cutoff, running, "Share treated", [(0, 0), (0, 1)]).svg()


def jump_plot(fit: FitAtCutoff, bandwidth: float, cutoff: float, running: str, measure: str) -> Markup:
    lines = [
        [(at, intercept + slope * at) for at in (0, sign * bandwidth)]
        for sign, intercept, slope in zip((-1, 1), fit.intercepts, fit.slopes, strict=True)
    ]
    plot = _at_cutoff(fit.bins, cutoff, running, measure, [end for line in lines for end in line])
    for (x1, y1), (x2, y2) in lines:
        plot.line(plot.x(cutoff + x1), plot.y(y1), plot.x(cutoff + x2), plot.y(y2), INK, stroke_width=2)
    return plot.svg()


def density_plot(density: Density, cutoff: float, running: str) -> Markup:
    (below, above), middle = density.counts, cutoff + density.start
    plot = Plot(
        f"A histogram of {running} on each side of the cutoff.",
        [middle - len(below) * density.width, middle + len(above) * density.width],
        [0, density.below, density.above, *below, *above],
        running,
        "Units",
    )
    for sign, counts, colour in zip((-1, 1), density.counts, SIDE_COLOURS, strict=True):
        step = plot.x(middle + sign * density.width) - plot.x(middle)
        outline = "".join(f"V{plot.y(units):.1f}h{step:.2f}" for units in counts)
        plot.add(
            "path", d=f"M{plot.x(middle):.1f} {plot.y(0):.1f}{outline}V{plot.y(0):.1f}", fill=colour, fill_opacity=0.5
        )
    plot.mark(middle, "cutoff")
    for height, colour in zip((density.below, density.above), SIDE_COLOURS, strict=True):
        plot.dot(middle, height, INK, 6)
        plot.dot(middle, height, colour, 4.5)
    return plot.svg()
