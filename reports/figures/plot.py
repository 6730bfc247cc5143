"""A canvas with two axes that span the values drawn."""

from collections.abc import Iterable
from dataclasses import replace

from reports.figures.canvas import GREY, PALE, WIDTH, Canvas, Scale, shorten

LEFT, TOP, BOTTOM = 76, 34, 264


def spanning(values: Iterable[float], start: float, end: float) -> Scale:
    low, high = min(known := list(values)), max(known)
    margin = 0.04 * max(high - low, 1e-9 * abs(high)) or 1
    return Scale(low - margin, high + margin, start, end)


class Plot(Canvas):
    def __init__(self, description: str, xs: Iterable[float], ys: Iterable[float], across: str, up: str) -> None:
        super().__init__(BOTTOM + 46, description)
        self.x, self.y = spanning(xs, LEFT, WIDTH - 24), spanning(ys, BOTTOM, TOP)
        for tick in replace(self.y, start=0, end=400).ticks():  # labels stack closer than they line up
            self.line(LEFT, self.y(tick), self.x.end, self.y(tick), PALE)
            self.text(LEFT - 8, self.y(tick), f"{tick:z,.8g}", "end", GREY)
        self.text(LEFT, 12, shorten(up, 70), fill=GREY)
        self.axis(self.x, BOTTOM, shorten(across, 80))

    def dot(self, x: float, y: float, colour: str, radius: float = 3.5) -> None:
        self.add("circle", cx=self.x(x), cy=self.y(y), r=radius, fill=colour)

    def mark(self, x: float, label: str) -> None:
        self.line(self.x(x), TOP, self.x(x), BOTTOM, GREY, stroke_dasharray="4 3")
        self.text(self.x(x), TOP - 8, label, "middle", GREY, font_size=11)
