"""The flow diagram: stages down the page, and beside the arrows those who left."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from reports.figures.canvas import GREY, INK, NARROW, PALE, Canvas, fit, wrap

LINE, PAD, GAP, BOX = 17, 7, 12, 400.0
WASH = "#f4f6f8"


@dataclass(frozen=True)
class Stage:
    title: str
    arms: Sequence[tuple[str, str]] = ()  # each one's name and count
    left_before: Sequence[str] = ()  # who left since the last stage, and why


def _stage(canvas: Canvas, stage: Stage, y: float, width: float) -> float:
    title, across = wrap(stage.title, 0.92 * width - 2 * PAD), 3 if len(stage.arms) % 3 == 0 else 2
    cell = width / across
    names = [wrap(fit(name, 3 * cell), cell - PAD) for name, _ in stage.arms]
    head, row = 2 * PAD + LINE * len(title), 2 * PAD + LINE * (1 + max(map(len, names), default=0))
    height = head + row * -(-len(stage.arms) // across)
    canvas.add("rect", x=1, y=y, width=width, height=head, fill=WASH)
    for index, line in enumerate(title):
        canvas.text(1 + width / 2, y + PAD + LINE * (index + 0.5), line, "middle", font_weight="bold")
    for place, (lines, (_, units)) in enumerate(zip(names, stage.arms, strict=True)):
        x, top = 1 + cell * (place % across), y + head + row * (place // across)
        canvas.add("rect", x=x, y=top, width=cell, height=row, fill="none", stroke=PALE)
        canvas.text(x + cell / 2, top + PAD + LINE / 2, fit(units, cell), "middle", font_weight="bold")
        for index, line in enumerate(lines):
            canvas.text(x + cell / 2, top + PAD + LINE * (index + 1.5), line, "middle", GREY)
    canvas.add("rect", x=1, y=y, width=width, height=height, fill="none", stroke=INK)
    return y + height


def _arrow(canvas: Canvas, reasons: Sequence[str], y: float, spine: float, left: float) -> float:
    lines = [(index > 0, line) for one in reasons for index, line in enumerate(wrap(one, canvas.width - left - 30))]
    height = 2 * PAD + LINE * len(lines) if lines else 0
    if lines:
        middle = y + GAP + height / 2
        canvas.line(spine, middle, left, middle, INK)
        canvas.add("path", d=f"M{left} {middle}l-7 -3.5v7z", fill=INK)
        canvas.add("rect", x=left, y=y + GAP, width=canvas.width - left - 1, height=height, fill="none", stroke=GREY)
        for index, (continued, line) in enumerate(lines):
            canvas.text(left + 10 + 12 * continued, y + GAP + PAD + LINE * (index + 0.5), line)
    end = y + height + 2 * GAP + 2
    canvas.line(spine, y, spine, end, INK)
    canvas.add("path", d=f"M{spine} {end}l-3.5 -7h7z", fill=INK)
    return end


def flow_diagram(stages: Sequence[Stage], width: float) -> Markup:
    told = (
        " ".join([*(f"{one}." for one in stage.left_before), f"{stage.title}.", *(f"{n}: {c}." for n, c in stage.arms)])
        for stage in stages
    )
    if not any(stage.left_before for stage in stages):
        width = min(width, BOX + 2)
    canvas, y = Canvas(0, f"Flow diagram. {' '.join(told)}", width), 1.0
    box, spine, left = (width - 2, 24.0, 52.0) if width <= NARROW else (BOX, BOX / 2 + 1, 330.0)
    for index, stage in enumerate(stages):
        y = _stage(canvas, stage, _arrow(canvas, stage.left_before, y, spine, left) if index else y, box)
    canvas.height = y + 2
    return canvas.svg()
