"""Draws a graph from top to bottom: causes above their effects."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from markupsafe import Markup

from designer.graph.dag import Dag, Edge
from designer.graph.separation import Step, step
from reports.figures.boxes import LINE, LONGEST_NAME, Box, Diagram, Look
from reports.figures.canvas import BLUE, GREEN, GREY, INK, ORANGE, RED, Canvas, shorten
from reports.figures.layers import Layout, Stop, lay_out

MOST_EDGES, MOST_BOXES = 400, 150
HEAD, KEY_LINE = 8, 18
NARROWEST = 340  # room for the key
PURPLE = "#a8508a"
# A role's fill and outline. Its name is written in the box too, so colour is never the only sign.
COLOURS = {
    "treatment": ("#cfe6f5", BLUE),
    "outcome": ("#cdeee1", GREEN),
    "mediator": ("#eef9f4", GREEN),
    "confounder": ("#fdeecb", ORANGE),
    "cause of a confounder": ("#fff9ec", ORANGE),
    "collider": ("#fbe1d2", RED),
    "descendant of a collider": ("white", RED),
    "descendant of treatment": ("white", RED),
    "descendant of outcome": ("white", RED),
    "instrument": ("#f5e3ee", PURPLE),
    "precision variable": ("#eef6fb", BLUE),
    "selection": ("#e3e6eb", INK),
}


class Pen(NamedTuple):
    colour: str
    width: float
    meaning: str


# In the order of drawing, so that what matters lies on top.
PENS = {
    "": Pen("#8b94a1", 1.1, ""),
    "causal": Pen(GREEN, 2, "on a causal path"),
    "open": Pen(RED, 2.8, "on an open path that biases the effect"),
    "reversible": Pen(BLUE, 2.2, "either direction fits the same data"),
}


class _Line(NamedTuple):
    route: list[Stop]
    bidirected: bool
    kind: str


class _Drawing:
    def __init__(self, diagram: Diagram, layout: Layout, lines: list[_Line], description: str) -> None:
        self.boxes, self.layout, self.lines = diagram.boxes, layout, lines
        self.band: dict[Stop, tuple[float, float]] = {}  # the top and the bottom of its row
        y = 4.0
        for row in layout.rows:
            height = max(self.boxes[stop].height for stop in row if isinstance(stop, str))
            self.band |= dict.fromkeys(row, (y, y + height))
            self.bottom = y + height + 6
            y += height + self._gap_below(set(row))
        self.key = [(pen, False) for kind, pen in PENS.items() if kind and any(one.kind == kind for one in lines)]
        if any(line.bidirected for line in lines):
            self.key.append((PENS[""]._replace(meaning="an unmeasured common cause"), True))
        width = max(layout.width, NARROWEST)
        self.across = {stop: x + (width - layout.width) / 2 for stop, x in layout.across.items()}
        self.canvas = Canvas(self.bottom + (KEY_LINE * len(self.key) + 8) * bool(self.key), description, width)

    def _gap_below(self, row: set[Stop]) -> float:
        """Edges that run far sideways need more height to be told apart."""
        across, links = self.layout.across, (pair for line in self.lines for pair in itertools.pairwise(line.route))
        sideways = sum(abs(across[upper] - across[lower]) for upper, lower in links if upper in row)
        return min(96, 36 + sideways / 40)

    def _span(self, node: str) -> tuple[float, float]:
        middle, half = sum(self.band[node]) / 2, self.boxes[node].height / 2
        return middle - half, middle + half

    def _port(self, line: _Line, end: int, neighbour: int) -> float:
        """Spreads a box's edges along its side, in the order of where they lead."""
        node = str(line.route[end])
        sharing = sorted(
            (one for one in self.lines if one.route[end] == node), key=lambda one: self.across[one.route[neighbour]]
        )
        gap = min(16, (self.boxes[node].width - 8) / len(sharing))
        return self.across[node] + (sharing.index(line) - (len(sharing) - 1) / 2) * gap

    def _stroke(self, path: str, pen: Pen, dashed: bool) -> None:
        dashes = "5 4" if dashed else "none"
        self.canvas.add("path", d=path, fill="none", stroke=pen.colour, stroke_width=pen.width, stroke_dasharray=dashes)

    def _arrowhead(self, x: float, y: float, back: float, pen: Pen) -> None:
        half = 2.6 + pen.width * 0.6
        self.canvas.add("path", d=f"M{x:.1f} {y:.1f}l{-half:.1f} {back}h{2 * half:.1f}z", fill=pen.colour)

    def line(self, line: _Line) -> None:
        route, pen = line.route, PENS[line.kind]
        xs = [self._port(line, 0, 1), *(self.across[stop] for stop in route[1:-1]), self._port(line, -1, -2)]
        start, end = self._span(str(route[0]))[1], self._span(str(route[-1]))[0]
        upper_head, lower_head = HEAD * line.bidirected, HEAD * (line.kind != "reversible")
        path = f"M{xs[0]:.1f} {start + upper_head:.1f}"
        for (upper, x1), (lower, x2) in itertools.pairwise(zip(route, xs, strict=True)):
            y1 = self.band[upper][1] + (upper_head if upper == route[0] else 0)
            y2 = self.band[lower][0] - (lower_head if lower == route[-1] else 0)
            pull = 0.4 * (y2 - y1)
            path += f"V{y1:.1f}C{x1:.1f} {y1 + pull:.1f} {x2:.1f} {y2 - pull:.1f} {x2:.1f} {y2:.1f}"
        self._stroke(f"{path}V{end - lower_head:.1f}", pen, line.bidirected)
        if upper_head:
            self._arrowhead(xs[0], start, HEAD, pen)
        if lower_head:
            self._arrowhead(xs[-1], end, -HEAD, pen)

    def box(self, node: str, box: Box) -> None:
        x, (top, bottom), look = self.across[node], self._span(node), box.look
        fill, stroke = COLOURS.get(look.role, ("white", GREY))
        shape: dict[str, str | float] = {"x": x - box.width / 2, "width": box.width, "rx": 5, "fill": fill}
        if look.note == "adjusted":
            shape |= {"stroke": INK, "stroke_width": 2.2, "rx": 0}
        elif look.note == "latent":
            shape |= {"stroke": GREY, "stroke_dasharray": "4 3", "rx": 14}
        else:
            shape |= {"stroke": stroke, "stroke_width": 2 if look.role in ("treatment", "outcome") else 1.1}
        self.canvas.add("rect", "", y=top, height=box.upper_height, **shape)
        for index, name in enumerate(box.lines):
            self.canvas.text(x, top + 13 + LINE * index, name, "middle")
        if look.caption:
            self.canvas.text(x, top + box.upper_height - 11, look.caption, "middle", "#4a5362", font_size=10.5)
        if look.fixed:
            self.canvas.add("rect", "", y=bottom - LINE - 8, height=LINE + 8, **shape | {"fill": BLUE})
            self.canvas.text(x, bottom - 12, shorten(look.fixed, LONGEST_NAME), "middle", "white")

    def svg(self) -> Markup:
        for line in sorted(self.lines, key=lambda line: list(PENS).index(line.kind)):
            self.line(line)
        for node, box in self.boxes.items():
            self.box(node, box)
        for index, (pen, dashed) in enumerate(self.key):
            y = self.bottom + 14 + KEY_LINE * index
            self._stroke(f"M6 {y:.1f}h28", pen, dashed)
            self.canvas.text(42, y - 0.5, pen.meaning, fill=GREY, font_size=11.5)
        return self.canvas.svg()


def causal_graph(dag: Dag, looks: Mapping[str, Look], kinds: Mapping[Step, str], description: str) -> Markup | None:
    """None where there is too much to read. `kinds` gives some edges a pen."""
    diagram = Diagram.of(dag, looks, kinds)
    boxes = diagram.dag
    if len(boxes.edges) + len(boxes.bidirected) > MOST_EDGES or len(boxes.nodes) > MOST_BOXES:
        return None
    # A bidirected edge is routed like any other, downwards, so that it too goes round the boxes.
    rank = {node: place for place, node in enumerate(boxes.causal_order())}
    downwards: list[Edge] = [pair if rank[pair[0]] < rank[pair[1]] else (pair[1], pair[0]) for pair in boxes.bidirected]
    layout = lay_out(boxes.with_edges(downwards), {node: box.width for node, box in diagram.boxes.items()})
    if layout is None:
        return None
    lines = [
        _Line(layout.routes[one, other], arrow == "<->", diagram.kinds.get(step(one, arrow, other), ""))
        for arrow, edges in (("->", boxes.edges), ("<->", downwards))
        for one, other in edges
    ]
    return _Drawing(diagram, layout, lines, description).svg()
