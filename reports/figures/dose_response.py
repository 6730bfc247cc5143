"""A dose-response curve, with its band."""

from collections.abc import Sequence

from markupsafe import Markup

from analyzer.dose_response import DosePoint
from reports.figures.canvas import BLUE
from reports.figures.plot import Plot, spanning
from reports.numbers import significant


def dose_response_plot(curve: Sequence[DosePoint], dose: str, outcome: str, factor: int, width: float) -> Markup:
    doses, means = [one.dose for one in curve], [factor * one.mean for one in curve]
    lower, upper = [factor * one.lower for one in curve], [factor * one.upper for one in curve]
    ends = f"from {significant(means[0])} at the lowest dose to {significant(means[-1])} at the highest"
    plot = Plot(f"{outcome} by {dose}, {ends}.", width, spanning(doses), spanning(lower + upper), dose, outcome)
    plot.band(doses, lower, upper, BLUE)
    plot.curve(zip(doses, means, strict=True), BLUE)
    return plot.svg()
