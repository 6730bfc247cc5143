"""Each quarter's held-out effect, beside what the learner predicted for it."""

from collections.abc import Sequence

from markupsafe import Markup

from analyzer.heterogeneity import Group
from prespec_core.wording import join
from reports.figures.canvas import BLUE, GREY
from reports.figures.plot import Rows, circle, spanning, square
from reports.numbers import in_brackets

QUARTERS = ("Lowest quarter", "Second quarter", "Third quarter", "Highest quarter")


def effect_groups(groups: Sequence[Group], title: str, factor: int, width: float) -> Markup:
    """`factor` turns an effect into the axis's units."""
    ends = [factor * end for one in groups for end in (0, one.predicted, one.effect.lower, one.effect.upper)]
    effects = join(in_brackets(one.effect, factor) for one in groups)
    estimated, predicted = square(BLUE), circle(GREY, "white")
    key = [(estimated, "Held-out estimate"), (predicted, "Learner\u2019s mean")]
    told = f"From the lowest quarter of the predicted effect to the highest, the held-out estimates are {effects}."
    rows = Rows(told, width, QUARTERS, spanning(ends), title, key, 32)
    rows.rule(0)
    for place, group in enumerate(groups):
        y, one = rows.y(place), group.effect
        rows.line(rows.x(factor * one.lower), y, rows.x(factor * one.upper), y, BLUE, stroke_width=2)
        estimated(rows, rows.x(factor * one.estimate), y)
        predicted(rows, rows.x(factor * group.predicted), y + 10)
    return rows.svg()
