"""Exact binary models of a graph, and a reader of printed formulas that owes nothing to their writer."""

import itertools
import re

import numpy as np


class Model:
    def __init__(self, dag, seed):
        self.dag, random = dag.explicit, np.random.default_rng(seed)
        self.tables = {}
        for node in self.dag.nodes:
            chance = random.uniform(0.05, 0.95, [2] * len(self.dag.parents[node]))
            self.tables[node] = np.stack([1 - chance, chance], axis=-1)
        self.axis, self.margins = {node: place for place, node in enumerate(self.dag.nodes)}, {}

    def _margin(self, names, do):
        """The truncated factorisation, summed over all else."""
        if (names, do) not in self.margins:
            operands = []
            for node, table in self.tables.items():
                family = [node] if node in do else [*self.dag.parents[node], node]
                operands += [np.ones(2) if node in do else table, [self.axis[one] for one in family]]
            self.margins[names, do] = np.einsum(*operands, [self.axis[one] for one in names])
        return self.margins[names, do]

    def probability(self, of, given, do):
        def joint(values):
            return self._margin(tuple(values), tuple(do))[tuple(values.values())]

        return joint({**of, **given, **do}) / joint({**given, **do})


def _product(tokens, model):
    """Consumes tokens up to a closing bracket, and returns a function of the variables' values."""
    factors = []
    while tokens and tokens[0] != "]":
        factors.append(_factor(tokens, model))
    return lambda values: np.prod([factor(values) for factor in factors])


def _factor(tokens, model):
    token = tokens.pop(0)
    if token == "[":
        top = _product(tokens, model)
        tokens.pop(0)
        if tokens[:1] != ["/"]:
            return top
        tokens.pop(0)
        bottom = _factor(tokens, model)
        return lambda values: top(values) / bottom(values)
    if token.startswith("Σ"):
        names, body = token[3:-1].split(", "), _product(tokens, model)
        return lambda values: sum(body(values | more) for more in assignments(names))
    if token == "1":
        return lambda values: 1
    of, _, rest = token[2:-1].partition(" | ")
    do, given = re.fullmatch(r"(?:do\((.*)\))?(.*)", rest).groups("")

    def chosen(text, values):
        found = re.findall(r"(\w+)('*)( = 1)?", text)
        return {name: 1 if fixed else values[name + primes] for name, primes, fixed in found}

    return lambda values: model.probability(*(chosen(text, values) for text in (of, given, do)))


def assignments(names):
    return (dict(zip(names, values, strict=True)) for values in itertools.product((0, 1), repeat=len(names)))


def largest_gap(text, free, model):
    """Between an equation's two sides, over all values of its free variables."""
    left, *right = re.findall(r"P\((?:do\([^)]*\)|[^)])*\)|Σ_\{[^}]*\}|[][/1]", text)
    sides = _factor([left], model), _product(right, model)
    return max(abs(sides[0](values) - sides[1](values)) for values in assignments(sorted(free)))
