"""How far the study lies from the outside sample, before and after weighting."""

from collections.abc import Mapping

from markupsafe import Markup

from designer.population.findings import Likeness
from reports.figures.canvas import BLUE, GREY, INK, RED, Canvas
from reports.figures.plot import Rows, circle, spanning, stroke


def _tick(canvas: Canvas, x: float, y: float) -> None:
    canvas.line(x, y - 7, x, y + 7, INK, stroke_width=1.2)


def likeness_plot(balance: Mapping[str, Likeness], limit: float, width: float) -> Markup:
    differences = [smd for row in balance.values() for smd in (row.smd_before, row.smd_after, *row.smd_by_arm)]
    reach, sampled, weighted = max(limit, *map(abs, differences)), circle(GREY, "white"), circle(BLUE)
    before, after = (max(abs(getattr(row, key)) for row in balance.values()) for key in ("smd_before", "smd_after"))
    rows = Rows(
        f"The largest standardised difference from the outside sample is {before:.2f}, and {after:.2f} once weighted.",
        width,
        list(balance),
        spanning([-reach, reach]),
        "Standardised difference from the outside sample",
        [
            (sampled, "As sampled"),
            (weighted, "Weighted"),
            (_tick, "A weighted arm"),
            (stroke(RED, "4 3"), f"The gate, {limit:g}"),
        ],
        20,
    )
    rows.rule(0)
    for bound in (-limit, limit):
        rows.rule(bound, RED, "4 3")
    for place, row in enumerate(balance.values()):
        for mark, smd in ((sampled, row.smd_before), *((_tick, one) for one in row.smd_by_arm)):
            mark(rows, rows.x(smd), rows.y(place))
        weighted(rows, rows.x(row.smd_after), rows.y(place))
    return rows.svg()
