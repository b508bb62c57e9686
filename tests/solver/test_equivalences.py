"""Requests that differ only in form must give the same model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from solver import Control, Options, fit
from tests.solver.oracle import ALGORITHMS, regression


def assert_same(left, right, columns=slice(None), rtol=1e-7):
    assert left.index == right.index
    np.testing.assert_allclose(left.path.lambdas, right.path.lambdas, rtol=1e-10)
    np.testing.assert_allclose(left.cv.mse, right.cv.mse, rtol=rtol)
    np.testing.assert_allclose(left.coefficients[columns], right.coefficients, rtol=rtol, atol=rtol / 100)
    np.testing.assert_allclose(left.residual_quantiles, right.residual_quantiles, atol=10 * rtol)


@pytest.mark.parametrize("shape", [(90, 12), (40, 120)])
@pytest.mark.parametrize("extra", [{}, {"relax": True}, {"times": True}, {"cv_folds": 40}], ids=str)
def test_algorithms_and_layouts_agree(shape, extra):
    X, y = regression(*shape, correlation=0.9)
    X[np.abs(X) < 2] = 0
    X[:, -1] = X[:, 0] + np.arange(len(y)) % 2 / 2
    extra = {"times": np.arange(len(y)), "cv_folds": 2} if "times" in extra else extra
    options = Options(tol=1e-11, n_lambdas=15, lambda_min_ratio=0.05, **extra)
    expected = fit(X, y, options, algorithm="tall")
    for layout in (np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], sparse.coo_array(X), sparse.csc_matrix(X)):
        for algorithm in ALGORITHMS:
            result = fit(layout, y, options, algorithm=algorithm)
            assert_same(result, expected)
            assert result.selection.keys() == expected.selection.keys()
            for feature, found in result.selection.items():
                assert found.stand_ins == expected.selection[feature].stand_ins


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("algorithm", "shape"), [("tall", (9000, 30)), ("wide", (60, 4500)), ("sweeps", (80, 200))])
def test_the_thread_count_changes_no_digit(algorithm, shape, order):
    X, y = regression(*shape)
    X = np.asarray(X, order=order)
    with ThreadPoolExecutor(2) as pool:
        one, many = pool.map(lambda threads: fit(X, y, Options(cv_folds=3), Control(threads), algorithm), (1, 5))
    np.testing.assert_array_equal(one.path.coefficients.toarray(), many.path.coefficients.toarray())
    np.testing.assert_array_equal(one.cv.mse, many.cv.mse)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_column_order(algorithm):
    X, y = regression(50, 80)
    order, options = np.random.default_rng(0).permutation(80), Options(tol=1e-11, cv_folds=4)
    assert_same(fit(X, y, options, algorithm=algorithm), fit(X[:, order], y, options, algorithm=algorithm), order)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_integer_weights_are_repeated_rows(algorithm):
    X, y = regression(50, 8)
    weights, folds = np.arange(50) % 4, np.arange(50) % 5
    repeated = np.repeat(np.arange(50), weights)
    weighted = fit(X, y, Options(weights=weights, fold_ids=folds, tol=1e-11), algorithm=algorithm)
    assert_same(
        weighted, fit(X[repeated], y[repeated], Options(fold_ids=folds[repeated], tol=1e-11), algorithm=algorithm)
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("junk", [1e100, np.nan])
def test_a_row_of_weight_zero_is_absent(algorithm, layout, junk):
    X, y = regression(50, 8)
    weights = np.arange(50) % 7 > 0
    X[~weights], y[~weights] = junk, -1e100
    result = fit(layout(X), y, Options(weights=weights, tol=1e-11), algorithm=algorithm)
    assert result.n_samples == weights.sum()
    assert_same(result, fit(X[weights], y[weights], Options(tol=1e-11)))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_timestamps_and_tiny_units(algorithm, layout):
    X, y = regression(64, 5)
    X, y = np.round(X * 8) / 8, np.round(y * 8) / 8  # so that adding the offsets rounds nothing
    units, options = np.array([1, 2.0**-80, 2.0**80, 1, 1]), Options(tol=1e-11)
    result = fit(layout(X * units + [1.7e12, 0, 0, -1e13, 0]), y + 1e12, options, algorithm=algorithm)
    expected = fit(X, y, options)
    np.testing.assert_allclose(result.cv.mse, expected.cv.mse, rtol=1e-8)
    np.testing.assert_allclose(result.coefficients * units, expected.coefficients, rtol=1e-8)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("folds", [3, 60])
def test_a_huge_outlier_does_not_reach_the_fold_that_holds_it_out(algorithm, folds):
    X, y = regression(60, 300 if folds == 60 and algorithm == "tall" else 4)
    X[0, 0] = 1e13
    blocks, lambdas = np.arange(60) % folds, [1.0, 0.5]
    result = fit(X, y, Options(fold_ids=blocks, lambdas=lambdas, tol=1e-11), algorithm=algorithm)
    alone = fit(X[blocks > 0], y[blocks > 0], Options(lambda_=0.5))
    error = np.mean((X[blocks == 0] @ alone.coefficients + alone.intercept - y[blocks == 0]) ** 2)
    assert result.cv.mse[1] == pytest.approx(error / folds, rel=1e-8)  # that fold's error dwarfs the others


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_callers_arrays_are_not_changed(algorithm):
    X, y = regression(30, 6)
    unsorted = sparse.csr_array((X[:, ::-1].ravel(), np.tile(np.arange(6)[::-1], 30), np.arange(31) * 6))
    arrays = {"weights": np.arange(30.0), "offset": np.ones(30), "lambdas": np.array([0.1, 1.0])}
    given = [X, y, unsorted.data, unsorted.indices, *arrays.values()]
    before = [array.copy() for array in given]
    assert_same(
        fit(X, y, Options(**arrays), algorithm=algorithm),
        fit(unsorted, y, Options(**arrays), algorithm=algorithm),
        rtol=1e-2,
    )
    for array, copy in zip(given, before, strict=True):
        np.testing.assert_array_equal(array, copy)
    assert X.flags.writeable
