"""The distributions of the propensity score, of the weights and of the covariates."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from designer.diagnostics.histograms import Histogram
from reports.figures.canvas import BLUE, GREY, INK, NARROW, Canvas, Scale, fit
from reports.figures.plot import arm_pen, draw_key, stroke

Bars = Sequence[float]


def _shares(bars: Bars) -> list[float]:
    total = sum(bars) or 1
    return [bar / total for bar in bars]


def _steps(heights: Bars, start: float, end: float, base: float, stretch: float) -> str:
    """`stretch` is how far up a height of 1 goes."""
    step = (end - start) / len(heights)
    return f"M{start:.1f} {base}" + "".join(f"V{base - stretch * one:.1f}h{step:.2f}" for one in heights) + f"V{base}"


def _scale(histogram: Histogram, start: float, end: float) -> Scale:
    return Scale(histogram.low, histogram.low + histogram.width * len(histogram.before[0]), start, end)


def _middle(histogram: Histogram, bars: Bars) -> float:
    """The centre of the bar that holds the median."""
    below = 0.0
    for place, bar in enumerate(bars):  # noqa: B007
        if (below := below + bar) >= sum(bars) / 2:
            break
    return histogram.low + histogram.width * (place + 0.5)


def overlap_plot(scores: Histogram, arms: Sequence[str], bounds: Sequence[float], width: float) -> Markup:
    """The arms back to back."""
    middle, reach = 128, 100
    centres = " and ".join(
        f"{_middle(scores, bars):.2f} for {arm}" for arm, bars in zip(arms, scores.before, strict=True)
    )
    canvas = Canvas(middle + reach + 74, f"Histograms of the propensity score. The median is near {centres}.", width)
    scale = _scale(scores, 12, width - 12)
    before, after = ([_shares(bars) for bars in part] for part in (scores.before, scores.after))
    tallest = max(max(bars) for bars in before + after) or 1
    for arm, up in ((1, 1), (0, -1)):
        colour = arm_pen(arm)[0]
        filled, *outline = (
            _steps(part[arm], scale.start, scale.end, middle, up * reach / tallest) for part in (before, after) if part
        )
        canvas.add("path", d=filled, fill=colour, fill_opacity=0.45)
        for path in outline:
            canvas.add("path", d=path, fill="none", stroke=INK, stroke_width=1.2)
        y = middle - up * (reach + 16)
        canvas.add("rect", x=scale.start, y=y - 6, width=12, height=12, fill=colour, fill_opacity=0.45)
        canvas.text(scale.start + 18, y, fit(arms[arm], width - (170 if arm else 40)))
    canvas.line(scale.start, middle, scale.end, middle)
    if after:
        canvas.line(scale.end - 124, 12, scale.end - 104, 12, INK, stroke_width=1.2)
        canvas.text(scale.end, 12, "After adjustment", "end")
    for bound in bounds:
        if scale.low < bound < scale.high:
            canvas.line(scale(bound), middle - reach, scale(bound), middle + reach, INK, stroke_dasharray="4 3")
    canvas.axis(scale, middle + reach + 30, "Propensity score")
    return canvas.svg()


def weights_plot(weights: Histogram, arms: Sequence[str], order: Sequence[int], width: float) -> Markup:
    """A panel for each arm, over one logarithmic axis."""
    panel = 92 if len(arms) <= 4 else 44
    centres = ", ".join(f"{2 ** _middle(weights, weights.before[arm]):.2g} for {arms[arm]}" for arm in order)
    canvas = Canvas(panel * len(arms) + 46, f"Histograms of the weights. The median is near {centres}.", width)
    powers = _scale(weights, 0, 1)
    margin = max(0.25, (3 - powers.high + powers.low) / 2)
    scale = Scale(2 ** (powers.low - margin), 2 ** (powers.high + margin), 12, width - 12, logarithmic=True)
    for place, arm in enumerate(order):
        base, bars = panel * (place + 1), weights.before[arm]
        path = _steps(bars, scale(2**powers.low), scale(2**powers.high), base, (panel - 28) / (max(bars) or 1))
        colour = arm_pen(arm)[0] if arms[1:] else BLUE
        canvas.add("path", d=path, fill=colour, fill_opacity=0.45, stroke=colour)
        canvas.line(scale.start, base, scale.end, base)
        canvas.text(scale.start, base - panel + 15, fit(arms[arm], width - 24))
    canvas.axis(scale, panel * len(arms), "Weight, on a logarithmic scale")
    return canvas.svg()


def distributions_plot(
    covariates: Mapping[str, Histogram], arms: Sequence[str], order: Sequence[int], width: float
) -> Markup:
    """For each covariate, the arms before adjustment and beside them the arms after it."""
    across, panel = 1 if width <= NARROW else min(2, len(covariates)), 126
    told = f"Each arm's distribution of {', '.join(covariates)}. The table of baseline characteristics compares them."
    canvas = Canvas(0, told, width)
    top, cell = draw_key(canvas, [(stroke(*arm_pen(arm)), arms[arm]) for arm in order]) + 7, (width + 24) / across
    for place, (name, histogram) in enumerate(covariates.items()):
        x, y = cell * (place % across), top + panel * (place // across)
        canvas.text(x, y + 10, fit(name, 0.9 * (cell - 24)), font_weight="bold")
        sides = {"Before": histogram.before, "After": histogram.after} if histogram.after else {"": histogram.before}
        tallest = max(max(_shares(bars)) for part in sides.values() for bars in part) or 1
        each = (cell - 24 + 20) / len(sides)
        for side, (word, part) in enumerate(sides.items()):
            scale = _scale(histogram, x + each * side + 1, x + each * (side + 1) - 21)
            canvas.text(scale.start, y + 27, word, fill=GREY, font_size=11.5)
            for arm in order:
                colour, dashes = arm_pen(arm)
                path = _steps(_shares(part[arm]), scale.start, scale.end, y + 96, 58 / tallest)
                canvas.add(
                    "path",
                    d=path,
                    fill=colour,
                    fill_opacity=0.08,
                    stroke=colour,
                    stroke_width=1.3,
                    stroke_dasharray=dashes,
                )
            canvas.axis(scale, y + 96, "")
    canvas.height = top + panel * -(-len(covariates) // across)
    return canvas.svg()
