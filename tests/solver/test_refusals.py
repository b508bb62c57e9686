import numpy as np
import pytest
from scipy import sparse

from solver import InputError, Options, fit
from tests.solver.oracle import ALGORITHMS, regression


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lambda_": -1}, "lambda must"),
        ({"lambdas": [1, np.nan]}, "lambdas must"),
        ({"l1_ratios": [0.5, 2]}, "l1_ratios must"),
        ({"lambda_": 1, "select": "1se"}, "lambda cannot be combined with select"),
        ({"lambda_": 0, "l1_budget": 0}, "lambda cannot be combined with l1_budget"),
        ({"relax": True, "exact_path": True}, "exact_path cannot be combined with relax"),
        ({"relax": True, "select": "bic"}, "select=bic.*relax"),
        ({"exact_path": True, "l1_ratio": 0.5}, "exact_path.*l1_ratio"),
        ({"positive": True, "lower_bounds": [0, -1]}, "positive.*lower_bounds.*x1"),
        ({"upper_bounds": [1, -1], "feature_names": ["a", "b"]}, "upper_bounds.*'b'"),
        ({"penalty_factors": [1]}, "penalty_factors.*2 features"),
        ({"weights": np.zeros(6)}, "weights are all 0"),
        ({"weights": [1, 1, -1, 1, 1, 1]}, "weights.*row 2"),
        ({"offset": [1, 1, 1, np.inf, 1, 1]}, "offset is not finite in row 3"),
        ({"cv_folds": 2.5}, "cv_folds must be a whole number, not 2.5"),
        ({"seed": None}, "seed must be a whole number"),
        ({"lambda_": "1"}, "lambda must be a number"),
        ({"standardize": "false"}, "standardize must be True or False"),
        ({"l1_ratios": 0.5}, "l1_ratios must be a list"),
        ({"penalty_factors": {"x0": 1}}, "penalty_factors must be a list"),
        ({"penalty_factors": [1e-320, 1]}, "λmax.*penalty_factors"),
        ({"lambda_min_ratio": 1 - 1e-16}, "lambda_min_ratio.*100 distinct"),
        ({"fold_ids": [1, None, 1, 2, 2, 2]}, "only numbers or only text"),
        ({"fold_ids": [-1] * 6}, "at least 2 folds"),
        ({"cv_folds": 7}, "7 rows, not 6"),
        ({"fold_ids": np.zeros(6)}, "at least 2 folds"),
        ({"groups": np.zeros(6)}, "2 groups, not 1"),
        ({"times": [1, 1, 1, 2, 2, 2]}, "3 distinct times, not 2"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        fit(*regression(6, 2), Options(**options))


def test_an_unknown_algorithm():
    with pytest.raises(InputError, match="algorithm must be tall, wide, sweeps"):
        fit(*regression(6, 2), algorithm="tal")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "row 4, column 'x1'"), (-np.inf, "row 4"), (1e200, "units")])
def test_bad_cells(algorithm, layout, value, message):
    X, y = regression(20, 3)
    X[4, 1] = value
    with pytest.raises(InputError, match=message):
        fit(layout(X), y, algorithm=algorithm)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2], [3]], [1, 2], "not a matrix"),
        (np.empty((0, 2)), [], "at least one row"),
        ([[1], [2]], [1], "y must have one value"),
        ([[1e-200], [3e-200]], [1, 2], "x0.*units"),
        ([[-1e-200], [1e-200]], [1e200, 2], "of y.*units"),
    ],
)
def test_bad_data(X, y, message):
    with pytest.raises(InputError, match=message):
        fit(X, y)


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(("part", "value"), [("indices", 9), ("indices", -1), ("indptr", 7)])
def test_sparse_indices_are_checked(layout, part, value):
    X = layout(np.eye(3))
    getattr(X, part)[1] = value
    with pytest.raises(InputError, match="not a matrix"):
        fit(X, [1, 2, 3])
