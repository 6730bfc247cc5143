"""Writes an equation as text, as LaTeX and as MathML. Names stay text in each."""

import html
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from designer.graph.formulas import Equation, Factor, Probability, Product, Quotient, free_in
from designer.graph.syntax import spelled

Primes = Mapping[str, int]  # each variable in scope -> how many outer ones it hides

_LATEX_WORDS = {
    "\\": "backslash",
    "^": "asciicircum",
    "~": "asciitilde",
    "<": "less",
    ">": "greater",
    "|": "bar",
}


def _latex_name(name: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        return rf"\text{_LATEX_WORDS[found[0]]}{{}}" if found[0] in _LATEX_WORDS else "\\" + found[0]

    return r"\text{" + re.sub(r"[\\^~<>|#$%&_{}]", escaped, name) + "}"


@dataclass(frozen=True)
class Notation:
    """Each template takes its parts, already written, in order."""

    name: Callable[[str], str]
    prime: str
    comma: str
    bar: str
    times: str
    one: str
    equals: str
    probability: str
    do: str
    sum: str
    brackets: str
    quotient: str
    whole: str = "{}"

    def write(self, equation: Equation) -> str:
        scope = dict.fromkeys(equation.left.free | free_in(equation.right), 0)
        sides = self._factor(equation.left, scope), self._product(equation.right, scope)
        return self.whole.format(self.equals.join(sides))

    def _names(self, names: Iterable[str], scope: Primes) -> str:
        return self.comma.join(self.name(name) + self.prime * scope[name] for name in names)

    def _product(self, product: Product, scope: Primes) -> str:
        """A sum reaches to the end of its product, so any but the last takes brackets."""
        parts = []
        for place, factor in enumerate(product, 1):
            plain = isinstance(factor, Probability) or (place == len(product) and not isinstance(factor, Quotient))
            written = self._factor(factor, scope)
            parts.append(written if plain or len(product) == 1 else self.brackets.format(written))
        return self.times.join(parts) or self.one

    def _factor(self, factor: Factor, scope: Primes) -> str:
        if isinstance(factor, Probability):
            conditions = [self.do.format(self._names(factor.do, scope))] if factor.do else []
            conditions += [self._names(factor.given, scope)] if factor.given else []
            conditions += (self.name(node) + self.equals + self.one for node in factor.selected)
            after = self.bar + self.comma.join(conditions) if conditions else ""
            return self.probability.format(self._names(factor.of, scope) + after)
        if isinstance(factor, Quotient):
            return self.quotient.format(self._product(factor.top, scope), self._product(factor.bottom, scope))
        inner = {**scope, **{name: scope.get(name, -1) + 1 for name in factor.over}}
        return self.sum.format(self._names(factor.over, inner), self._product(factor.body, inner))


_TIGHT = '<mo stretchy="false">(</mo>{}<mo stretchy="false">)</mo>'

TEXT = Notation(
    name=spelled,
    prime="'",
    comma=", ",
    bar=" | ",
    times=" ",
    one="1",
    equals=" = ",
    probability="P({})",
    do="do({})",
    sum="Σ_{{{}}} {}",
    brackets="[{}]",
    quotient="[{}] / [{}]",
)
LATEX = Notation(
    name=_latex_name,
    prime="'",
    comma=", ",
    bar=r" \mid ",
    times=r" \, ",
    one="1",
    equals=" = ",
    probability="P({})",
    do=r"\mathrm{{do}}({})",
    sum=r"\sum_{{{}}} {}",
    brackets=r"\left[{}\right]",
    quotient=r"\frac{{{}}}{{{}}}",
)
MATHML = Notation(
    name=lambda name: f"<mtext>{html.escape(name)}</mtext>",
    prime='<mo lspace="0" rspace="0">&#x2032;</mo>',
    comma="<mo>,</mo>",
    bar='<mo stretchy="false" lspace="0.25em" rspace="0.25em">|</mo>',
    times='<mspace width="0.2em"></mspace>',
    one="<mn>1</mn>",
    equals="<mo>=</mo>",
    probability=f"<mrow><mi>P</mi>{_TIGHT}</mrow>",
    do=f"<mi>do</mi>{_TIGHT}",
    sum="<mrow><munder><mo>&#x2211;</mo><mrow>{}</mrow></munder>{}</mrow>",
    brackets="<mrow><mo>[</mo>{}<mo>]</mo></mrow>",
    quotient="<mfrac><mrow>{}</mrow><mrow>{}</mrow></mfrac>",
    whole='<math xmlns="http://www.w3.org/1998/Math/MathML" display="block"><mrow>{}</mrow></math>',
)
