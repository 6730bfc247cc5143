"""A dose-response curve, with its band."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from analyzer.dose_response import DosePoint
from reports.figures.canvas import BLUE
from reports.figures.plot import Plot


def dose_response_plot(curve: Sequence[DosePoint], dose: str, outcome: str) -> Markup:
    ends = [end for one in curve for end in (one.lower, one.upper)]
    told = f"{outcome} by {dose}, from {curve[0].mean:.3g} at the lowest dose to {curve[-1].mean:.3g} at the highest."
    plot = Plot(told, [one.dose for one in curve], ends, dose, outcome)

    def points(pairs: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{plot.x(x):.1f},{plot.y(y):.1f}" for x, y in pairs)

    band = [*((one.dose, one.upper) for one in curve), *((one.dose, one.lower) for one in curve[::-1])]
    plot.add("polygon", points=points(band), fill=BLUE, fill_opacity=0.16)
    plot.add("polyline", points=points((one.dose, one.mean) for one in curve), fill="none", stroke=BLUE, stroke_width=2)
    return plot.svg()
