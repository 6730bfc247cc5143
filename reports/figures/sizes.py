"""A figure that is drawn twice: for a page, and for a phone."""

from collections.abc import Callable, Sequence

from markupsafe import Markup

from reports.blocks import Figure
from reports.figures.canvas import NARROW, WIDTH


def at_both_widths(caption: str, draw: Callable[[float], Markup], rests_on: Sequence[float] | None = ()) -> Figure:
    """`draw` takes the width. `rests_on` is None for a figure from which any count can be read."""
    return Figure(
        caption,
        lambda: draw(WIDTH),
        lambda: draw(NARROW),
        shows_no_counts=rests_on is not None,
        rests_on=rests_on or (),
    )
