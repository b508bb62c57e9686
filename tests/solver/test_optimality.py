"""Random awkward problems under random options: every point must meet the optimality conditions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from solver import Options, fit
from tests.solver.oracle import ALGORITHMS, predictions, regression, worst_violation


def awkward(seed):
    rng = np.random.default_rng(seed)
    n, p = int(rng.choice([4, 9, 25, 80])), int(rng.choice([1, 3, 12, 45]))
    X, y = regression(n, p, seed, rng.choice([0, 0.7, 0.98]), noise=rng.choice([0, 0.1, 2]))
    quirks = [
        X[:, :1],  # a duplicate
        -3 * X[:, :1] + X[:, -1:],  # a combination
        np.full((n, 1), 0.1),
        np.eye(3)[rng.integers(3, size=n)],  # a full set of indicators
        np.eye(n)[:, :1],  # constant in one fold
        X[:, -1:] * (rng.random((n, 1)) < 0.3),
    ]
    X = np.hstack([X, *(quirk for quirk in quirks if rng.random() < 0.4)])
    p, chosen = X.shape[1], {"n_lambdas": int(rng.choice([3, 30])), "lambda_min_ratio": rng.choice([0.05, 0.002])}
    choices = {
        "standardize": False,
        "fit_intercept": False,
        "l1_ratio": rng.choice([0, 0.05, 0.6]),
        "weights": np.append([1, 2, 3], rng.choice([0, 0.5, 1, 7], n - 3)),
        "offset": rng.standard_normal(n),
        "penalty_factors": rng.choice([0, 0.3, 1, 4], p, p=[0.05, 0.25, 0.5, 0.2]),
        "upper_bounds": rng.choice([0, 0.2, np.inf], p),
        str(rng.choice(["positive", "lower_bounds"])): None,
    }
    chosen |= {name: value for name, value in choices.items() if rng.random() < 0.3}
    if "positive" in chosen:
        chosen["positive"] = True
    if "lower_bounds" in chosen:
        chosen["lower_bounds"] = rng.choice([0, -0.1, -np.inf], p)
    if chosen.get("standardize", True) and rng.random() < 0.4:
        X = X * 10.0 ** rng.integers(-12, 12, p)
        if chosen.get("fit_intercept", True):
            X[:, 0] += 1e9 * X[:, 0].std()
    layout = (np.ascontiguousarray, np.asfortranarray, sparse.csc_array)[rng.integers(3)]
    return layout(X), y, Options(fold_ids=np.arange(n) % 3, tol=1e-7, **chosen)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("seed", range(120))
def test_every_point_is_optimal(seed, algorithm):
    X, y, options = awkward(seed)
    result = fit(X, y, options, algorithm=algorithm)
    assert result.converged
    assert result.kkt_violation <= options.tol
    assert worst_violation(X, y, options, result) <= 2 * options.tol


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("seed", range(25))
def test_cross_validation_equals_fitting_each_fold_alone(seed, algorithm):
    rng = np.random.default_rng(seed)
    X, y = regression(60, 9, seed)
    weights, folds = rng.choice([0.5, 1, 3], 60), rng.integers(4, size=60)
    options = Options(
        n_lambdas=12,
        weights=weights,
        fold_ids=folds,
        standardize=seed % 3 > 0,
        fit_intercept=seed % 4 > 0,
        l1_ratio=[1, 0.4][seed % 2],
        upper_bounds=rng.choice([0.3, np.inf], 9),
        penalty_factors=rng.choice([0, 1, 2], 9),
        tol=1e-11,
    )
    result = fit(X, y, options, algorithm=algorithm)
    errors, shares = [], np.bincount(folds, weights) / weights.sum()
    for held_out in (folds == k for k in range(4)):
        alone = replace(
            options, n_lambdas=None, lambdas=result.path.lambdas, weights=weights[~held_out], fold_ids=None, cv_folds=2
        )
        fitted = predictions(fit(X[~held_out], y[~held_out], alone, algorithm="tall"), X[held_out])
        errors.append(np.average((fitted - y[held_out, None]) ** 2, axis=0, weights=weights[held_out]))
    mse = shares @ errors
    np.testing.assert_allclose(result.cv.mse, mse, rtol=1e-7)
    np.testing.assert_allclose(result.cv.mse_se, np.sqrt(shares @ (errors - mse) ** 2 / 3), rtol=1e-6)
    squares = np.average((predictions(result, X) - y[:, None]) ** 2, axis=0, weights=weights)
    np.testing.assert_allclose(result.path.r2, 1 - squares / np.cov(y, aweights=weights, ddof=0), atol=1e-9)


@pytest.mark.parametrize("extra", [{}, {"n_lambdas": 3}, {"lambda_": 0}, {"l1_ratio": 0.02}, {"l1_ratio": 0}], ids=str)
def test_far_more_features_than_rows(extra):
    X, y = regression(30, 2500)
    options = Options(**({"cv_folds": 3} if "lambda_" not in extra else {}), **extra)
    result = fit(X, y, options)
    assert result.converged
    assert worst_violation(X, y, options, result) <= result.kkt_violation + 1e-8


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_unreachable_tolerance_is_reported(algorithm):
    X, y = regression(40, 8)
    result = fit(X, y, Options(tol=1e-22, n_lambdas=4, cv_folds=2), algorithm=algorithm)
    assert not result.converged
    assert 1e-22 < result.kkt_violation < 1e-8
    assert {"not_converged", "fold_not_converged"} <= {notice.code for notice in result.warnings}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("lam", [0, 1e-13, 1e-9])
@pytest.mark.parametrize("jitter", [1e-5, 1e-6, 1e-7, 1e-9])
def test_columns_dependent_to_the_limit_of_precision_still_give_a_sound_model(algorithm, lam, jitter):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20, 3)) @ rng.standard_normal((3, 150)) + jitter * rng.standard_normal((20, 150))
    y = X[:, 0] + rng.standard_normal(20)
    result = fit(X, y, Options(lambda_=lam, n_lambdas=10), algorithm=algorithm)
    errors = ((predictions(result, X) - y[:, None]) ** 2).mean(axis=0)
    assert errors[-1] <= errors[-2] * (1 + 1e-6)
    assert result.converged == (result.kkt_violation <= 1e-5)
