"""No choice of units, for the target or for a column, hides the best model or spoils its curve."""

import numpy as np
import pytest

from solver import Options, fit
from tests.solver.oracle import ALGORITHMS, regression, spectra, worst_violation


def ridge_errors(X, y, folds, lambdas):
    """The cross-validated error of ridge, from each fold's singular values."""
    squares = 0
    for test in (folds == fold for fold in set(folds)):
        Z, centred = (X - X[~test].mean(0)) / X[~test].std(0), y - y[~test].mean()
        U, d, Vt = np.linalg.svd(Z[~test], full_matrices=False)
        path = Vt.T @ ((d * (U.T @ centred[~test]))[:, None] / (d[:, None] ** 2 + (~test).sum() * lambdas))
        squares += ((centred[test, None] - Z[test] @ path) ** 2).sum(0)
    return squares / len(y)


@pytest.mark.parametrize("ratio", [0, 1e-4, 0.05, 0.5, 1])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e5, 1e12])
@pytest.mark.parametrize("rule", [{}, {"select": "aic"}, {"n_lambdas": 40}], ids=str)
def test_the_grid_reaches_the_best_model_in_any_unit(unit, ratio, rule):
    X, y = regression(300, 8)
    result = fit(X, y * unit, Options(l1_ratio=ratio, **rule))
    least_squares = np.linalg.lstsq(np.column_stack([X, np.ones(300)]), y)[1][0] / 300
    assert result.converged
    assert result.path.r2[result.index] > 1 - least_squares / y.var() - 0.005


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_ridge_scales_with_the_target(algorithm, unit):
    X, y = regression(40, 30)
    plain, scaled = (fit(X, y * times, Options(l1_ratio=0), algorithm=algorithm) for times in (1, unit))
    np.testing.assert_allclose(scaled.path.lambdas, plain.path.lambdas)
    np.testing.assert_allclose(scaled.cv.mse / unit**2, plain.cv.mse, rtol=1e-3)
    np.testing.assert_allclose(scaled.coefficients / unit, plain.coefficients, atol=1e-4)


@pytest.mark.parametrize(("seed", "algorithm"), [(0, "sweeps"), (1, "sweeps"), (2, "wide"), (3, "tall")])
def test_wide_ridge_has_the_true_curve_and_passes_a_false_minimum(seed, algorithm):
    (X, y), folds = spectra(60, 400, seed), np.arange(60) % 4
    result = fit(X, y, Options(l1_ratio=0, fold_ids=folds), algorithm=algorithm)
    np.testing.assert_allclose(result.cv.mse, ridge_errors(X, y, folds, result.path.lambdas), rtol=5e-4)
    assert result.cv.r2 > 0.98


@pytest.mark.parametrize("ratio", [0, 0.3, 1])
@pytest.mark.parametrize("p", [50, 300])
def test_the_grid_looks_past_a_rise_in_the_error(ratio, p):
    rng = np.random.default_rng(0)
    factors, loadings = rng.standard_normal((80, 16)), rng.standard_normal((16, p))
    loadings[-1] *= 2e-3  # the signal's second half lies below fourteen directions of noise
    y = factors[:, 0] + factors[:, -1] + 0.1 * rng.standard_normal(80)
    assert fit(factors @ loadings, y, Options(l1_ratio=ratio, cv_folds=5)).cv.r2 > 0.95


def rare_indicators(unit):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.standard_normal(600), rng.random((600, 30)) < 0.05])
    return X * np.append(unit, np.ones(30)), X[:, :16] @ np.linspace(1, 2, 16) + 0.3 * rng.standard_normal(600)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("unit", [1e-10, 1e11])
def test_the_unit_of_an_unpenalised_column_changes_nothing_else(algorithm, unit):
    options = Options(standardize=False, penalty_factors=np.append(0, np.ones(30)), cv_folds=3, tol=1e-7)
    plain, scaled = (fit(*rare_indicators(times), options, algorithm=algorithm) for times in (1, unit))
    assert scaled.converged
    np.testing.assert_allclose(scaled.coefficients[1:], plain.coefficients[1:], atol=1e-6)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("choice", [{"cv_folds": 3}, {"lambda_": 1e-3}, {"l1_budget": 20}, {"select": "bic"}], ids=str)
def test_a_penalised_column_in_large_units_hides_no_other(algorithm, choice):
    (X, y), options = rare_indicators(1e11), Options(standardize=False, **choice)
    result = fit(X, y, options, algorithm=algorithm)
    assert result.converged
    assert worst_violation(X, y, options, result) < 2e-5
    assert result.coefficients[:16].all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_a_common_penalty_factor_only_rescales_lambda(algorithm, factor):
    X, y = regression(50, 10)
    plain, scaled = (
        fit(X, y, Options(penalty_factors=np.full(10, times)), algorithm=algorithm) for times in (1, factor)
    )
    np.testing.assert_allclose(scaled.coefficients, plain.coefficients, atol=1e-4)
