"""Each arm's cumulative risk, with its band."""

from collections.abc import Sequence

from markupsafe import Markup

from analyzer.survival.curves import Curves
from reports.figures.canvas import BLUE, GREEN, GREY, INK, ORANGE, PALE, RED, WIDTH, Canvas, Scale, shorten

COLOURS = (ORANGE, BLUE, GREEN, RED, INK)
DASHES = ("6 3", "none", "2 2")  # so that the arms differ in grey print too
LEFT, ROW, HEIGHT = 48, 20, 250


def risk_curves(curves: Curves, arms: Sequence[str], time_title: str, horizons: Sequence[float]) -> Markup:
    top = ROW * len(arms) + 16
    canvas = Canvas(top + HEIGHT + 48, "The cumulative risk in each arm, with pointwise 95% intervals.")
    across = Scale(0, curves.times[-1], LEFT, WIDTH - 24)
    up = Scale(0, min(1.05 * max(max(arm.upper) for arm in curves.arms), 1) or 1, top + HEIGHT, top)
    for tick in Scale(up.low, up.high, 0, 1.5 * HEIGHT).ticks():
        canvas.line(across.start, up(tick), across.end, up(tick), PALE)
        canvas.text(LEFT - 6, up(tick), f"{100 * tick:.6g}%", "end", GREY)

    def points(risks: Sequence[float]) -> list[str]:
        return [f"{across(time):.1f},{up(risk):.1f}" for time, risk in zip(curves.times, risks, strict=True)]

    for index, (name, arm) in enumerate(zip(arms, curves.arms, strict=True)):
        colour, dashes, y = COLOURS[index % len(COLOURS)], DASHES[index % len(DASHES)], ROW * index + 10
        band = " ".join(points(arm.upper) + points(arm.lower)[::-1])
        canvas.add("polygon", points=band, fill=colour, fill_opacity=0.16)
        line = " ".join(points(arm.risk))
        canvas.add("polyline", points=line, fill="none", stroke=colour, stroke_width=2, stroke_dasharray=dashes)
        canvas.line(LEFT, y, LEFT + 24, y, colour, stroke_width=2, stroke_dasharray=dashes)
        canvas.text(LEFT + 30, y, shorten(name, 80))
    for horizon in horizons:
        canvas.line(across(horizon), up.start, across(horizon), up.end, INK, stroke_dasharray="2 3")
    canvas.axis(across, up.start, shorten(time_title, 80))
    return canvas.svg()
