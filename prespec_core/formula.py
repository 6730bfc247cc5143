"""Parses the right side of an R formula. Nothing in it is ever run as code."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, NamedTuple, NoReturn

from pydantic import AfterValidator

from prespec_core.settings import Text
from prespec_core.terms import FUNCTIONS, PLAIN_NAME, Expression, Factor, Operation, Term, Terms, merged
from prespec_core.terms import variables as variables_of
from prespec_core.wording import did_you_mean, names

MOST_TERMS = 5000
MOST_SPLINE_COLUMNS = 30
MOST_TOKENS_IN_A_FACTOR = 100

_TOKEN = re.compile(
    rf"""\s*(?:`(?P<quoted>[^`]+)`|(?P<name>{PLAIN_NAME})
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<symbol>\*\*|[<>=!]=|\S))""",
    re.VERBOSE,
)


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [
            _Token(kind, "^" if found[kind] == "**" else found[kind], found.start(), found.end())
            for found in _TOKEN.finditer(text)
            if (kind := found.lastgroup)
        ]
        self.tokens.append(_Token("end", "", len(text), len(text)))
        self.position = 0

    @property
    def token(self) -> _Token:
        return self.tokens[self.position]

    def advance(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, *symbols: str) -> str | None:
        return self.advance().text if self.token.kind == "symbol" and self.token.text in symbols else None

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            self.fail(f"`{symbol}`")

    def fail(self, expected: str) -> NoReturn:
        if self.token.text == "~":
            raise ValueError("Give only the right side of the formula, without `~`.")
        rest = self.text[self.token.start :].strip()
        found = f"`{rest[:30]}`" if rest else "the end"
        raise ValueError(f"Expected {expected} at {found}. Put backticks around a name with spaces or signs.")

    def whole_number(self, most: int) -> int:
        if self.token.kind != "number" or float(self.token.text) not in range(1, most + 1):
            self.fail(f"a whole number from 1 to {most}")
        return int(float(self.advance().text))

    # The formula's own algebra, from the loosest operator to the tightest.

    def sum(self) -> Terms:
        terms = dict.fromkeys(self.product())
        while symbol := self.accept("+", "-"):
            right = self.product()
            if symbol == "+":
                terms |= dict.fromkeys(right)
            elif not right:
                raise ValueError("Every model has an intercept. Remove the `- 1`.")
            else:
                terms = {term: None for term in terms if term not in right}
        return tuple(terms)

    def product(self) -> Terms:
        terms = self.interaction()
        while self.accept("*"):
            right = self.interaction()
            terms = merged(terms, right, _crossed(terms, right))
        return terms

    def interaction(self) -> Terms:
        terms = self.crossing()
        while self.accept(":"):
            terms = _crossed(terms, self.crossing())
        return terms

    def crossing(self) -> Terms:
        terms = base = self.group()
        if self.accept("^"):
            if len(base) == 1:
                raise ValueError(f"In a formula `^` crosses terms. For a power, write I({base[0].label}^2).")
            for _ in range(self.whole_number(5) - 1):
                terms = merged(terms, _crossed(terms, base))
        return terms

    def group(self) -> Terms:
        if self.accept("("):
            terms = self.sum()
            self.expect(")")
            return terms
        if self.token.kind == "number":
            if self.token.text != "1":
                self.fail("a column (every model has an intercept, and arithmetic goes inside I(...))")
            self.advance()
            return ()
        return (Term.of([self.factor()]),)

    def factor(self) -> Factor:
        first, spline_columns = self.position, 0
        if self.token.kind not in ("name", "quoted"):
            self.fail("a column")
        if self.token.text == "ns" and self.tokens[first + 1].text == "(":
            self.position += 2
            expression = self.comparison()
            self.expect(",")
            if self.token.text == "df":
                self.advance()
                self.expect("=")
            spline_columns = self.whole_number(MOST_SPLINE_COLUMNS)
            self.expect(")")
        else:
            expression = self.operand()
        if self.position - first > MOST_TOKENS_IN_A_FACTOR:
            raise ValueError("A term is too long. Compute it under `data.derive`.")
        label = self.text[self.tokens[first].start : self.tokens[self.position - 1].end].strip()
        if not variables_of(expression):
            raise ValueError(f"`{label}` names no column. Remove it.")
        plain = isinstance(expression, str) and not spline_columns
        return Factor(expression, str(expression) if plain else label, spline_columns)

    # Ordinary arithmetic, inside a function's brackets.

    def chain(self, operand: Callable[[], Expression], *symbols: str) -> Expression:
        left = operand()
        while symbol := self.accept(*symbols):
            right = operand()
            powers = Factor(left).power, Factor(right).power
            if symbol == "*" and powers[0] and powers[1] and powers[0][0] == powers[1][0]:  # x * x is x^2
                left = Operation("^", (powers[0][0], float(powers[0][1] + powers[1][1])))
            else:
                left = Operation(symbol, (left, right))
        return left

    def comparison(self) -> Expression:
        return self.chain(self.addition, "<", "<=", ">", ">=", "==", "!=")

    def addition(self) -> Expression:
        return self.chain(self.multiplication, "+", "-")

    def multiplication(self) -> Expression:
        return self.chain(self.signed, "*", "/")

    def signed(self) -> Expression:
        if self.accept("-"):
            return Operation("-", (0.0, self.signed()))
        base = self.operand()
        return Operation("^", (base, self.signed())) if self.accept("^") else base

    def operand(self) -> Expression:
        if self.accept("("):
            return self.bracketed()
        if self.token.kind == "number":
            return float(self.advance().text)
        if self.token.kind not in ("name", "quoted"):
            self.fail("a column or a number")
        name = self.advance().text
        if not self.accept("("):
            return name
        if name in ("C", "factor", "as.factor"):
            raise ValueError(f"Leave out `{name}(...)`, and declare the column categorical in `covariates`.")
        if name != "I" and name not in FUNCTIONS:
            known = ["I", "ns", *FUNCTIONS]
            offer = name != "ns" and did_you_mean(name, known)
            raise ValueError(f"`{name}(` cannot stand here.{offer or ' The functions are ' + names(known) + '.'}")
        inner = self.bracketed()
        return inner if name == "I" else Operation(name, (inner,))

    def bracketed(self) -> Expression:
        inner = self.comparison()
        self.expect(")")
        return inner


def _crossed(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) > 2 * MOST_TERMS:
        raise ValueError(f"The formula expands to more than {MOST_TERMS:,} terms. Cross fewer columns.")
    return merged(tuple(Term.of(one.factors + other.factors) for one in left for other in right))


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Terms:
    """Raises ValueError with a message for the user."""
    parser = _Parser(text)
    try:
        terms = parser.sum()
    except RecursionError:
        raise ValueError("The formula nests too deeply. Simplify it.") from None
    if parser.token.kind != "end":
        parser.fail("`+`")
    return tuple(sorted(terms, key=lambda term: len(term.factors)))


def _valid(text: str) -> str:
    parse_formula(text)
    return text


Formula = Annotated[Text, AfterValidator(_valid)]
