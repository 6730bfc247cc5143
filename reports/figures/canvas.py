"""A small SVG canvas. Every attribute and every text passes through HTML escaping."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from markupsafe import Markup, escape

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
INK, GREY, PALE = "#1c2430", "#5d6776", "#e3e6eb"
WIDTH, NARROW = 720, 350
LETTER_WIDTH = 7.2
SMALLEST = 0.72  # a figure shrinks to this much of its width, and then scrolls
# A colour and dashes for each arm, the control first, so that colour is never the only sign.
ARM_PENS = ((RED, "5 3"), (BLUE, "none"), (GREEN, "1.5 2.5"), (INK, "8 3 2 3"), ("#a8508a", "11 3"), (GREY, "3 6"))
# XML forbids most control characters, and an override of direction could turn the digits after it round.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def text_width(text: str) -> float:
    """An estimate for the canvas's type that errs on the wide side."""
    return sum(
        4
        if letter in " .,:;'()ijltfr"
        else 13.2
        if letter >= "\u2e80" or letter in "MW@%…"
        else 9.6
        if letter.isupper() or letter in "mw"
        else 7.4
        for letter in text
    )


def shorten(text: str, most: int) -> str:
    """Keeps both ends, since a level's name comes last."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[most // 2 + 1 - most :]}"


def fit(text: str, width: float) -> str:
    """Shortened until it is no wider."""
    most = min(len(text), int(width / 4))
    while most > 3 and text_width(shorten(text, most)) > width:
        most -= 1
    return shorten(text, max(most, 3))


def wrap(text: str, width: float) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and text_width(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(fit(word, width))
    return lines


def tick_label(value: float) -> str:
    return f"{value:z,.8g}".replace("-", "\N{MINUS SIGN}")


class Canvas:
    def __init__(self, height: float, description: str, width: float = WIDTH) -> None:
        self.width, self.height, self.description = width, height, description
        self.parts: list[Markup] = []

    def add(self, tag: str, content: str = "", /, **attributes: str | float) -> None:
        pairs = "".join(
            f' {name.replace("_", "-")}="{escape(value) if isinstance(value, str) else round(value, 2)}"'
            for name, value in attributes.items()
        )
        self.parts.append(Markup(f"<{tag}{pairs}>{escape(content)}</{tag}>"))

    def line(self, x1: float, y1: float, x2: float, y2: float, stroke: str = GREY, **style: str | float) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **style)

    def text(
        self, x: float, y: float, content: str, anchor: str = "start", fill: str = INK, **style: str | float
    ) -> None:
        """`y` is the middle of the line."""
        self.add("text", content, x=x, y=y + 4.5, text_anchor=anchor, fill=fill, **style)

    def axis(self, scale: "Scale", y: float, title: str, labels: Mapping[float, str] | None = None) -> None:
        self.line(scale.start, y, scale.end, y)
        free = -math.inf
        for tick, label in (labels or {tick: tick_label(tick) for tick in scale.ticks()}).items():
            x = scale(tick)
            self.line(x, y, x, y + 4)
            half = 0.46 * text_width(label)
            if max(free, scale.start - 16, -1) <= x - half and x + half <= min(scale.end + 16, self.width + 1):
                self.text(x, y + 13, label, "middle", GREY, font_size=12)
                free = x + half + 6
        if title := fit(title, self.width):
            half = text_width(title) / 2
            self.text(min(max((scale.start + scale.end) / 2, half), self.width - half), y + 34, title, "middle", GREY)

    def svg(self) -> Markup:
        return Markup(
            '<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 {0:.0f} {1:.0f}" width="{0:.0f}" '
            'height="{1:.0f}" font-family="Helvetica, Arial, sans-serif" font-size="13" style="min-width: {4:.0f}px">'
            "<title>{2}</title>{3}</svg>"
        ).format(
            self.width,
            self.height,
            printable(self.description),
            Markup(printable("".join(self.parts))),
            SMALLEST * self.width,
        )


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
            steps = (1, 2, 5) if self.high / self.low <= 300 else (1,)
            candidates = [step * 10.0**power for power in powers[:: len(powers) // 7 + 1] for step in steps]
        else:
            rough = (self.high - self.low) / max(5, abs(self.end - self.start) // 60)
            unit = 10.0 ** math.floor(math.log10(rough))
            gap = next(step * unit for step in (1, 2, 5, 10) if step * unit >= rough)
            candidates = [gap * count for count in range(math.floor(self.low / gap), math.ceil(self.high / gap) + 1)]
        slack = 1e-9 * (self.low if self.logarithmic else self.high - self.low)
        return [tick for tick in candidates if self.low - slack <= tick <= self.high + slack]
