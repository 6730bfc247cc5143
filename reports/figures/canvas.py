"""A small SVG canvas. Every attribute and every text passes through HTML escaping."""

import math
from dataclasses import dataclass

from markupsafe import Markup

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
INK, GREY, PALE = "#1c2430", "#667080", "#e3e6eb"
WIDTH = 720
LETTER_WIDTH = 7.2


def shorten(text: str, most: int) -> str:
    """Keeps both ends, since a level's name comes last."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[most // 2 + 1 - most :]}"


class Canvas:
    def __init__(self, height: float, description: str, width: float = WIDTH) -> None:
        self.width, self.height, self.description = width, height, description
        self.parts: list[Markup] = []

    def add(self, tag: str, content: str = "", /, **attributes: str | float) -> None:
        pairs = (
            Markup(' {}="{}"').format(name.replace("_", "-"), value if isinstance(value, str) else round(value, 2))
            for name, value in attributes.items()
        )
        self.parts.append(Markup("<{0}{1}>{2}</{0}>").format(tag, Markup().join(pairs), content))

    def line(self, x1: float, y1: float, x2: float, y2: float, stroke: str = GREY, **style: str | float) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **style)

    def text(
        self, x: float, y: float, content: str, anchor: str = "start", fill: str = INK, **style: str | float
    ) -> None:
        """`y` is the middle of the line."""
        self.add("text", content, x=x, y=y + 4.5, text_anchor=anchor, fill=fill, **style)

    def axis(self, scale: "Scale", y: float, title: str) -> None:
        self.line(scale.start, y, scale.end, y)
        for tick in scale.ticks():
            self.line(scale(tick), y, scale(tick), y + 4)
            self.text(scale(tick), y + 14, f"{tick:z,.8g}", "middle", GREY)
        self.text((scale.start + scale.end) / 2, y + 34, title, "middle", GREY)

    def svg(self) -> Markup:
        return Markup(
            '<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 {0:.0f} {1:.0f}" width="{0:.0f}" '
            'font-family="Helvetica, Arial, sans-serif" font-size="13"><title>{2}</title>{3}</svg>'
        ).format(self.width, self.height, self.description, Markup().join(self.parts))


@dataclass(frozen=True)
class Scale:
    """From values to positions."""

    low: float
    high: float
    start: float
    end: float
    logarithmic: bool = False

    def __call__(self, value: float) -> float:
        low, at, high = (math.log(one) if self.logarithmic else one for one in (self.low, value, self.high))
        return self.start + (self.end - self.start) * (at - low) / (high - low)

    def ticks(self) -> list[float]:
        if self.logarithmic and self.high / self.low > 4:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            steps = (1, 2, 5) if len(powers) <= 3 else (1,)
            candidates = [step * 10.0**power for power in powers[:: len(powers) // 6 + 1] for step in steps]
        else:
            rough = (self.high - self.low) / max(2, abs(self.end - self.start) // 60)
            unit = 10.0 ** math.floor(math.log10(rough))
            gap = next(step * unit for step in (1, 2, 5, 10) if step * unit >= rough)
            candidates = [gap * count for count in range(math.floor(self.low / gap), math.ceil(self.high / gap) + 1)]
        slack = 1e-9 * (self.low if self.logarithmic else self.high - self.low)
        return [tick for tick in candidates if self.low - slack <= tick <= self.high + slack]
