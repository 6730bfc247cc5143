"""The arms' propensity scores, back to back."""

from markupsafe import Markup

from designer.diagnostics.overlap import Overlap
from reports.figures.canvas import BLUE, INK, ORANGE, RED, WIDTH, Canvas, Scale, shorten

MIDDLE, REACH = 140, 105


def overlap_plot(overlap: Overlap, arms: list[str], bounds: tuple[float, float] | None) -> Markup:
    canvas = Canvas(
        MIDDLE + REACH + 76, "The distribution of the propensity score in each arm, before and after adjustment."
    )
    scale = Scale(overlap.low, overlap.high, 20, WIDTH - 20)
    tallest = max(*overlap.treated_before, *overlap.control_before, *overlap.treated_after, *overlap.control_after)
    width = (scale.end - scale.start) / len(overlap.treated_before)
    for name, before, after, colour, direction in (
        (f"Treated: {arms[1]}", overlap.treated_before, overlap.treated_after, BLUE, -1),
        (f"Controls: {arms[0]}", overlap.control_before, overlap.control_after, ORANGE, 1),
    ):
        for shares, style in (
            (before, {"fill": colour, "fill_opacity": "0.6"}),
            (after, {"fill": "none", "stroke": INK}),
        ):
            steps = "".join(f"V{MIDDLE + direction * REACH * share / tallest:.1f}h{width:.2f}" for share in shares)
            canvas.add("path", d=f"M{scale.start} {MIDDLE}{steps}V{MIDDLE}", **style)
        y = MIDDLE + direction * (REACH + 16)
        canvas.add("rect", x=scale.start, y=y - 6, width=12, height=12, fill=colour, fill_opacity=0.6)
        canvas.text(scale.start + 18, y, shorten(name, 60))
    canvas.line(scale.end - 130, MIDDLE - REACH - 16, scale.end - 108, MIDDLE - REACH - 16, INK)
    canvas.text(scale.end, MIDDLE - REACH - 16, "After adjustment", "end")
    for bound in bounds or ():
        if overlap.low <= bound <= overlap.high:
            canvas.line(scale(bound), MIDDLE - REACH, scale(bound), MIDDLE + REACH, RED, stroke_dasharray="4 3")
    canvas.axis(scale, MIDDLE + REACH + 30, "Propensity score")
    return canvas.svg()
