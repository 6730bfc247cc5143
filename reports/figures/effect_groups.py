"""Each quarter's held-out effect, beside what the learner predicted for it."""

from collections.abc import Sequence

from markupsafe import Markup

from analyzer.heterogeneity import Group
from reports.figures.canvas import BLUE, GREY, ORANGE, WIDTH, Canvas, Scale, shorten
from reports.numbers import with_interval

QUARTERS = ("Lowest quarter", "Second quarter", "Third quarter", "Highest quarter")
LEGEND, ROW, AXIS, LEFT, RIGHT = 30, 32, 52, 130, 540


def effect_groups(groups: Sequence[Group], title: str, factor: float) -> Markup:
    """`factor` turns an effect into the axis's units."""
    ends = [factor * end for one in groups for end in (0, one.predicted, one.effect.lower, one.effect.upper)]
    margin, bottom = 0.04 * (max(ends) - min(ends)), LEGEND + ROW * len(groups)
    scale = Scale(min(ends) - margin, max(ends) + margin, LEFT, RIGHT)
    canvas = Canvas(bottom + AXIS, "Effects in quarters of the predicted effect, which the table gives too.")

    def estimated(x: float, y: float) -> None:
        canvas.add("rect", x=x - 4, y=y - 4, width=8, height=8, fill=BLUE)

    def predicted(x: float, y: float) -> None:
        canvas.add("circle", cx=x, cy=y, r=4, fill="none", stroke=ORANGE, stroke_width=2)

    for mark, x, words in ((estimated, LEFT, "Held-out estimate, 95% interval"), (predicted, 370, "Learner's mean")):
        mark(x, 10)
        canvas.text(x + 10, 10, words, fill=GREY)
    canvas.line(scale(0), LEGEND, scale(0), bottom, GREY, stroke_dasharray="2 3")
    for row, (name, group) in enumerate(zip(QUARTERS, groups, strict=True)):
        y, one = LEGEND + ROW * (row + 0.4), group.effect
        canvas.text(0, y, name)
        canvas.line(scale(factor * one.lower), y, scale(factor * one.upper), y, BLUE, stroke_width=2)
        estimated(scale(factor * one.estimate), y)
        predicted(scale(factor * group.predicted), y + 10)
        canvas.text(WIDTH, y, "{} ({} to {})".format(*with_interval(one, "difference", factor)), "end")
    canvas.axis(scale, bottom, shorten(title, 70))
    return canvas.svg()
