"""Each covariate's standardised difference, before and after adjustment."""

from markupsafe import Markup

from designer.summary import DesignSummary
from reports.figures.canvas import BLUE, GREY, LETTER_WIDTH, PALE, RED, WIDTH, Canvas, Scale, shorten

MOST_ROWS = 40
ROW = 20


def love_plot(summary: DesignSummary) -> Markup:
    rows = [(name, abs(row.smd_before), abs(row.smd_after)) for name, row in summary.balance.items()]
    # A long list keeps the worst after adjustment and the worst before it.
    worst = sorted(rows, key=lambda row: -row[2])
    shown = worst[: MOST_ROWS // 2] + sorted(worst[MOST_ROWS // 2 :], key=lambda row: -row[1])[: MOST_ROWS // 2]
    shown.sort(key=lambda row: -row[1])
    limit = summary.gates["max_smd"].limit if "max_smd" in summary.gates else None
    left = 16 + LETTER_WIDTH * max(len(shorten(name, 32)) for name, _, _ in shown)
    largest = max(0.1, limit or 0, *(max(row[1:]) for row in shown))
    scale, top = Scale(0, 1.05 * largest, left, WIDTH - 20), 34
    bottom = top + ROW * len(shown)
    canvas = Canvas(
        bottom + 46, f"Love plot. The largest standardised difference after adjustment is {summary.max_smd:.3f}."
    )

    def dots(before: tuple[float, float], after: tuple[float, float]) -> None:
        canvas.add("circle", cx=before[0], cy=before[1], r=4, fill="white", stroke=GREY, stroke_width=1.5)
        canvas.add("circle", cx=after[0], cy=after[1], r=4, fill=BLUE)

    dots((left + 4, 12), (left + 154, 12))
    canvas.text(left + 14, 12, "Before adjustment")
    canvas.text(left + 164, 12, "After")
    if limit:
        canvas.line(scale(limit), top, scale(limit), bottom, RED, stroke_dasharray="4 3")
        canvas.line(left + 222, 12, left + 244, 12, RED, stroke_dasharray="4 3")
        canvas.text(left + 250, 12, f"The gate, {limit:g}")
    for index, (name, before, after) in enumerate(shown):
        y = top + ROW * (index + 0.5)
        canvas.text(left - 12, y, shorten(name, 32), "end")
        canvas.line(left, y, scale.end, y, PALE)
        dots((scale(before), y), (scale(after), y))
    canvas.axis(
        scale,
        bottom,
        f"Absolute {'standardised mean difference' if len(summary.arms) > 1 else 'correlation with the dose'}",
    )
    return canvas.svg()
