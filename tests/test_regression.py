from unittest.mock import Mock

import numpy as np
import pytest
from scipy.special import expit

from analyzer.outcome_model import fit_outcome
from prespec_core import regression
from prespec_core.columns import Categorical, Numeric
from prespec_core.formula import parse_formula
from prespec_core.linear_algebra import independent_columns
from prespec_core.model_matrix import ModelMatrix
from prespec_core.terms import main_effects


def matrix_of(formula, **columns):
    numeric = {name: Numeric(values) for name, values in columns.items()}
    return ModelMatrix.of(parse_formula(formula), numeric, len(next(iter(columns.values()))))


@pytest.mark.parametrize("rare_units", [0, 3, 30])
def test_a_large_logistic_fit_solves_its_score_equations(rare_units):
    """Past the size at which a pilot is fitted, also where the pilot's sample misses a rare column."""
    random = np.random.default_rng(rare_units)
    size = 101_001
    x, weights, rare = random.normal(size=size), random.uniform(0.5, 2, size), np.zeros(size, np.int8)
    rare[1 : 1 + rare_units] = 1
    response = random.random(size) < expit(x - 1)
    response[1:3] = True, False
    matrix = matrix_of("x + rare", x=x, rare=rare)
    fit = regression.fit_logistic(matrix, response, weights)
    residuals = weights * (response - expit(matrix.combine(fit.coefficients)))
    np.testing.assert_allclose([residuals.sum(), residuals @ x, residuals @ rare], 0, atol=1e-6)
    assert not fit.separated().any()


def test_least_squares_keeps_its_digits_on_powers_of_a_year():
    year = np.random.default_rng(1).integers(1990, 2020, 500).astype(float)
    response = 1e9 + (year - 2005) ** 3 / 100 + np.sin(np.arange(500))
    matrix = matrix_of("year + I(year^2) + I(year^3) + I(year^4)", year=year)
    expected = np.polynomial.Polynomial.fit(year, response - 1e9, 4)(year)
    np.testing.assert_allclose(
        matrix.combine(regression.fit_linear(matrix, response).coefficients) - 1e9, expected, atol=1e-5
    )


def test_quasi_separation_finds_the_units_and_the_column():
    random = np.random.default_rng(2)
    x, flag = random.normal(size=400), (np.arange(400) < 7).astype(np.int8)
    response = (random.random(400) < expit(x)) | (flag == 1)
    fit = regression.fit_logistic(matrix_of("x + flag", x=x, flag=flag), response)
    assert np.array_equal(fit.separated(), flag == 1)
    assert fit.runaway_columns() == ["flag"]


def test_equal_rows_get_equal_scores_wherever_they_stand():
    columns = {f"x{index}": np.full(20_003, 0.1 * index + 1 / 3) for index in range(9)}
    matrix = matrix_of(" + ".join(f"log({name})" for name in columns), **columns)
    assert np.unique(matrix.combine_keeping_ties(np.sqrt(np.arange(10.0)))).size == 1


def test_mostly_empty_columns_give_the_dense_fit(monkeypatch):
    random, size = np.random.default_rng(4), 6000
    columns = {f"code{k}": Numeric((random.random(size) < 0.03) * random.integers(1, 3, size)) for k in range(90)}
    columns |= {"none": Numeric(np.zeros(size)), "again": columns["code3"], "age": Numeric(random.normal(50, 9, size))}
    columns["site"] = Categorical(random.integers(60, size=size), tuple(map(str, range(60))))
    event, weights, fits = random.random(size) < 0.4, random.random(size), []
    monkeypatch.setattr("prespec_core.model_matrix.SPLIT_BLOCK_ROWS", 2500)
    for fewest, panel in ((100, 128), (10_000, 10_000)):
        monkeypatch.setattr("prespec_core.model_matrix.FEWEST_SPARSE_COLUMNS", fewest)
        monkeypatch.setattr("prespec_core.linear_algebra.PANEL", panel)
        matrix = ModelMatrix.of(main_effects(columns), columns, size)
        assert (matrix._split is not None) == (fewest == 100)
        both = regression.fit_logistic(matrix, event, weights), regression.fit_linear(matrix, 1.0 * event)
        assert all(len(fit.redundant) == 2 for fit in both)
        parts = [part for fit in both for part in (fit.bread, matrix.combine_keeping_ties(fit.coefficients))]
        fits.append(
            [*parts, *matrix.moments(), matrix.project(np.stack([weights, event])), matrix.combine(both[0].bread[:2])]
        )
    for sparse, dense in zip(*fits, strict=True):
        np.testing.assert_allclose(sparse, dense, rtol=1e-7, atol=1e-9)


def test_the_quick_fit_is_as_exact_as_newtons_on_a_rare_column():
    random, size = np.random.default_rng(2), 70_000
    x, rare = random.normal(size=size), (random.random(size) < 0.002) * 1.0
    matrix, response = matrix_of("x + rare", x=x, rare=rare), random.random(size) < expit(x - 1)
    quick, plain = regression.fit_chances(matrix, response), regression.fit_logistic(matrix, response)
    exact = plain.coefficients + plain.bread @ matrix.project(response - expit(matrix.combine(plain.coefficients)))
    assert quick.bread.size == 0  # so it was the quick one
    np.testing.assert_allclose(quick.coefficients, exact, rtol=0, atol=2e-9)


def test_a_wide_matrix_with_an_undefined_value_is_not_taken_for_regular():
    gram = np.eye(200) + 1
    gram[150, 3] = gram[3, 150] = np.nan
    assert not independent_columns(gram).all()


def test_an_outcome_model_does_not_depend_on_which_was_fitted_before():
    """With outcomes on several threads, the order is a matter of chance."""
    columns = {name: Numeric(np.random.default_rng(seed).normal(size=50)) for seed, name in enumerate("aby")}
    sample = Mock(frozen=Mock(columns=columns), values=columns["y"].values)
    first, again, swapped = (
        fit_outcome(sample, parse_formula(formula), np.ones(50, bool), None, False).fit.matrix
        for formula in ("a:b", "a:b", "b:a")
    )
    assert again is first and swapped.labels == ["(intercept)", "b:a"]
