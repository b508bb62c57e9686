"""Choosing a point on the path, and what is said about the choice."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from solver import InputError, Options, fit
from tests.solver.oracle import ALGORITHMS, codes, predictions, regression, worst_violation


def support(result):
    return result.coefficients.nonzero()[0].tolist()


@pytest.mark.parametrize("options", [Options(select="1se"), Options(select="1se", relax=True)])
def test_recovers_four_true_features_of_twelve(options):
    supports = [support(fit(*regression(300, 12, seed, correlation=0), options)) for seed in range(20)]
    assert all(found[:4] == [0, 1, 2, 3] for found in supports)
    assert supports.count([0, 1, 2, 3]) > 10


def test_one_standard_error():
    result = fit(*regression(80, 10), Options(select="1se"))
    cv, best = result.cv, result.cv.mse.argmin()
    assert cv.lambda_min == result.path.lambdas[best]
    assert result.lambda_ == cv.lambda_1se == result.path.lambdas[cv.mse <= cv.mse[best] + cv.mse_se[best]].max()


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("ratio", [1, 0.9])
def test_information_criteria_do_not_interpolate_wide_data(criterion, ratio):
    chosen = support(fit(*regression(80, 400, correlation=0), Options(select=criterion, l1_ratio=ratio)))
    assert chosen[:4] == [0, 1, 2, 3]
    assert len(chosen) <= {"aic": 45, "bic": 8}[criterion]


def test_aic_counts_the_effective_freedom_of_ridge():
    X, y = regression(50, 10, noise=4)
    result = fit(X, y, Options(select="aic", l1_ratio=0))
    spectrum = np.linalg.eigvalsh(np.corrcoef(X.T))
    freedom = (spectrum / (spectrum + result.path.lambdas[:, None])).sum(axis=1)
    assert result.index == (50 * np.log(1 - result.path.r2) + 2 * freedom).argmin()


@pytest.mark.parametrize("most", [0, 2, 3])
@pytest.mark.parametrize("extra", [{}, {"select": "1se"}, {"select": "aic"}, {"relax": True}, {"l1_ratios": [0.5, 1]}])
def test_max_features_is_strict(most, extra):
    result = fit(*regression(80, 10, correlation=0), Options(max_features=most, **extra))
    assert len(support(result)) <= most
    assert len(support(result)) == most or extra == {"select": "1se"}  # the data would keep four


def test_max_features_below_the_unpenalised():
    with pytest.raises(InputError, match=r"max_features.*penalty_factors"):
        fit(*regression(30, 3), Options(max_features=1, penalty_factors=[0, 0, 1]))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("budget", [0, 1e-3, 2.5])
def test_the_budget_is_spent_exactly(algorithm, budget):
    X, y = regression(40, 7)
    factors = np.array([0, 1, 2, 1, 1, 3, 1])
    options = Options(l1_budget=budget, penalty_factors=factors, upper_bounds=np.full(7, 0.4), tol=1e-11)
    result = fit(X, y, options, algorithm=algorithm)
    assert factors * X.std(0) @ np.abs(result.coefficients) == pytest.approx(budget, rel=1e-8)
    assert worst_violation(X, y, options, result) < 1e-9


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("share", [0.9, 1 - 1e-7, 1.001, 1.5, 20])
@pytest.mark.parametrize("exact", [False, True])
def test_a_budget_near_an_exact_fit_is_never_overspent(algorithm, share, exact):
    X, y = regression(20, 70)
    Z = (X - X.mean(0)) / X.std(0)
    cheapest = linprog(np.ones(140), A_eq=np.hstack([Z, -Z])[1:], b_eq=(y - y.mean())[1:]).fun  # basis pursuit
    options = Options(l1_budget=share * cheapest, exact_path=exact)
    result = fit(X, y, options, algorithm=algorithm)
    spent = X.std(0) @ np.abs(result.coefficients)
    assert spent <= options.l1_budget * (1 + 1e-9)
    assert spent == pytest.approx(min(share, 1) * cheapest, rel=1e-4)
    assert worst_violation(X, y, options, result) < 2e-5


def test_a_budget_beyond_least_squares():
    result = fit(*regression(40, 7), Options(l1_budget=1e6))
    assert (result.lambda_, codes(result)) == (0, ["budget_not_reached"])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_relaxing_blends_with_least_squares_on_each_support(algorithm):
    X, y = regression(70, 25)
    folds, lambdas = np.arange(70) % 3, np.geomspace(3, 0.05, 10)

    def blend(rows, gamma):
        path = fit(X[rows], y[rows], Options(lambdas=lambdas)).path
        fitted = []
        for beta, intercept in zip(path.coefficients.toarray(), path.intercepts, strict=True):
            design = np.column_stack([X[:, beta != 0], np.ones(70)])
            refit = design @ np.linalg.lstsq(design[rows], y[rows])[0]
            fitted.append(gamma * (X @ beta + intercept) + (1 - gamma) * refit)
        return np.array(fitted).T

    def errors(gamma):
        return sum(((blend(folds != k, gamma) - y[:, None])[folds == k] ** 2).sum(axis=0) for k in range(3)) / 70

    result = fit(X, y, Options(relax=True, lambdas=lambdas, fold_ids=folds, tol=1e-11), algorithm=algorithm)
    assert result.relax_gamma == min([1, 0.75, 0.5, 0.25, 0], key=lambda gamma: errors(gamma).min()) < 1
    np.testing.assert_allclose(result.cv.mse, errors(result.relax_gamma))
    fitted = blend(slice(None), result.relax_gamma)
    np.testing.assert_allclose(predictions(result, X), fitted, atol=1e-8)
    np.testing.assert_allclose(result.path.r2, 1 - ((fitted - y[:, None]) ** 2).mean(axis=0) / y.var(), atol=1e-10)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
def test_stability(algorithm, layout, intercept):
    X, y = regression(90, 30, correlation=0.97)
    half = np.arange(90) % 2
    X, y, folds = np.column_stack([X, half, 1 - half]), y + 3 * half, np.arange(90) % 5
    shared = {"fit_intercept": intercept, "tol": 1e-10}
    result = fit(layout(X), y, Options(fold_ids=folds, lambda_min_ratio=0.01, **shared), algorithm=algorithm)
    alone = [fit(X[folds != k], y[folds != k], Options(lambda_=result.lambda_, **shared)) for k in range(5)]
    strength, path = np.abs(np.corrcoef(X.T)), result.path.coefficients.toarray()
    assert list(result.selection) == support(result)
    assert any(found.stand_ins for found in result.selection.values())
    for j, found in result.selection.items():
        expected = [k for k in np.argsort(-strength[j]) if strength[j, k] > 0.95 and k not in result.selection]
        assert list(found.stand_ins) == expected
        assert found.entered_at == result.path.lambdas[path[:, j].nonzero()[0][0] - 1]
        if j < 30:  # the two indicators are one feature, shared out arbitrarily
            assert found.fold_share == np.mean([j in support(other) for other in alone])


@pytest.mark.parametrize(("n", "p"), [(100, 8), (100, 300), (12_000, 5)])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_residual_quantiles_cover_new_rows(n, p, level):
    covered = []
    for seed in range(max(2, 4000 // n)):
        X, y = regression(n + 1000, p, seed, noise=0)
        y += np.random.default_rng(seed).exponential(size=len(y))
        result = fit(X[:n], y[:n], Options(n_lambdas=30))
        quantiles = result.residual_quantiles
        low, high = np.interp([(1 - level) / 2, (1 + level) / 2], np.linspace(0, 1, len(quantiles)), quantiles)
        residuals = y[n:] - X[n:] @ result.coefficients - result.intercept
        covered.append(np.mean((low <= residuals) & (residuals <= high)))
    assert np.mean(covered) == pytest.approx(level, abs=0.03)


def test_a_cap_on_features_is_not_taken_for_a_lack_of_signal():
    assert "no_signal" not in codes(fit(*regression(80, 6), Options(max_features=0)))
