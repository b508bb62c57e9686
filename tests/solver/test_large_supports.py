"""The shapes that have ways of their own: wide data under a ridge term, numbers beside many levels, and small folds."""

import weakref
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from solver import Control, Options, fit
from solver.fitting import fit_with
from solver.opening import open_solver, sample_of
from solver.penalty import Penalty
from tests.solver.oracle import predictions, regression, spectra, worst_violation


def assert_same_fit(result, reference, X):
    np.testing.assert_allclose(predictions(result, X), predictions(reference, X), atol=1e-5)
    np.testing.assert_allclose(result.path.r2, reference.path.r2, atol=1e-6)
    np.testing.assert_allclose(result.cv.mse, reference.cv.mse, rtol=1e-5)
    np.testing.assert_allclose(result.residual_quantiles, reference.residual_quantiles, atol=1e-4)


def wide_problem(seed):
    rng = np.random.default_rng(seed)
    n, p = 24, 520
    X, y = regression(n, p, seed, rng.choice([0, 0.9]))
    X[:, 5], X[:, 6], X[:, 7] = X[:, 4], 2.5, np.eye(n)[0]  # a duplicate, a constant, and a constant in one fold
    factors, upper = rng.choice([0.3, 1, 4], p), rng.choice([0, 0.01, np.inf], p, p=[0.05, 0.25, 0.7])
    factors[3:8], upper[3:8] = 0, np.inf
    choices = {
        "standardize": False,
        "fit_intercept": False,
        "weights": np.append(np.ones(8), rng.choice([0, 0.5, 1, 7], n - 8)),
        "penalty_factors": factors,
        "upper_bounds": upper,
    }
    chosen = {name: value for name, value in choices.items() if rng.random() < 0.4}
    folds = {"fold_ids": np.arange(n) % 3 - 1} if seed % 5 == 0 else {"cv_folds": 3}
    lambdas = np.geomspace(100, 0.5, rng.choice([2, 12]))
    return (
        np.asarray(X, order="CF"[seed % 2]),
        y,
        Options(lambdas=lambdas, l1_ratio=[0, 1e-4, 1e-3][seed % 3], tol=1e-8, **folds, **chosen),
    )


def faint_signal(ratio):
    """Nearly dependent columns at a small λ, which magnifies any rounding in the residual."""
    return *spectra(40, 500), Options(lambdas=np.geomspace(0.1, 1e-4, 16), l1_ratio=ratio, cv_folds=3, tol=1e-6)


@pytest.mark.parametrize(
    "make",
    [*(partial(wide_problem, seed) for seed in range(30)), partial(faint_signal, 0), partial(faint_signal, 1e-3)],
)
def test_the_dual_gives_the_fit_that_the_gram_matrix_does(make):
    X, y, options = make()
    control = Control()
    with control.running():
        solver, _ = open_solver(sample_of(X, y, options, control), options, control, "wide")
        result = fit_with(solver, Penalty.of(options, X.shape[1]))
    assert {"_dual", "_sweeps"} & set(vars(solver)) == {"_dual"}
    alive = weakref.ref(solver)
    del solver
    assert alive() is None  # without waiting for the garbage collector
    assert result.converged
    assert worst_violation(X, y, options, result) <= 2 * options.tol
    assert_same_fit(result, fit(X, y, options, algorithm="tall"), X)


def test_an_unpenalised_column_in_huge_units_does_not_hide_the_intercept():
    X, y = regression(20, 200)
    X[:, 0] *= 1e13
    options = Options(l1_ratio=0, standardize=False, penalty_factors=np.arange(200) > 0, lambdas=[10, 1], cv_folds=3)
    assert worst_violation(X, y, options, fit(X, y, options)) <= 2 * options.tol


def test_relaxing_reads_the_coefficients_of_the_duals_folds():
    X, y = regression(16, 450)
    options = Options(l1_ratio=0, positive=True, relax=True, n_lambdas=4, cv_folds=2, tol=1e-9)
    result, reference = (fit(X, y, options, algorithm=algorithm) for algorithm in ("wide", "tall"))
    assert result.relax_gamma == reference.relax_gamma
    np.testing.assert_allclose(result.path.r2, reference.path.r2, atol=1e-6)


@pytest.mark.parametrize(("n", "p"), [(25, 3000), (200, 40)])
def test_a_ridge_path_is_scikit_learns(n, p):
    X, y = regression(n, p)
    path = fit(X, y, Options(l1_ratio=0, standardize=False, n_lambdas=20)).path
    theirs = [Ridge(alpha=n * lam, solver="svd").fit(X, y).coef_ for lam in path.lambdas]
    np.testing.assert_allclose(path.coefficients.toarray(), theirs, rtol=1e-6, atol=1e-11)


@pytest.mark.parametrize(("n", "p"), [(20, 200), (60, 12)])
@pytest.mark.parametrize("extra", [{"n_lambdas": 20}, {"lambdas": [1, 0.1, 0]}], ids=str)
def test_ridge_is_optimal_where_its_closed_form_would_lose_the_small_columns(n, p, extra):
    X, y = regression(n, p)
    X[:, 0] *= 1e6
    options = Options(l1_ratio=0, standardize=False, cv_folds=3, **extra)
    result = fit(X, y, options)
    assert result.converged
    assert worst_violation(X, y, options, result) <= 2 * options.tol


@pytest.mark.parametrize("algorithm", ["wide", "tall", "sweeps"])
@pytest.mark.parametrize("ratio", [0, 0.05])
def test_aic_charges_the_trace_of_the_hat_matrix(algorithm, ratio):
    X, y = regression(40, 150, true=12)
    factors = np.append([0, 0], np.resize([1, 2.0], 148))
    options = Options(
        l1_ratio=ratio, select="aic", penalty_factors=factors, n_lambdas=25, lambda_min_ratio=1e-4, tol=1e-9
    )
    result = fit(X, y, options, algorithm=algorithm)
    Z, criterion = (X - X.mean(axis=0)) / X.std(axis=0), []
    for lam, beta, fitted in zip(
        result.path.lambdas, result.path.coefficients.toarray(), predictions(result, X).T, strict=True
    ):
        gram = Z[:, beta != 0].T @ Z[:, beta != 0] / 40
        freedom = np.linalg.solve(gram + np.diag(lam * (1 - ratio) * factors[beta != 0]), gram).trace()
        price = 2 * (freedom + 2) * 40 / (37 - freedom) if freedom <= 20 else np.inf
        criterion.append(40 * np.log(np.mean((y - fitted) ** 2)) + price)
    assert 0 < result.index == np.argmin(criterion) < 24


def test_aic_takes_a_ridge_too_wide_for_a_gram_matrix():
    X, y = regression(20, 5000)
    assert np.count_nonzero(fit(X, y, Options(l1_ratio=0, select="aic", n_lambdas=5)).coefficients) == 5000


@pytest.mark.parametrize("seed", range(8))
def test_correlated_numbers_beside_levels(seed):
    rng = np.random.default_rng(seed)
    numbers, y = regression(400, 6, seed, correlation=0.999)
    numbers[:, 5] *= rng.random(400) < 0.5
    levels = sparse.eye_array(60, format="csr")[rng.integers(60, size=400)]
    X = sparse.hstack([levels, sparse.csr_array(numbers[:, [0, 1, 2, 3, 4, 5, 0]])], format="csr")
    y += levels @ rng.standard_normal(60)
    extra = [{}, {"l1_ratio": 0.3}, {"positive": True}, {"standardize": False, "fit_intercept": False}][seed % 4]
    options = Options(n_lambdas=15, cv_folds=3, weights=rng.choice([0, 1, 2], 400), tol=1e-9, **extra)
    result = fit(X, y, options, algorithm="sweeps")
    assert result.converged
    assert worst_violation(X, y, options, result) <= 2 * options.tol
    np.testing.assert_allclose(result.path.r2, fit(X, y, options, algorithm="tall").path.r2, atol=1e-7)


@pytest.mark.parametrize("extra", [{}, {"fit_intercept": False}, {"relax": True}, {"l1_ratio": 0.5}], ids=str)
def test_folds_far_smaller_than_their_moments(extra):
    X, y = regression(60, 160)
    X[0, 0], X[:, 1] = 1e9, X[:, 1] + 1e6 * (not extra)
    options = Options(n_lambdas=8, lambda_min_ratio=0.1, weights=np.resize([1, 2, 0.5], 60), tol=1e-9, **extra)
    result, reference = (fit(X, y, options, algorithm=algorithm) for algorithm in ("tall", "wide"))
    np.testing.assert_allclose(result.cv.mse, reference.cv.mse, rtol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_exact_path_finds_the_features_that_come_and_go_between_grid_points(seed):
    X, y = regression(25, 600, seed, correlation=0.9)
    options = Options(lambda_=0.02, n_lambdas=3)
    result, reference = (fit(X, y, replace(options, exact_path=True), algorithm=way) for way in ("wide", "tall"))
    assert result.path.exact
    np.testing.assert_allclose(result.path.lambdas, reference.path.lambdas, rtol=1e-7)
    on_grid = fit(X, y, options).path.coefficients.indices
    assert set(result.path.coefficients.indices) > set(on_grid)


@pytest.mark.parametrize(
    "extra", [{}, {"n_lambdas": 400}, {"positive": True, "fit_intercept": False}, {"standardize": False}], ids=str
)
def test_no_feature_is_missed_where_most_are_cleared_by_a_bound(extra):
    dense, y = regression(50, 21_000, true=8)
    thin = sparse.random_array((400, 3000), density=0.02, format="csr", rng=0)
    noise = np.random.default_rng(0).standard_normal(400)
    for X, target in ((dense, y), (thin, thin[:, :30].sum(axis=1) + 0.2 * noise)):
        options = Options(cv_folds=2, **({"n_lambdas": 60} | extra))
        result = fit(X, target, options)
        every = replace(
            result.path,
            **{name: getattr(result.path, name)[3::7] for name in ("lambdas", "coefficients", "intercepts")},
        )
        assert worst_violation(X, target, options, replace(result, path=every)) <= result.kkt_violation + 1e-9 < 2e-5


def test_a_long_path_over_many_columns_is_the_same_from_moments_as_from_rows():
    X, y = regression(90, 420, true=10)
    options = Options(n_lambdas=400, lambda_min_ratio=0.05, cv_folds=3)
    result, reference = (fit(X, y, options, algorithm=algorithm) for algorithm in ("tall", "wide"))
    assert result.kkt_violation < 1e-9
    assert_same_fit(result, reference, X)
    assert result.selection.keys() == reference.selection.keys()
