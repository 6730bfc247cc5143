"""Reads and writes dagitty's syntax."""

import graphlib
import re
from functools import lru_cache
from typing import NamedTuple, NoReturn

from designer.graph.dag import Dag, Edge
from prespec_core.wording import did_you_mean

MOST_EDGES = 200_000

_TOKEN = re.compile(
    r'"(?P<quoted>(?:[^"\\]|\\.)*)"|(?P<arrow><->|->|<-|@-[@>]?|<-@|--@?)'
    r"|(?P<name>[\w.]+|(?<![\w.])-[\d.]+)|(?P<symbol>[^\s;,])"
)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]")
_MARKS = {
    **dict.fromkeys(["exposure", "e", "source"], "exposure"),
    **dict.fromkeys(["outcome", "o", "target"], "outcome"),
    **dict.fromkeys(["latent", "unobserved", "u", "l"], "latent"),
    **dict.fromkeys(["adjusted", "a"], "adjusted"),
    **dict.fromkeys(["selected", "s"], "selected"),
}


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [
            _Token(kind, re.sub(r"\\(.)", r"\1", found[kind]) if kind == "quoted" else found[kind], found.start())
            for found in _TOKEN.finditer(text)
            if (kind := found.lastgroup)
        ]
        self.tokens += [_Token("end", "", len(text.rstrip()))] * 2
        self.position = 0
        self.nodes: dict[str, None] = {}
        self.edges: dict[Edge, None] = {}
        self.bidirected: dict[Edge, None] = {}
        self.marks: dict[str, dict[str, None]] = {}
        self.positions: dict[str, str] = {}

    @property
    def token(self) -> _Token:
        return self.tokens[self.position]

    def fail(self, message: str) -> NoReturn:
        line = self.text.count("\n", 0, self.token.start) + 1
        raise ValueError(f"On line {line} of the graph: {message}")

    def expected(self, what: str) -> NoReturn:
        found = "the end" if self.token.kind == "end" else f"`{self.token.text}`"
        self.fail(f"expected {what}, and found {found}. Put double quotes around a name with spaces or signs.")

    def accept(self, symbol: str) -> bool:
        found = self.token.kind == "symbol" and self.token.text == symbol
        self.position += found
        return found

    def name(self) -> str:
        if self.token.kind not in ("name", "quoted") or not self.token.text:
            self.expected("a name")
        self.position += 1
        return self.tokens[self.position - 1].text

    def graph(self) -> Dag:
        if self.token.text.lower() != "dag":
            self.fail("a graph starts with `dag {`.")
        self.position += 1
        if not self.accept("{"):
            self.name()
            if not self.accept("{"):
                self.expected("`{`")
        self.statements()
        if self.token.kind != "end":
            self.expected("nothing after the closing `}`")
        marks = {mark: tuple(nodes) for mark, nodes in self.marks.items()}
        return Dag(tuple(self.nodes), tuple(self.edges), tuple(self.bidirected), marks, self.positions)

    def statements(self) -> list[str]:
        """Reads up to the closing brace, and returns the nodes named on the way."""
        named: list[str] = []
        while not self.accept("}"):
            if self.token.kind == "end":
                self.fail("a closing `}` is missing.")
            if self.tokens[self.position + 1][:2] == ("symbol", "="):  # such as bb="0,0,1,1"
                self.position += 2
                self.name()
            else:
                named += self.chain()
        return list(dict.fromkeys(named))

    def chain(self) -> list[str]:
        left = self.group()
        named = list(left)
        flags, values = self.attributes()
        self.mark(left, flags)
        if "pos" in values:
            self.positions |= dict.fromkeys(left, values["pos"])
        while self.token.kind == "arrow":
            arrow = self.token.text
            if arrow not in ("->", "<-", "<->"):
                self.fail(f"`{arrow}` has no direction. Use `->`, or `<->` for an unmeasured common cause.")
            self.position += 1
            right = self.group()
            self.connect(left, arrow, right)
            self.mark(right, self.attributes()[0])  # a position here is the edge's
            named += right
            left = right
        return named

    def group(self) -> list[str]:
        if self.accept("{"):
            return self.statements()
        if _UNPRINTABLE.search(self.token.text):
            self.fail("a name holds a line break or a control character. Is a closing quote missing?")
        node = self.name()
        self.nodes[node] = None
        return [node]

    def attributes(self) -> tuple[list[str], dict[str, str]]:
        """The flags in square brackets, and the keys that have a value."""
        flags, values = [], {}
        if self.accept("["):
            while not self.accept("]"):
                key = self.name()
                if self.accept("="):
                    values[key] = self.name()
                else:
                    flags.append(key)
        return flags, values

    def mark(self, nodes: list[str], flags: list[str]) -> None:
        for flag in flags:
            if flag not in _MARKS:
                self.fail(f"there is no mark `{flag}`.{did_you_mean(flag, _MARKS)}")
            self.marks.setdefault(_MARKS[flag], {}).update(dict.fromkeys(nodes))

    def connect(self, left: list[str], arrow: str, right: list[str]) -> None:
        if len(self.edges) + len(self.bidirected) + len(left) * len(right) > MOST_EDGES:
            self.fail(f"there are more than {MOST_EDGES:,} edges, which is the limit.")
        for one in left:
            for other in right:
                if arrow != "<->":
                    self.edges[(one, other) if arrow == "->" else (other, one)] = None
                elif one != other and (other, one) not in self.bidirected:
                    self.bidirected[one, other] = None


@lru_cache(maxsize=16)
def parse_dag(text: str) -> Dag:
    """Raises ValueError with a message for the user."""
    try:
        dag = _Parser(text).graph()
        dag.causal_order()
    except RecursionError:
        raise ValueError("The graph's braces nest too deeply. Flatten them.") from None
    except graphlib.CycleError as error:
        raise ValueError(
            f"The graph has a cycle: {' -> '.join(error.args[1])}. Remove one of these edges, "
            "or give a variable a node for each time at which it is measured."
        ) from None
    return dag


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def spelled(name: str) -> str:
    """The name as a graph's text must have it."""
    return name if re.fullmatch(r"[A-Za-z0-9_.]+", name) else _quoted(name)


def write_dag(dag: Dag) -> str:
    """A statement a line, as dagitty's web tool takes it."""
    attributes: dict[str, list[str]] = {node: [] for node in dag.nodes}
    for mark in sorted(dag.marks):
        for node in dag.marked(mark):
            attributes[node].append(mark)
    for node, position in dag.positions.items():
        attributes[node].append(f"pos={_quoted(position)}")
    lines = [spelled(node) + (f" [{','.join(own)}]" if own else "") for node, own in attributes.items()]
    for arrow, edges in (("->", dag.edges), ("<->", dag.bidirected)):
        lines += (f"{spelled(one)} {arrow} {spelled(other)}" for one, other in edges)
    return "\n".join(["dag {", *lines, "}", ""])
