import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from prespec_core.columns import Categorical, Numeric
from prespec_core.errors import InputError
from prespec_core.formula import parse_formula
from prespec_core.model_matrix import ModelMatrix

RANDOM = np.random.default_rng(0)
X, Z, G = RANDOM.gamma(2, size=200), RANDOM.normal(5, size=200), RANDOM.integers(0, 3, 200)
COLUMNS = {"x": Numeric(X), "z": Numeric(Z), "g": Categorical(G, ("a", "b", "c")), "odd name": Numeric(Z)}
A, B, C = (1.0 * (level == G) for level in range(3))


def matrix_of(formula):
    return ModelMatrix.of(parse_formula(formula), COLUMNS, 200).block(slice(0, 200))


def natural_spline(knots, values):
    spline, inside = CubicSpline(knots, np.eye(len(knots)), bc_type="natural"), np.clip(values, knots[0], knots[-1])
    return (spline(inside) + spline(inside, 1) * (values - inside)[:, None]).T


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("1", []),
        ("x + I(x^2) + I(x**3)", [X, X**2, X**3]),
        ("I(x^2)", [X**2]),
        ("x * z", [X, Z, X * Z]),
        ("x:z", [X * Z]),
        ("x + x:z", [X, X * Z]),
        ("g:x", [A * X, B * X, C * X]),
        ("g * x", [B, C, X, B * X, C * X]),
        ("(x + z + g)^2 - x:g", [X, Z, B, C, X * Z, Z * B, Z * C]),
        ("log(x + 1) + sqrt(`odd name`)", [np.log(X + 1), np.sqrt(Z)]),
        ("I(-x^2 / 2 - z) + I(z > 5)", [-(X**2) / 2 - Z, Z > 5]),
        ("ns(x, df = 4)", natural_spline(np.quantile(X, np.linspace(0, 1, 5)), X)[1:]),
    ],
)
def test_a_formula_spans_what_it_does_in_r(formula, expected):
    ours, theirs = matrix_of(formula), np.array([np.ones(200), *expected])
    assert len(ours) == len(theirs) == np.linalg.matrix_rank(ours) == np.linalg.matrix_rank(np.vstack([ours, theirs]))


def test_a_spline_goes_straight_on_past_its_knots():
    beyond = np.linspace(-5, 30, 50)
    matrix = ModelMatrix.of(parse_formula("ns(x, 3)"), COLUMNS, 200).on({"x": Numeric(beyond)}, 50)
    expected = natural_spline(np.quantile(X, np.linspace(0, 1, 4)), beyond)[1:]
    np.testing.assert_allclose(matrix.block(slice(0, 50))[1:], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "says"),
    [
        ("I(x * len(__import__('string').digits))", "cannot stand here"),
        ("y ~ x", "right side"),
        ("x^2", r"I\(x\^2\)"),
        ("x - 1", "intercept"),
        ("factor(g)", "categorical"),
        ("x z", "backticks"),
        ("(x", r"Expected `\)`"),
        ("x +", "the end"),
        ("(" * 2000 + "x" + ")" * 2000, "too deeply"),
        ("*".join("abcdefghijklmnopqrst"), "more than 5,000 terms"),
    ],
)
def test_what_is_no_formula_is_refused(formula, says):
    with pytest.raises(ValueError, match=says):
        parse_formula(formula)


def test_an_undefined_term_is_counted_and_not_dropped():
    with pytest.raises(InputError, match=f"undefined or infinite for {np.sum(X < 1)} units"):
        matrix_of("log(x - 1)")
