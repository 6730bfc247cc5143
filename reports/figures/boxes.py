"""The boxes and lines that a graph is drawn with. Variables that look alike and have the same edges share a box."""

from collections.abc import Mapping
from dataclasses import dataclass

from designer.graph.dag import Dag, Edge
from designer.graph.separation import Step, step
from reports.figures.canvas import LETTER_WIDTH, shorten

MOST_NAMES_IN_A_BOX = 12
LONGEST_NAME = 28
LINE, CAPTION_LETTER = 16, 5.4


@dataclass(frozen=True)
class Look:
    role: str = ""
    note: str = ""  # such as "adjusted" or "latent"
    label: str = ""  # in place of the node's name
    fixed: str = ""  # the lower half of a split node

    @property
    def caption(self) -> str:
        return ", ".join(filter(None, (self.role, self.note)))


@dataclass(frozen=True)
class Box:
    look: Look
    lines: list[str]

    @property
    def width(self) -> float:
        letters = max(
            sum(1.8 if letter >= "\u2e80" else 1.25 if letter.isupper() else 1 for letter in line)
            for line in self.lines
        )
        return 16 + max(LETTER_WIDTH * letters, CAPTION_LETTER * len(self.look.caption), 24)

    @property
    def upper_height(self) -> float:
        return 10 + LINE * len(self.lines) + 11 * bool(self.look.caption)

    @property
    def height(self) -> float:
        return self.upper_height + (LINE + 12) * bool(self.look.fixed)


@dataclass(frozen=True)
class Diagram:
    dag: Dag  # of the boxes, each named after its first member
    boxes: dict[str, Box]
    kinds: dict[Step, str]

    @classmethod
    def of(cls, dag: Dag, looks: Mapping[str, Look], kinds: Mapping[Step, str]) -> "Diagram":
        """`kinds` marks edges, for example as lying on an open path."""
        marked: dict[str, set[tuple[str, str]]] = {node: set() for node in dag.nodes}
        for (one, _, other), kind in kinds.items():
            marked[one].add((other, kind))
            marked[other].add((one, kind))
        groups = _alike(dag, looks, marked)
        first = {node: members[0] for members in groups for node in members}

        def between_boxes(edges: tuple[Edge, ...], arrow: str) -> tuple[Edge, ...]:
            pairs = (step(first[one], arrow, first[other])[::2] for one, other in edges if first[one] != first[other])
            return tuple(dict.fromkeys(pairs))

        boxes = {members[0]: Box(looks[members[0]], _lines(dag, members, looks)) for members in groups}
        return cls(
            Dag(tuple(boxes), between_boxes(dag.edges, "->"), between_boxes(dag.bidirected, "<->")),
            boxes,
            {step(first[one], arrow, first[other]): kind for (one, arrow, other), kind in kinds.items()},
        )


def _alike(dag: Dag, looks: Mapping[str, Look], marked: Mapping[str, set[tuple[str, str]]]) -> list[list[str]]:
    """Members of a group have the same edges to the rest, and among themselves none or all the bidirected ones."""
    found: dict[object, list[str]] = {}
    groups = []
    for node in dag.nodes:
        same = looks[node], *(frozenset(edges[node]) for edges in (dag.parents, dag.children, marked))
        apart, tied = (same, frozenset(dag.spouses[node])), (same, frozenset([node, *dag.spouses[node]]), "tied")
        members = found.get(apart) or found.get(tied)
        if members is None:
            members = found[apart] = found[tied] = []
            groups.append(members)
        members.append(node)
    return groups


def _lines(dag: Dag, members: list[str], looks: Mapping[str, Look]) -> list[str]:
    shown = members if len(members) <= MOST_NAMES_IN_A_BOX else members[: MOST_NAMES_IN_A_BOX - 1]
    more = [f"and {len(members) - len(shown):,} more"] if shown != members else []
    if len(members) > 1 and members[1] in dag.spouses[members[0]]:
        more.append("(with common causes)")
    return [shorten(looks[name].label or name, LONGEST_NAME) for name in shown] + more
