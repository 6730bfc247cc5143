"""What the front door assumes, and a mediator's distribution in each arm."""

from collections.abc import Sequence

from markupsafe import Markup

from analyzer.front_door.findings import MediatorSpread
from reports.figures.canvas import BLUE, GREY, INK, LETTER_WIDTH, ORANGE, RED, WIDTH, Canvas, Scale, shorten

BOX, ROW, BAR = 168, 28, 10
Point = tuple[float, float]


def _arrow(canvas: Canvas, start: Point, end: Point, colour: str, dashes: str = "none") -> None:
    tail, tip = complex(*start), complex(*end)
    step = 9 * (tip - tail) / abs(tip - tail)
    corners = (tip, tip - step * (1 + 0.45j), tip - step * (1 - 0.45j))
    canvas.line(*start, (tip - step).real, (tip - step).imag, colour, stroke_width=1.6, stroke_dasharray=dashes)
    canvas.add("polygon", points=" ".join(f"{one.real:.1f},{one.imag:.1f}" for one in corners), fill=colour)


def _struck_out(canvas: Canvas, x: float, y: float) -> None:
    canvas.add("circle", cx=x, cy=y, r=9, fill="white")
    for slant in (-6, 6):
        canvas.line(x - 6, y - slant, x + 6, y + slant, RED, stroke_width=2.5)


def door_diagram(treatment: str, mediators: str, outcome: str) -> Markup:
    canvas = Canvas(196, "The front door. No unmeasured cause acts on the mediators, and no path goes round them.")
    left, middle, right, top, row, low = BOX / 2 + 2, WIDTH / 2, WIDTH - BOX / 2 - 2, 20, 110, 166
    for x, y, name, colour in (
        (middle, top, "unmeasured causes", GREY),
        (left, row, treatment, INK),
        (middle, row, mediators, BLUE),
        (right, row, outcome, INK),
    ):
        canvas.add("rect", x=x - BOX / 2, y=y - 16, width=BOX, height=32, rx=6, fill="white", stroke=colour)
        canvas.text(x, y, shorten(name, 22), "middle", colour)
    for start, end in ((left, middle), (middle, right)):
        _arrow(canvas, (start + BOX / 2, row), (end - BOX / 2, row), BLUE)
    for side, end in ((-1, left), (1, right)):
        _arrow(canvas, (middle + side * BOX / 2, top), (end, row - 17), GREY)
    _arrow(canvas, (middle, top + 16), (middle, row - 17), RED, "4 3")
    canvas.add(
        "path",
        d=f"M{left},{row + 16} V{low} H{right}",
        fill="none",
        stroke=RED,
        stroke_width=1.6,
        stroke_dasharray="4 3",
    )
    _arrow(canvas, (right, low), (right, row + 17), RED, "4 3")
    for height in ((top + row) / 2 - 4, low):
        _struck_out(canvas, middle, height)
    canvas.text(middle + 14, (top + row) / 2 - 4, "assumed absent", fill=RED)
    canvas.text(middle, low + 20, "assumed absent", "middle", RED)
    return canvas.svg()


def mediator_plot(name: str, spread: MediatorSpread, arms: Sequence[str]) -> Markup:
    shares = [[100 * number / sum(counts) for number in counts] for counts in spread.counts]
    left, top = 20 + LETTER_WIDTH * max(len(shorten(label, 32)) for label in spread.labels), 30
    scale, bottom = Scale(0, 1.05 * max(map(max, shares)), left, WIDTH - 20), top + ROW * len(spread.labels)
    canvas = Canvas(bottom + 46, f"The share of each arm at each value of {name}, which the table gives too.")
    for arm, colour in enumerate((ORANGE, BLUE)):
        canvas.add("rect", x=left + 250 * arm, y=7, width=BAR, height=BAR, fill=colour)
        canvas.text(left + 250 * arm + 16, 12, shorten(arms[arm], 30))
        for place, share in enumerate(shares[arm]):
            upper = top + ROW * place + 3 + (BAR + 1) * arm
            canvas.add("rect", x=left, y=upper, width=scale(share) - left, height=BAR, fill=colour)
    for place, label in enumerate(spread.labels):
        canvas.text(left - 10, top + ROW * (place + 0.5), shorten(label, 32), "end")
    canvas.axis(scale, bottom, f"Share of the arm, %, by {shorten(name, 50)}")
    return canvas.svg()
