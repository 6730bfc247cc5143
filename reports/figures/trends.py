"""Outcomes over periods: the arms' earlier means, and differences with their intervals."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from reports.figures.canvas import BLUE, GREY, LETTER_WIDTH, ORANGE, PALE, WIDTH, Canvas, Scale, shorten

TOP, BOTTOM, LEFT, HEIGHT = 52, 252, 84, 300
LONGEST_LABEL = 16


class Point(NamedTuple):
    label: str
    value: float
    limits: tuple[float, float] | None = None
    is_treated: bool = False


def _frame(canvas: Canvas, labels: Sequence[str], values: Sequence[float], across: str, up: str) -> tuple[Scale, Scale]:
    low, high = min(values), max(values)
    margin = max(0.06 * (high - low), 1e-6 * abs(high)) or 1
    x, y = Scale(-0.5, len(labels) - 0.5, LEFT, WIDTH - 10), Scale(low - margin, high + margin, BOTTOM, TOP)
    for tick in Scale(y.low, y.high, 0, 2 * (BOTTOM - TOP)).ticks():  # numbers stack closer than they line up
        canvas.line(x.start, y(tick), x.end, y(tick), PALE)
        canvas.text(x.start - 6, y(tick), f"{tick:z,.8g}", "end", GREY)
    room = LETTER_WIDTH * (min(max(map(len, labels)), LONGEST_LABEL) + 2)
    for index in range(0, len(labels), math.ceil(room / (x(1) - x(0)))):
        canvas.line(x(index), BOTTOM, x(index), BOTTOM + 4)
        canvas.text(x(index), BOTTOM + 14, shorten(labels[index], LONGEST_LABEL), "middle", GREY)
    canvas.line(x.start, BOTTOM, x.end, BOTTOM)
    canvas.text((x.start + x.end) / 2, BOTTOM + 36, shorten(across, 80), "middle", GREY)
    canvas.text(0, 10, shorten(up, 90), font_weight="bold")
    return x, y


def _mark(canvas: Canvas, x: float, y: float, is_treated: bool) -> None:
    """The shape differs too, for a page without colour."""
    if is_treated:
        canvas.add("rect", x=x - 4, y=y - 4, width=8, height=8, fill=BLUE)
    else:
        canvas.add("circle", cx=x, cy=y, r=4, fill=ORANGE)


def _key(canvas: Canvas, untreated: str, treated: str) -> None:
    for left, name, is_treated in ((LEFT + 4, untreated, False), (LEFT + 320, treated, True)):
        _mark(canvas, left, 34, is_treated)
        canvas.text(left + 10, 34, shorten(name, 40))


def means_plot(periods: Sequence[str], means: Mapping[str, Sequence[float]], across: str, up: str) -> Markup:
    """`means` are under `control` and `treated`."""
    canvas = Canvas(HEIGHT, "Each arm's mean outcome in the periods before anyone was treated.")
    x, y = _frame(canvas, periods, [mean for own in means.values() for mean in own], across, up)
    _key(canvas, "Controls", "Later treated")
    for arm, own in means.items():
        points = " ".join(f"{x(index):.1f},{y(mean):.1f}" for index, mean in enumerate(own))
        canvas.add("polyline", points=points, fill="none", stroke=BLUE if arm == "treated" else ORANGE, stroke_width=2)
        for index, mean in enumerate(own):
            _mark(canvas, x(index), y(mean), arm == "treated")
    return canvas.svg()


def differences_plot(points: Sequence[Point], across: str, up: str) -> Markup:
    canvas = Canvas(HEIGHT, "Differences in changes with their 95% intervals, which the table gives too.")
    values = [0, *(value for point in points for value in (point.value, *(point.limits or ())))]
    x, y = _frame(canvas, [point.label for point in points], values, across, up)
    canvas.line(x.start, y(0), x.end, y(0), stroke_dasharray="2 3")
    if untreated := sum(not point.is_treated for point in points) % len(points):
        canvas.line(x(untreated - 0.5), TOP, x(untreated - 0.5), BOTTOM, stroke_dasharray="4 3")
        _key(canvas, "Before treatment", "Under treatment")
    for index, (_, value, limits, is_treated) in enumerate(points):
        if limits:
            canvas.line(x(index), y(limits[0]), x(index), y(limits[1]), BLUE if is_treated else ORANGE, stroke_width=2)
        _mark(canvas, x(index), y(value), is_treated)
    return canvas.svg()
