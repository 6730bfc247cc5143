"""What a model formula means: terms, their factors, and the arithmetic inside those."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from prespec_core.arrays import Floats

PLAIN_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"

FUNCTIONS: dict[str, Callable[..., Floats]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
}
OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


@dataclass(frozen=True)
class Operation:
    """A function or an operator, applied."""

    symbol: str
    operands: tuple["Expression", ...]


Expression = str | float | Operation
"""A column's name, a number, or arithmetic on those."""


def variables(expression: Expression) -> set[str]:
    if isinstance(expression, Operation):
        return set().union(*map(variables, expression.operands))
    return {expression} if isinstance(expression, str) else set()


def evaluate(expression: Expression, values: Callable[[str], Floats]) -> Floats:
    if isinstance(expression, str):
        return values(expression)
    if isinstance(expression, float):
        return np.asarray(expression)
    operands = [evaluate(operand, values) for operand in expression.operands]
    function = FUNCTIONS.get(expression.symbol) or OPERATORS[expression.symbol]
    with np.errstate(all="ignore"):
        result = np.asarray(function(*operands), dtype=np.float64)
    if expression.symbol in FUNCTIONS or expression.symbol in "+-*/^":
        return result
    # A comparison would turn an undefined value into a quiet 0.
    return np.where(np.isnan(operands[0]) | np.isnan(operands[1]), np.nan, result)


@dataclass(frozen=True)
class Factor:
    expression: Expression
    label: str = field(default="", compare=False)
    spline_columns: int = 0

    @property
    def power(self) -> tuple[str, int] | None:
        """(x, k) if the factor is a column x to a small whole power k."""
        match self.expression:
            case str(name) if not self.spline_columns:
                return name, 1
            case Operation("^", (str(name), float(exponent))) if not self.spline_columns:
                return (name, int(exponent)) if exponent in range(2, 10) else None
        return None


@dataclass(frozen=True)
class Term:
    """A product of factors, in which order does not matter."""

    factors: tuple[Factor, ...] = field(compare=False)
    members: frozenset[Factor]

    @classmethod
    def of(cls, factors: Iterable[Factor]) -> "Term":
        distinct = tuple(dict.fromkeys(factors))
        return cls(distinct, frozenset(distinct))

    @property
    def label(self) -> str:
        return ":".join(factor.label for factor in self.factors)

    @property
    def variables(self) -> set[str]:
        return set().union(*(variables(factor.expression) for factor in self.factors))

    def lowered(self, factor: Factor) -> "Term":
        """The term with one power less of the factor, or without it."""
        others = [other for other in self.factors if other != factor]
        name, exponent = factor.power or ("", 1)
        if exponent == 1:
            return Term.of(others)
        lower = name if exponent == 2 else Operation("^", (name, float(exponent - 1)))
        return Term.of([*others, Factor(lower)])


Terms = tuple[Term, ...]


def main_effects(columns: Iterable[str]) -> Terms:
    return tuple(Term.of([Factor(name, name)]) for name in columns)


def merged(*groups: Terms) -> Terms:
    return tuple(dict.fromkeys(term for group in groups for term in group))


def variables_in(terms: Terms) -> list[str]:
    return list(dict.fromkeys(name for term in terms for name in sorted(term.variables)))


def kind_faults(terms: Terms, kinds: Mapping[str, str]) -> list[str]:
    """Arithmetic that the formula asks of categorical columns."""
    return [
        f"`{factor.label}` does arithmetic on `{name}`, which is categorical. "
        "Declare it numeric, or compute the column under `data.derive`."
        for factor in dict.fromkeys(factor for term in terms for factor in term.factors)
        if factor.spline_columns or not isinstance(factor.expression, str)
        for name in sorted(variables(factor.expression))
        if kinds.get(name) == "categorical"
    ]


def as_written(name: str) -> str:
    """A column's name as a formula needs it."""
    return name if re.fullmatch(PLAIN_NAME, name) else f"`{name}`"
