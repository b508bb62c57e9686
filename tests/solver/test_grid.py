import numpy as np
import pytest
from scipy import sparse

from solver import Options, fit
from tests.solver.oracle import ALGORITHMS, codes, predictions, regression, worst_violation


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("seed", range(8))
def test_lambda_max_is_where_the_first_penalised_feature_enters(seed, algorithm):
    rng = np.random.default_rng(seed)
    X, y = regression(40, 12, seed)
    factors = rng.choice([0, 1, 3], 12) if seed % 2 else np.ones(12)
    shared = {
        "penalty_factors": factors,
        "weights": rng.random(40),
        "positive": seed % 3 == 0,
        "l1_ratio": 1 - seed / 9,
    }
    path = fit(X, y, Options(**shared), algorithm=algorithm).path
    assert not path.coefficients.toarray()[0, factors > 0].any()
    assert (
        fit(X, y, Options(lambda_=path.lambdas[0] * 0.9999, **shared), algorithm=algorithm)
        .coefficients[factors > 0]
        .any()
    )


@pytest.mark.parametrize(("p", "ratio"), [(29, 1e-4), (30, 1e-2)])
def test_the_default_grid(p, ratio):
    lambdas = fit(*regression(30, p, noise=5)).path.lambdas
    np.testing.assert_allclose(lambdas, np.geomspace(lambdas[0], lambdas[0] * ratio, 100))


def test_a_fixed_lambda_ends_the_grid():
    X, y = regression(30, 5)
    grid, result = fit(X, y).path.lambdas, fit(X, y, Options(lambda_=0.4))
    np.testing.assert_allclose(result.path.lambdas, [*grid[grid > 0.4], 0.4])
    assert (result.lambda_, result.cv) == (0.4, None)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_default_grid_extends_just_past_the_minimum(algorithm):
    X, y = regression(60, 70, true=3, noise=0.06)
    result = fit(X, y, algorithm=algorithm)
    lambdas = result.path.lambdas
    assert len(lambdas) > 100
    assert result.index == len(lambdas) - 2
    np.testing.assert_allclose(lambdas[1:] / lambdas[:-1], 0.01 ** (1 / 99))
    assert worst_violation(X, y, Options(), result) < 1e-5
    assert codes(result) == []


def test_the_extension_stops_once_nearly_everything_is_explained():
    r2 = fit(*regression(60, 70, true=3, noise=0)).path.r2
    assert len(r2) > 100
    assert r2[-2] <= 0.9999 < r2[-1]


@pytest.mark.parametrize(
    "shaped", [{"n_lambdas": 100}, {"lambda_min_ratio": 0.01}, {"lambdas": np.geomspace(3, 0.1, 100)}]
)
def test_a_shaped_grid_is_left_alone(shaped):
    result = fit(*regression(60, 70, true=3, noise=0.06), Options(**shaped))
    assert len(result.path.lambdas) == 100
    assert codes(result) == ["minimum_at_grid_end"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_lambda_zero_is_least_squares(algorithm):
    X, y = regression(40, 6)
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(40)]), y)[0]
    result = fit(X, y, Options(lambda_=0), algorithm=algorithm)
    np.testing.assert_allclose([*result.coefficients, result.intercept], expected, atol=1e-8)
    assert codes(result) == []

    dependent = np.column_stack([X, X[:, 0] - X[:, 1]])
    other = fit(dependent, y, Options(lambda_=0), algorithm=algorithm)
    np.testing.assert_allclose(predictions(other, dependent)[:, -1], predictions(result, X)[:, -1], atol=1e-8)
    assert codes(other) == ["not_unique"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("X", "y", "warnings"),
    [
        ([[1], [2], [4]], [0.3, 0.1 + 0.2, 0.3], ["constant_target"]),
        ([[1], [2], [3], [4]], [1, -1, -1, 1], ["no_signal"]),
        ([[0.3], [0.1 + 0.2], [0.3]], [1, 2, 6], ["constant_column", "no_signal"]),
    ],
)
def test_nothing_to_fit_gives_the_mean(X, y, warnings, algorithm):
    result = fit(X, y, algorithm=algorithm)
    assert result.path.lambdas.tolist() == [0]
    assert (result.path.coefficients.nnz, result.converged, result.kkt_violation) == (0, True, 0)
    assert result.intercept == pytest.approx(np.mean(y))
    assert np.isnan(result.path.r2[0]) == ("constant_target" in warnings)
    assert codes(result) == warnings


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_one_and_two_rows(algorithm):
    assert fit([[5]], [7], Options(lambda_=1), algorithm=algorithm).intercept == 7
    assert fit([[0], [2]], [1, 5], Options(lambda_=0), algorithm=algorithm).coefficients == pytest.approx([2])
    assert fit([[0], [2]], [1, 5], algorithm=algorithm).cv.n_folds == 2


@pytest.mark.parametrize("entries", [0, 1])
def test_a_sparse_matrix_of_empty_columns(entries):
    X = sparse.csr_array((np.ones(entries), ([0] * entries, [777] * entries)), (20, 100_000))
    result = fit(X, np.eye(20)[0], Options(lambda_=0))
    assert result.coefficients.nonzero()[0].tolist() == [777] * entries
    assert X @ result.coefficients + result.intercept == pytest.approx(np.eye(20)[0] if entries else 0.05)
