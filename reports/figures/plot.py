"""The two frames that the methods' figures are drawn in: values against values, and a labelled row for each thing."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from reports.figures.canvas import ARM_PENS, GREY, NARROW, PALE, Canvas, Scale, fit, text_width, tick_label

LINE = 19
Mark = Callable[[Canvas, float, float], None]
Key = Sequence[tuple[Mark, str]]
Points = Iterable[tuple[float, float]]


def arm_pen(arm: int) -> tuple[str, str]:
    return ARM_PENS[arm % len(ARM_PENS)]


def square(colour: str) -> Mark:
    return lambda canvas, x, y: canvas.add("rect", x=x - 4, y=y - 4, width=8, height=8, fill=colour)


def circle(colour: str, fill: str = "") -> Mark:
    return lambda canvas, x, y: canvas.add(
        "circle", cx=x, cy=y, r=3.6, fill=fill or colour, stroke=colour, stroke_width=1.5
    )


def stroke(colour: str, dashes: str) -> Mark:
    return lambda canvas, x, y: canvas.line(x - 11, y, x + 11, y, colour, stroke_width=2, stroke_dasharray=dashes)


def arm_mark(arm: int) -> Mark:
    """The shape differs too, for a page without colour."""
    return square(arm_pen(arm)[0]) if arm else circle(arm_pen(arm)[0], "white")


def spanning(values: Iterable[float], share: float = 0.04) -> Scale:
    """With that share of the range to spare at each end, and not yet placed."""
    low, high = min(known := list(values)), max(known)
    margin = share * max(high - low, 1e-6 * abs(high)) if high > low else 0.01 * abs(high) or 1
    return Scale(low - margin, high + margin, 0, 400)


def draw_key(canvas: Canvas, key: Key) -> float:
    """Returns where it ends."""
    x, y = 0.0, LINE * bool(key)
    for mark, words in key:
        words = fit(words, canvas.width - 30)
        if x and x + 28 + text_width(words) > canvas.width:
            x, y = 0, y + LINE
        mark(canvas, x + 12, y - LINE / 2)
        canvas.text(x + 28, y - LINE / 2, words)
        x += 40 + text_width(words)
    return y


class Plot(Canvas):
    def __init__(
        self, description: str, width: float, x: Scale | Sequence[str], y: Scale, across: str, up: str, key: Key = ()
    ) -> None:
        """Where `x` holds labels, they stand at 0, 1, 2 and so on."""
        super().__init__(0, description, width)
        title = draw_key(self, key) + 6 * bool(key)
        self.text(0, title + 9, fit(up, width), fill=GREY)
        self.top = title + 34
        self.bottom = self.top + (180 if width <= NARROW else 220)
        self.height, ticks = self.bottom + 46, y.ticks()
        left = 10 + max((text_width(tick_label(tick)) for tick in ticks), default=0)
        self.x = replace(x if isinstance(x, Scale) else Scale(-0.5, len(x) - 0.5, 0, 1), start=left, end=width - 12)
        self.y = replace(y, start=self.bottom, end=self.top)
        for tick in ticks:
            self.rule(tick, PALE, "none")
            self.text(left - 7, self.y(tick), tick_label(tick), "end", GREY, font_size=12)
        if isinstance(x, Scale):
            self.axis(self.x, self.bottom, across)
        else:
            labels = [fit(label, min(110, width / 5)) for label in x]
            every = math.ceil((8 + max(map(text_width, labels))) / (self.x(1) - self.x(0)))
            self.axis(self.x, self.bottom, across, {float(place): labels[place] for place in range(0, len(x), every)})

    def _points(self, points: Points) -> str:
        return " ".join(f"{self.x(x):.1f},{self.y(y):.1f}" for x, y in points)

    def put(self, mark: Mark, x: float, y: float) -> None:
        mark(self, self.x(x), self.y(y))

    def curve(self, points: Points, colour: str, dashes: str = "none") -> None:
        line = self._points(points)
        self.add("polyline", points=line, fill="none", stroke=colour, stroke_width=2, stroke_dasharray=dashes)

    def band(self, xs: Sequence[float], lower: Sequence[float], upper: Sequence[float], colour: str) -> None:
        outline = [*zip(xs, upper, strict=True), *zip(xs[::-1], lower[::-1], strict=True)]
        self.add("polygon", points=self._points(outline), fill=colour, fill_opacity=0.15)

    def rule(self, y: float, colour: str = GREY, dashes: str = "2 3") -> None:
        self.line(self.x.start, self.y(y), self.x.end, self.y(y), colour, stroke_dasharray=dashes)

    def mark(self, x: float, label: str) -> None:
        self.line(self.x(x), self.top, self.x(x), self.bottom, GREY, stroke_dasharray="4 3")
        half = text_width(label) / 2
        self.text(min(max(self.x(x), half), self.width - half), self.top - 9, label, "middle", GREY, font_size=12)


class Rows(Canvas):
    def __init__(
        self, description: str, width: float, labels: Sequence[str], x: Scale, across: str, key: Key = (), row: int = 26
    ) -> None:
        super().__init__(0, description, width)
        self.top, self.row = draw_key(self, key) + 8, row
        self.bottom = self.top + row * len(labels)
        left = 12 + min(0.4 * width, max(map(text_width, labels)))
        self.height, self.x = self.bottom + 46, replace(x, start=left, end=width - 12)
        for place, label in enumerate(labels):
            self.text(left - 10, self.y(place), fit(label, left - 11), "end")
            self.line(left, self.y(place), self.x.end, self.y(place), PALE)
        self.axis(self.x, self.bottom, across)

    def y(self, place: int) -> float:
        return self.top + self.row * (place + 0.5)

    def rule(self, x: float, colour: str = GREY, dashes: str = "2 3") -> None:
        self.line(self.x(x), self.top, self.x(x), self.bottom, colour, stroke_dasharray=dashes)
