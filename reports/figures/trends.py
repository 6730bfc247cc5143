"""Outcomes over periods: the arms' earlier means, and differences with their intervals."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from reports.figures.canvas import BLUE, GREY
from reports.figures.plot import Plot, arm_mark, arm_pen, circle, spanning, square
from reports.numbers import significant


class Point(NamedTuple):
    label: str
    value: float
    limits: tuple[float, float] | None = None
    is_treated: bool = False


def means_plot(periods: Sequence[str], means: Sequence[Sequence[float]], across: str, up: str, width: float) -> Markup:
    """The controls' means come first."""
    controls, treated = (f"from {significant(own[0], 4)} to {significant(own[-1], 4)}" for own in means)
    told = f"{up}, from {periods[0]} to {periods[-1]}: {treated} in those later treated, and {controls} in controls."
    key = [(arm_mark(1), "Later treated"), (arm_mark(0), "Controls")]
    plot = Plot(told, width, periods, spanning([*means[0], *means[1]], 0.06), across, up, key)
    for arm, own in enumerate(means):
        plot.curve(enumerate(own), *arm_pen(arm))
        for place, mean in enumerate(own):
            plot.put(arm_mark(arm), place, mean)
    return plot.svg()


def differences_plot(points: Sequence[Point], across: str, up: str, width: float) -> Markup:
    before, under = circle(GREY, "white"), square(BLUE)
    untreated = sum(not point.is_treated for point in points) % len(points)
    values = [0, *(value for point in points for value in (point.value, *(point.limits or ())))]
    furthest = max(points, key=lambda point: abs(point.value))
    plot = Plot(
        f"{up} in each period. It is furthest from 0 at {furthest.label}, where it is {significant(furthest.value)}.",
        width,
        [point.label for point in points],
        spanning(values, 0.06),
        across,
        up,
        [(before, "Before treatment"), (under, "Under treatment")] * bool(untreated),
    )
    plot.rule(0)
    if untreated:
        plot.mark(untreated - 0.5, "")
    for place, (_, value, limits, is_treated) in enumerate(points):
        if limits:
            plot.curve(((place, limit) for limit in limits), BLUE if is_treated else GREY)
        plot.put(under if is_treated else before, place, value)
    return plot.svg()
