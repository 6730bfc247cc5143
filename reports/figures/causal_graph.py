"""The causal graph. Variables with the same role and the same edges share a box."""

import itertools
import math
from collections.abc import Mapping

from markupsafe import Markup

from designer.graph.dag import Dag
from reports.figures.canvas import BLUE, GREEN, GREY, INK, LETTER_WIDTH, RED, Canvas, shorten
from reports.figures.layers import Stop, lay_out

MOST_EDGES = 400
MOST_NAMES_IN_A_BOX = 12
LINE, GAP_ACROSS, GAP_DOWN = 17, 76, 24
STYLES: dict[str, dict[str, str | float]] = {
    "treatment": {"fill": "#dcecf7", "stroke": BLUE, "stroke_width": 2},
    "outcome": {"fill": "#dcf3ea", "stroke": GREEN, "stroke_width": 2},
    "adjusted for": {"fill": "#eef0f3", "stroke": INK},
    "left out": {"fill": "white", "stroke": RED},
    "not used": {"fill": "white", "stroke": GREY, "stroke_dasharray": "4 3"},
}


def _grouped(dag: Dag, roles: Mapping[str, str]) -> tuple[Dag, dict[str, list[str]]]:
    """The graph of boxes, each named after its first member, and each box's lines of text."""
    alike: dict[object, list[str]] = {}
    for node in dag.nodes:
        edges = (frozenset(neighbours[node]) for neighbours in (dag.parents, dag.children, dag.spouses))
        alike.setdefault((roles[node], *edges), []).append(node)
    box = {node: members[0] for members in alike.values() for node in members}
    directed, bidirected = (
        tuple(dict.fromkeys((box[one], box[other]) for one, other in edges)) for edges in (dag.edges, dag.bidirected)
    )
    lines = {}
    for members in alike.values():
        shown = members if len(members) <= MOST_NAMES_IN_A_BOX else members[: MOST_NAMES_IN_A_BOX - 1]
        more = [f"and {len(members) - len(shown):,} more"] if shown != members else []
        lines[members[0]] = [shorten(name, 28) for name in shown] + more
    return Dag(tuple(lines), directed, bidirected), lines


def _arrowhead(canvas: Canvas, x: float, y: float, angle: float = 0) -> None:
    canvas.add("path", d="M0 0l-9 -3.5v7z", fill=GREY, transform=f"translate({x:.1f} {y:.1f}) rotate({angle:.0f})")


def causal_graph(dag: Dag, roles: Mapping[str, str]) -> Markup | None:
    """None where there are too many edges to read."""
    boxes, lines = _grouped(dag, roles)
    if len(boxes.edges) + len(boxes.bidirected) > MOST_EDGES:
        return None
    layout = lay_out(boxes)

    def size(stop: Stop) -> tuple[float, float]:
        if not isinstance(stop, str):
            return 0, -GAP_DOWN / 3
        return 24 + LETTER_WIDTH * max(map(len, lines[stop])), 32 + LINE * len(lines[stop])

    heights = [sum(size(stop)[1] + GAP_DOWN for stop in layer) for layer in layout.layers]
    centre: dict[Stop, tuple[float, float]] = {}
    reach: dict[Stop, float] = {}  # half the width of its layer
    left = 2.0
    for layer, height in zip(layout.layers, heights, strict=True):
        half, y = max((size(stop)[0] for stop in layer), default=0) / 2, (max(heights) - height) / 2
        for stop in layer:
            centre[stop], reach[stop] = (left + half, y + (size(stop)[1] + GAP_DOWN) / 2), half
            y += size(stop)[1] + GAP_DOWN
        left += 2 * half + GAP_ACROSS
    margin = 50 if boxes.bidirected else 0
    canvas = Canvas(
        max(heights) + margin, "The causal graph. Its edges are listed in the protocol.", left - GAP_ACROSS + 2
    )

    def port(node: str, among: list[Stop], own: Stop) -> float:
        """Spreads a box's edges along its side, in the order of where they lead."""
        rank = sorted(among, key=lambda stop: centre[stop][1]).index(own)
        return centre[node][1] + (rank - (len(among) - 1) / 2) * min(12, (size(node)[1] - 12) / len(among))

    for (tail, head), route in layout.routes.items():
        leaving = [layout.routes[tail, child][1] for child in boxes.children[tail]]
        arriving = [layout.routes[parent, head][-2] for parent in boxes.parents[head]]
        levels = [
            port(tail, leaving, route[1]),
            *(centre[stop][1] for stop in route[1:-1]),
            port(head, arriving, route[-2]),
        ]
        path = f"M{centre[tail][0] + reach[tail]:.1f} {levels[0]:.1f}"
        for stop, (before, y) in zip(route[1:], itertools.pairwise(levels), strict=True):
            x = centre[stop][0] - reach[stop]
            path += f"C{x - GAP_ACROSS / 2:.1f} {before:.1f} {x - GAP_ACROSS / 2:.1f} {y:.1f} {x - 8:.1f} {y:.1f}"
            path += "" if stop == head else f"H{x + 2 * reach[stop]:.1f}"
        canvas.add("path", d=path, fill="none", stroke=GREY, stroke_width=1.2)
        _arrowhead(canvas, centre[head][0] - reach[head], levels[-1])
    for pair in boxes.bidirected:
        (x1, y1), (x2, y2) = ((centre[node][0], centre[node][1] + size(node)[1] / 2) for node in pair)
        bend = (x1 + x2) / 2 + (90 if x1 == x2 else 0), max(y1, y2) + 80
        path = f"M{x1:.1f} {y1:.1f}Q{bend[0]:.1f} {bend[1]:.1f} {x2:.1f} {y2:.1f}"
        canvas.add("path", d=path, fill="none", stroke=GREY, stroke_dasharray="5 4")
        for x, y in ((x1, y1), (x2, y2)):
            _arrowhead(canvas, x, y, math.degrees(math.atan2(y - bend[1], x - bend[0])))
    for node in boxes.nodes:
        (x, y), height = centre[node], size(node)[1]
        canvas.add(
            "rect",
            "",
            x=x - reach[node],
            y=y - height / 2,
            width=2 * reach[node],
            height=height,
            rx=5,
            **STYLES[roles[node]],
        )
        canvas.text(x, y - height / 2 + 11, roles[node], "middle", GREY, font_size=10.5, font_style="italic")
        for index, name in enumerate(lines[node]):
            canvas.text(x, y - height / 2 + 32 + LINE * index, name, "middle")
    return canvas.svg()
