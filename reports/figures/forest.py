"""Estimates with their intervals: a panel for each outcome and measure, since each has its own scale."""

from collections.abc import Mapping

from markupsafe import Markup

from analyzer.inference import Estimate, is_ratio
from analyzer.results import Result
from reports.figures.canvas import BLUE, GREY, RED, WIDTH, Canvas, Scale, shorten
from reports.numbers import with_interval
from studies.protocol.model import Protocol

ROW, AXIS, HEADING = 24, 52, 26


def forest_plot(results: Mapping[str, Result], protocol: Protocol) -> Markup | None:
    panels: dict[tuple[str, str], list[tuple[str, bool, Estimate]]] = {}
    for name, result in results.items():
        for level, estimate in result.estimates.items():
            row = (f"{name}: {level}" if level else name, result.prespecified, estimate)
            panels.setdefault((result.outcome, result.measure), []).append(row)
    if not panels:
        return None
    height = sum(HEADING + ROW * len(rows) + AXIS for rows in panels.values())
    canvas, y = Canvas(height, "The estimates and their 95% intervals, which the table gives too."), 0.0
    for (column, measure), rows in panels.items():
        outcome, ratio = protocol.outcome(column), is_ratio(measure)
        ends = [float(ratio), *(end for _, _, one in rows for end in (one.lower, one.upper))]
        low, high = min(ends), max(ends)
        margin = 0.04 * (high - low)
        scale = (
            Scale(low / 1.02, high * 1.02, 200, 520, True) if ratio else Scale(low - margin, high + margin, 200, 520)
        )
        canvas.text(0, y + 10, shorten(outcome.label or column, 80), font_weight="bold")
        y += HEADING
        canvas.line(scale(float(ratio)), y, scale(float(ratio)), y + ROW * len(rows), GREY, stroke_dasharray="2 3")
        for name, prespecified, one in rows:
            middle, colour = y + ROW / 2, BLUE if prespecified else RED
            canvas.text(0, middle, shorten(name, 26) if prespecified else f"{shorten(name, 16)} (post hoc)")
            canvas.line(scale(one.lower), middle, scale(one.upper), middle, colour, stroke_width=2)
            canvas.add("rect", x=scale(one.estimate) - 4, y=middle - 4, width=8, height=8, fill=colour)
            canvas.text(WIDTH, middle, "{} ({} to {})".format(*with_interval(one, measure)), "end")
            y += ROW
        has_unit = outcome.unit and measure == ("rmst_difference" if outcome.event else "difference")
        unit = f", {outcome.unit}" if has_unit else ""
        canvas.axis(scale, y, measure.replace("_", " ").capitalize() + unit)
        y += AXIS
    return canvas.svg()
