"""How far the study lies from the outside sample, before and after weighting."""

from collections.abc import Mapping

from markupsafe import Markup

from designer.population.findings import Likeness
from reports.figures.canvas import BLUE, GREY, INK, LETTER_WIDTH, PALE, RED, WIDTH, Canvas, Scale, shorten

ROW = 22


def likeness_plot(rows: Mapping[str, Likeness], limit: float) -> Markup:
    differences = [smd for row in rows.values() for smd in (row.smd_before, row.smd_after, *row.smd_by_arm)]
    reach, top = 1.08 * max(limit, *map(abs, differences)), 34
    left = 16 + LETTER_WIDTH * max(len(shorten(name, 32)) for name in rows)
    scale, bottom = Scale(-reach, reach, left, WIDTH - 20), top + ROW * len(rows)
    canvas = Canvas(bottom + 46, "The study's standardised differences from the outside sample, as in the table.")

    def marks(y: float, before: float, after: float, *arms: float) -> None:
        canvas.add("circle", cx=before, cy=y, r=4, fill="white", stroke=GREY, stroke_width=1.5)
        for x in arms:
            canvas.line(x, y - 7, x, y + 7, INK, stroke_width=1.2)
        canvas.add("circle", cx=after, cy=y, r=4, fill=BLUE)

    marks(12, 164, 294, 394)
    canvas.line(516, 12, 538, 12, RED, stroke_dasharray="4 3")
    for x, words in ((174, "As sampled"), (304, "Weighted"), (402, "A weighted arm"), (544, f"The gate, {limit:g}")):
        canvas.text(x, 12, words)
    canvas.line(scale(0), top, scale(0), bottom)
    for bound in (-limit, limit):
        canvas.line(scale(bound), top, scale(bound), bottom, RED, stroke_dasharray="4 3")
    for place, (name, row) in enumerate(rows.items()):
        y = top + ROW * (place + 0.5)
        canvas.text(left - 12, y, shorten(name, 32), "end")
        canvas.line(left, y, scale.end, y, PALE)
        marks(y, *map(scale, (row.smd_before, row.smd_after, *row.smd_by_arm)))
    canvas.axis(scale, bottom, "Study less outside sample, in the outside sample's standard deviations")
    return canvas.svg()
