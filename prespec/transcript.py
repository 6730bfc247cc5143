"""What a command would print, kept as text and as HTML for a notebook."""

from collections.abc import Iterable, Sequence
from html import escape

from prespec.console import Console, one_line

_ALARM = "border-left:4px solid #d55e00;padding-left:.5em"


class Transcript(Console):
    def __init__(self) -> None:
        super().__init__(as_json=False)
        self._lines: list[str] = []
        self._elements: list[str] = []

    def say(self, text: str = "", *, bold: bool = False, alarm: bool = False) -> None:
        self._lines.append(line := one_line(text))
        styles = ["margin:.3em 0", "white-space:pre-wrap", *["font-weight:600"] * (bold or alarm), *[_ALARM] * alarm]
        self._elements.append(f'<p style="{";".join(styles)}">{escape(line)}</p>')

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[int] = ()) -> None:
        cells = [list(map(one_line, row)) for row in (headings, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

        def padded(row: list[str]) -> str:
            return "  ".join((str.rjust if at in numeric else str.ljust)(one, widths[at]) for at, one in enumerate(row))

        def marked_up(row: list[str], tag: str) -> str:
            sides = ("right" if at in numeric else "left" for at in range(len(row)))
            each = (f'<{tag} style="text-align:{next(sides)};padding:.2em .6em">{escape(one)}</{tag}>' for one in row)
            return f"<tr>{''.join(each)}</tr>"

        self._lines += ["", *(padded(row).rstrip() for row in cells), ""]
        body = "".join(marked_up(row, "td") for row in cells[1:])
        self._elements.append(f"<table><thead>{marked_up(cells[0], 'th')}</thead><tbody>{body}</tbody></table>")

    @property
    def text(self) -> str:
        return "\n".join(self._lines)

    @property
    def html(self) -> str:
        # Without these classes a notebook would set the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(self._elements)}</div>'
