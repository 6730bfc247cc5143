"""A figure that is drawn twice: for a page, and for a phone."""

from collections.abc import Callable

from markupsafe import Markup

from reports.blocks import Figure
from reports.figures.canvas import NARROW, WIDTH


def at_both_widths(caption: str, draw: Callable[[float], Markup]) -> Figure:
    """`draw` takes the width, and has already masked what it shows."""
    return Figure(caption, lambda: draw(WIDTH), lambda: draw(NARROW), shows_no_counts=True)
