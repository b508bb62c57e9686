"""Statistics of chunks against one fit of all the rows."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

import solver
from solver.chunks import Chunk, Statistics
from solver.folds import Splits


def merged(X, y, blocks, cuts, weights=None, offset=None):
    statistics = Statistics()
    for start, end in pairwise([0, *cuts, len(y)]):
        part = (None if values is None else values[start:end] for values in (X, y, blocks, weights, offset))
        statistics.absorb(Statistics.of(Chunk(start, *part), len(y), 0, solver.Control(1)))
    return statistics


@pytest.mark.parametrize("seed", range(8))
def test_any_cuts_give_the_fit_of_the_whole(seed):
    random, n, forward = np.random.default_rng(seed), 300, seed % 4 == 3
    X = random.standard_normal((n, 6)) * (random.random((n, 6)) < 0.5) + [1e6, 0, 0, 0, 0, 0]
    weights, offset = random.random(n) + 0.1, random.standard_normal(n) if seed < 6 else None
    y, blocks = X[:, 1] - X[:, 2] + random.standard_normal(n), np.arange(n) // 75
    X = sparse.csr_array(X) if seed % 2 else X
    folds = {"times": blocks, "cv_folds": 3} if forward else {"fold_ids": blocks}
    expected = solver.fit(X, y, solver.Options(weights=weights, offset=offset, **folds))

    cuts = np.unique([1, *random.integers(1, n, seed * 3)])
    fit = merged(X, y, 2 * blocks, cuts, weights, offset).fit(solver.Options(), solver.Control(), Splits(7, forward))
    assert fit.n_samples == n
    np.testing.assert_allclose(fit.path.coefficients.toarray(), expected.path.coefficients.toarray(), atol=1e-9)
    np.testing.assert_allclose(fit.path.r2, expected.path.r2, atol=1e-9)
    np.testing.assert_allclose(fit.cv.mse, expected.cv.mse, rtol=1e-9)
    np.testing.assert_allclose(fit.residual_quantiles, expected.residual_quantiles, atol=1e-8)


def test_few_rows_are_kept_and_the_cuts_do_not_choose_them():
    random, n = np.random.default_rng(0), 100_000
    X, blocks = random.standard_normal((n, 2)), np.arange(n) % 5
    y = X[:, 0] + random.standard_normal(n)
    one, many = merged(X, y, blocks, []), merged(X, y, blocks, range(7001, n, 7001))
    assert 10_000 <= sum(len(rows.y) for rows in many.drawn) < 14_000
    first, second = (
        statistics.fit(solver.Options(), solver.Control(), Splits(5)).residual_quantiles for statistics in (one, many)
    )
    np.testing.assert_allclose(first, second, atol=1e-9)
    np.testing.assert_allclose(first[[5, 100, 195]], [-1.96, 0, 1.96], atol=0.1)


def test_squares_that_overflow_are_refused():
    X, y = np.arange(20.0)[:, None] * 1e200, np.arange(20.0)
    with pytest.raises(solver.InputError, match="too large"):
        merged(X, y, np.arange(20) % 2, [10]).fit(solver.Options(), solver.Control(), Splits(2))
