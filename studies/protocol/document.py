"""YAML as plain values, with the line that each came from.

Every scalar stays the text that was typed, and the protocol's model decides what it means. So `No`,
`007` and `2020` name arms, codes and columns as they stand.
"""

import itertools
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from prespec_core.errors import InputError, Place

MOST_VALUES = 100_000
DEEPEST = 20


@dataclass
class Document:
    origin: str
    content: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    repeated: list[tuple[int, str]] = field(default_factory=list)

    def line_of(self, place: Place) -> int:
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def require_within_limits(self, line: int, values: int, depth: int = 0) -> None:
        if values > MOST_VALUES or depth > DEEPEST:
            raise InputError(
                f"{self.origin}:{line}: A protocol holds at most {MOST_VALUES:,} values, nested {DEEPEST} deep."
            )

    def compose(self, text: str) -> Node | None:
        """Stops at a limit, and does not parse the rest first."""
        document, values = self, itertools.count(1)

        class Bounded(Composer):
            def compose_node(self, parent: Node | None, index: Any) -> Any:
                if index is not None:  # else it is a key
                    document.require_within_limits(self.parser.peek_event().start_mark.line + 1, next(values))
                return super().compose_node(parent, index)

        yaml = YAML(typ="base", pure=True)
        yaml.Composer = Bounded
        root: Node | None = yaml.compose(text)
        return root

    def read(self, node: Node, place: Place) -> Any:
        line = self.lines.setdefault(place, node.start_mark.line + 1)
        self.require_within_limits(line, len(self.lines), len(place))  # aliases repeat what was parsed once
        if isinstance(node, ScalarNode):
            return None if not node.style and node.value in ("", "~", "null", "Null", "NULL") else node.value
        if not isinstance(node, MappingNode):
            return [self.read(item, (*place, index)) for index, item in enumerate(node.value)]
        mapping = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, ScalarNode):
                raise InputError(f"{self.origin}:{line}: A key must be a plain name. Put it in quotes.")
            key = key_node.value
            if (*place, key) in self.lines:
                self.repeated.append(
                    (line, f"`{key}` is given twice, first on line {self.lines[(*place, key)]}. Keep one.")
                )
                continue
            self.lines[(*place, key)] = line
            mapping[key] = self.read(value_node, (*place, key))
        return mapping


def read_document(text: str, origin: str) -> Document:
    document = Document(origin)
    try:
        root = document.compose(text)
    except MarkedYAMLError as error:
        began = f", in what begins on line {error.context_mark.line + 1}" if error.context_mark else ""
        raise InputError(
            f"{origin}:{error.problem_mark.line + 1}: This is not valid YAML: {error.problem}{began}. "
            "Indent with spaces, and put quotes around text that holds `: `, `#` or brackets, or starts with a sign."
            + (" The file has no-break spaces, which are no spaces to YAML: replace them." if "\xa0" in text else "")
        ) from None
    except RecursionError:
        raise InputError(f"{origin}:1: A protocol is nested at most {DEEPEST} deep.") from None
    except (YAMLError, AssertionError) as error:
        raise InputError(f"{origin}:1: This is not valid YAML: {str(error).splitlines()[0]}") from None
    if not isinstance(root, MappingNode):
        raise InputError(f"{origin}:1: This is not a protocol, which starts like `study: NAME`. See docs/protocol.md.")
    document.content = document.read(root, ())
    return document
