"""Estimates with their intervals, in a panel for each scale."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from reports.effects import Effect
from reports.figures.canvas import BLUE, GREY, NARROW, PALE, RED, Canvas, Scale, fit, text_width, wrap

ROW, AXIS, LINE = 22, 32, 17
MOST_LINES = 44  # of a figure that fits a printed page
Panel = Sequence[Effect]


def _panels(effects: Sequence[Effect]) -> Iterator[Panel]:
    """Ratios and risks share an axis across outcomes. A difference in means has its outcome's own."""
    panels: dict[tuple[str, str], list[Effect]] = {}
    for one in effects:
        if one.estimate is not None:
            shared = one.is_ratio or one.factor != 1
            panels.setdefault((one.scale, "" if shared else one.result.outcome), []).append(one)
    for rows in panels.values():
        yield from (rows[start : start + MOST_LINES - 3] for start in range(0, len(rows), MOST_LINES - 3))


def in_pages(effects: Sequence[Effect]) -> list[list[Panel]]:
    pages: list[list[Panel]] = []
    for panel in _panels(effects):
        if not pages or sum(len(rows) + 3 for rows in [*pages[-1], panel]) > MOST_LINES:
            pages.append([])
        pages[-1].append(panel)
    return pages


def _scale(rows: Panel, start: float, end: float) -> Scale:
    ratio = rows[0].is_ratio
    ends = [float(ratio), *(value for one in rows for value in one.drawn)]
    low, high = min(ends), max(ends)
    if ratio:
        margin = max((high / low) ** 0.05, 1.01)
        return Scale(low / margin, high * margin, start, end, logarithmic=True)
    margin = 0.05 * (high - low) or 1
    return Scale(low - margin, high + margin, start, end)


def _mark(canvas: Canvas, effect: Effect, scale: Scale, y: float) -> None:
    estimate, *limits = map(scale, effect.drawn)
    colour = BLUE if effect.result.prespecified else RED
    if limits:
        canvas.line(limits[0], y, limits[1], y, colour, stroke_width=2)
    fill = colour if effect.result.prespecified else "white"
    canvas.add("rect", x=estimate - 4, y=y - 4, width=8, height=8, fill=fill, stroke=colour, stroke_width=1.5)


def _told(effects: Sequence[Effect]) -> str:
    return " ".join(f"{one.name}, {one.outcome}, {one.scale}: {one.in_full}." for one in effects)


def forest_plot(panels: Sequence[Panel], width: float) -> Markup:
    canvas, y = Canvas(0, f"Forest plot. {_told([one for rows in panels for one in rows])}", width), 0.0
    narrow = width <= NARROW
    numbers = max(text_width(one.in_full) for rows in panels for one in rows) + 8
    for rows in panels:
        scale = _scale(rows, *((12, width - 12) if narrow else (230, width - max(numbers, 150) - 8)))
        several = len({one.result.outcome for one in rows}) > 1
        for line in wrap(
            rows[0].scale if several else f"{rows[0].outcome}: {rows[0].scale[0].lower()}{rows[0].scale[1:]}",
            0.92 * width,
        )[:3]:
            canvas.text(0, y + 9, line, font_weight="bold")
            y += LINE
        canvas.line(0, y + 2, width, y + 2, PALE)
        y, null = y + 5, scale(float(rows[0].is_ratio))
        for one in rows:
            label, flag = (
                f"{one.outcome}: {one.name}" if several else one.name,
                "" if one.result.prespecified else " (post hoc)",
            )
            room = (width - numbers if narrow else scale.start - 10) - text_width(flag)
            canvas.text(0, y + ROW / 2, fit(label, room) + flag)
            canvas.text(width, y + ROW / 2, one.in_full.replace("-", "\N{MINUS SIGN}"), "end")
            y += (ROW - 2) * narrow
            canvas.line(null, y, null, y + ROW, GREY, stroke_dasharray="2 3.5")
            _mark(canvas, one, scale, y + ROW / 2)
            y += ROW
        canvas.axis(scale, y, "")
        y += AXIS
    canvas.height = y - 8
    return canvas.svg()


def interval_strip(rows: Panel, width: float) -> Markup:
    """The primary analysis alone, for the first screen."""
    scale = _scale(rows, 12, width - 12)
    labelled = len(rows) > 1
    bottom = 18 + (ROW + 12 * labelled) * len(rows)
    canvas, null = Canvas(bottom + 44, _told(rows), width), scale(float(rows[0].is_ratio))
    canvas.line(null, 16, null, bottom, GREY, stroke_dasharray="2 3")
    canvas.text(min(max(null, 26), width - 26), 6, "No effect", "middle", GREY, font_size=12)
    for place, one in enumerate(rows):
        y = 18 + (ROW + 12 * labelled) * (place + 1) - ROW / 2
        if labelled:
            label = fit(one.arm, width / 2)
            half = text_width(label) / 2
            canvas.text(min(max(scale(one.drawn[0]), half), width - half), y - 14, label, "middle", font_size=12)
        _mark(canvas, one, scale, y)
    canvas.axis(scale, bottom, rows[0].scale)
    return canvas.svg()
