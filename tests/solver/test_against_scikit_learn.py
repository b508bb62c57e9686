import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ElasticNetCV, LassoLarsIC, Ridge, enet_path, lars_path
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import scale

from solver import Options, fit
from tests.solver.oracle import ALGORITHMS, codes, regression, violations

DIABETES = load_diabetes(return_X_y=True, scaled=False)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # it is asked for every digit
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("ratio", [1.0, 0.3])
@pytest.mark.parametrize("data", [DIABETES, regression(40, 90)], ids=["diabetes", "wide"])
def test_paths_agree_to_eight_decimals(data, ratio, algorithm):
    X, y = data
    result = fit(X, y, Options(l1_ratio=ratio, n_lambdas=25, cv_folds=2, tol=1e-10), algorithm=algorithm)
    lambdas = result.path.lambdas
    _, expected, _ = enet_path(scale(X), y - y.mean(), l1_ratio=ratio, alphas=lambdas, tol=0, max_iter=20_000)
    np.testing.assert_allclose(result.path.coefficients.toarray() * result.scales, expected.T, rtol=0, atol=1e-8)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_ridge(algorithm):
    X, y = regression(30, 50)
    result = fit(X, y, Options(l1_ratio=0, lambda_=0.3, tol=1e-11), algorithm=algorithm)
    np.testing.assert_allclose(result.coefficients * X.std(0), Ridge(0.3 * 30).fit(scale(X), y).coef_, atol=1e-8)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_l1_ratios_are_cross_validated(layout):
    X, y = regression(60, 20, correlation=0.95, true=20, noise=4)
    folds, ratios, lambdas = np.arange(60) % 5, [0.1, 0.5, 1.0], np.geomspace(5, 0.01, 20)
    result = fit(layout(X), y, Options(l1_ratios=ratios, lambdas=lambdas, fold_ids=folds, standardize=False))
    peer = ElasticNetCV(l1_ratio=ratios, alphas=lambdas, cv=PredefinedSplit(folds), tol=1e-12, max_iter=10**6).fit(X, y)
    assert (result.l1_ratio, result.lambda_) == pytest.approx((peer.l1_ratio_, peer.alpha_))
    np.testing.assert_allclose(result.cv.mse, peer.mse_path_[ratios.index(peer.l1_ratio_)].mean(axis=1), rtol=1e-7)


@pytest.mark.parametrize("algorithm", ["tall", "wide"])
@pytest.mark.parametrize("data", [DIABETES, regression(25, 60, correlation=0.8)], ids=["diabetes", "wide"])
def test_knots_are_those_of_lars(data, algorithm):
    X, y = data
    result = fit(X, y, Options(exact_path=True, n_lambdas=2, cv_folds=2, tol=1e-10), algorithm=algorithm)
    knots, _, expected = lars_path(scale(X), y - y.mean(), method="lasso")
    inside = knots > result.path.lambdas[-1]
    assert result.path.exact
    np.testing.assert_allclose(result.path.lambdas[:-1], knots[inside], rtol=1e-8)
    standardised = result.path.coefficients.toarray()[:-1] * result.scales
    np.testing.assert_allclose(standardised, expected.T[inside], atol=1e-7)
    np.testing.assert_array_equal(standardised != 0, np.abs(expected.T[inside]) > 1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_an_exact_path_is_optimal_between_its_points(seed):
    rng = np.random.default_rng(seed)
    X, y = regression(30, [6, 50][seed % 2], seed)
    X = np.column_stack([X, X[:, 0], np.eye(3)[np.arange(30) % 3], np.ones(30)])
    options = Options(
        exact_path=True,
        lambda_=[0, 0.01][seed % 2],
        n_lambdas=3,
        weights=rng.choice([0, 1, 2, 2], 30),
        penalty_factors=np.append(rng.choice([0, 1, 1, 2], 4), np.ones(X.shape[1] - 4)),
        standardize=seed % 3 > 0,
        fit_intercept=seed % 5 > 0,
    )
    path = fit(X, y, options, algorithm=ALGORITHMS[seed // 15]).path
    halfway = (
        (values[1:] + values[:-1]) / 2 for values in (path.lambdas, path.coefficients.toarray(), path.intercepts)
    )
    assert path.exact
    assert violations(X, y, options, *halfway).max() < 1e-7


def test_a_path_with_too_many_knots_says_so(monkeypatch):
    monkeypatch.setattr("solver.families.gaussian.knots.MOST_KNOTS", 5)
    result = fit(*DIABETES, Options(exact_path=True))
    assert not result.path.exact
    assert "path_not_exact" in codes(result)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_information_criteria_choose_as_lars_does(criterion):
    X, y = DIABETES
    result = fit(X, y, Options(select=criterion, exact_path=True))
    assert result.cv is None
    assert result.lambda_ == pytest.approx(LassoLarsIC(criterion).fit(scale(X), y).alpha_)
