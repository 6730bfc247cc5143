"""Each covariate's standardised difference, before and after adjustment."""

from collections.abc import Mapping

from markupsafe import Markup

from designer.diagnostics.balance import Balance
from reports.figures.canvas import BLUE, GREY, PALE, RED, Canvas, Scale, fit, text_width

ROW, TOP = 18, 30


def love_plot(rows: Mapping[str, Balance], limit: float | None, measure: str, adjusted: bool, width: float) -> Markup:
    shown = sorted(
        ((name, abs(row.smd_before), abs(row.smd_after)) for name, row in rows.items()), key=lambda row: -row[1]
    )
    left = 12 + min(0.4 * width, max(text_width(name) for name, _, _ in shown))
    (first, before, _), (worst, _, after) = shown[0], max(shown, key=lambda row: row[2])
    scale, bottom = Scale(0, 1.05 * max(0.1, limit or 0, before, after), left, width - 12), TOP + ROW * len(shown)
    told = f"Love plot. The largest {measure} is {before:.3f}, for {first}."
    canvas = Canvas(bottom + 46, told + f" After adjustment it is {after:.3f}, for {worst}." * adjusted, width)

    def dot(x: float, y: float, is_after: bool) -> None:
        canvas.add(
            "circle",
            cx=x,
            cy=y,
            r=3.8,
            fill=BLUE if is_after else "white",
            stroke=BLUE if is_after else GREY,
            stroke_width=1.4,
        )

    key = max(0, min(left - 4, width - 350))
    for x, words, is_after in ((key, "Before adjustment", False), (key + 140, "After", True))[: 2 * adjusted]:
        dot(x + 5, 10, is_after)
        canvas.text(x + 15, 10, words)
    if limit:
        canvas.line(scale(limit), TOP, scale(limit), bottom, RED, stroke_dasharray="4 3")
        canvas.line(key + 206, 10, key + 226, 10, RED, stroke_dasharray="4 3")
        canvas.text(key + 232, 10, f"The gate, {limit:g}")
    for index, (name, before, after) in enumerate(shown):
        y = TOP + ROW * (index + 0.5)
        canvas.text(left - 10, y, fit(name, left - 12), "end", font_size=12.5)
        canvas.line(left, y, scale.end, y, PALE)
        if adjusted:
            dot(scale(before), y, False)
        dot(scale(after), y, True)
    canvas.axis(scale, bottom, f"Absolute {measure}")
    return canvas.svg()
