"""Fits agree with other libraries, and with other ways to pose the same problem."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from solver import Control, Options, fit
from solver.families.measures import concordance
from tests.solver.families.losses import FAMILIES, etas, loss_and_slope, power, problem
from tests.solver.oracle import ALGORITHMS

EXACT = {"lambda_": 0, "n_lambdas": 3}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("family", ["binomial", "poisson", "tweedie", "gamma"])
def test_without_a_penalty_it_is_maximum_likelihood(family, algorithm):
    (X, y), rng = problem(family), np.random.default_rng(1)
    options = Options(family=family, weights=rng.uniform(0.5, 2, 120), offset=rng.normal(size=120) / 2, **EXACT)
    theirs = sm.families.Binomial() if family == "binomial" else sm.families.Tweedie(var_power=power(options))
    given = {"var_weights": options.weights, "offset": options.offset}
    expected = sm.GLM(y, sm.add_constant(X), theirs, **given).fit(tol=1e-14)
    null = sm.GLM(y, np.ones(120), theirs, **given).fit(tol=1e-14)
    result = fit(X, y, options, algorithm=algorithm)
    np.testing.assert_allclose([result.intercept, *result.coefficients], expected.params, atol=1e-6)
    assert result.path.r2[-1] == pytest.approx(1 - expected.deviance / null.deviance)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_cox_without_a_penalty_is_efrons_estimate(algorithm):
    X, y = problem("cox")
    y[:, 0] = np.argsort(np.argsort(y[:, 0])) // 4  # ties
    expected = sm.PHReg(y[:, 0], X, y[:, 1], ties="efron").fit()
    result = fit(X, y, Options(family="cox", **EXACT), algorithm=algorithm)
    np.testing.assert_allclose(result.coefficients, expected.params, atol=1e-7)
    assert result.intercept == 0


def test_the_baseline_hazard_is_that_of_the_mean_row():
    X, y = problem("cox")
    y[:, 0] = 1 + np.argsort(np.argsort(y[:, 0]))
    result = fit(X, y, Options(family="cox", lambda_=0.02))
    risks, baseline = np.exp((X - X.mean(axis=0)) @ result.coefficients), result.survival.baseline
    times = np.sort(y[y[:, 1] == 1, 0])
    np.testing.assert_array_equal(baseline.times, times)
    np.testing.assert_allclose(baseline.hazards, np.cumsum([1 / risks[y[:, 0] >= time].sum() for time in times]))
    assert result.survival.centres[-1] == pytest.approx(X.mean(axis=0) @ result.coefficients)


def test_the_multinomial_lasso_is_scikit_learns():
    X, y = problem("multinomial")
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = LogisticRegression(alpha=0.02 * 120, l1_ratio=1, solver="saga", tol=1e-12, max_iter=50_000).fit(X, y)
    result = fit(X, y, Options(family="multinomial", lambda_=0.02, tol=1e-9))
    np.testing.assert_allclose(softmax(etas(result, X)[-1], axis=1), expected.predict_proba(X), atol=1e-6)
    assert result.intercept.sum() == pytest.approx(0, abs=1e-12)


def test_two_classes_of_a_multinomial_predict_as_a_binomial():
    X, y = problem("binomial")
    one, two = (etas(fit(X, y, Options(family=family, **EXACT)), X)[-1] for family in ("binomial", "multinomial"))
    np.testing.assert_allclose(softmax(two, axis=1)[:, 1], expit(one[:, 0]), atol=1e-8)


@pytest.mark.parametrize("family", FAMILIES[:-1])  # repeating a survival time would make ties
def test_weights_are_repeated_rows(family):
    (X, y), counts, folds = problem(family), np.arange(120) % 4, np.arange(120) % 3
    options, rows = Options(family=family, n_lambdas=10, tol=1e-10), np.repeat(np.arange(120), counts)
    weighted = fit(X, y, replace(options, weights=counts, fold_ids=folds))
    repeated = fit(X[rows], y[rows], replace(options, fold_ids=folds[rows]))
    np.testing.assert_allclose(etas(weighted, X), etas(repeated, X), atol=1e-6)
    np.testing.assert_allclose(weighted.cv.deviance, repeated.cv.deviance, rtol=1e-6)
    assert (weighted.cv.auc, weighted.cv.accuracy) == pytest.approx((repeated.cv.auc, repeated.cv.accuracy))


def test_shares_are_expanded_rows():
    X, rng = problem("binomial", n=40)[0], np.random.default_rng(0)
    trials = rng.integers(1, 9, 40)
    wins = rng.binomial(trials, expit(X[:, 0] / X[:, 0].std()))
    outcomes = np.concatenate([np.arange(count) < won for count, won in zip(trials, wins, strict=True)])
    options = Options(family="binomial", lambda_=0.01, tol=1e-10)
    shares, expanded = (
        fit(X, wins / trials, replace(options, weights=trials)),
        fit(X.repeat(trials, 0), outcomes, options),
    )
    np.testing.assert_allclose(shares.coefficients, expanded.coefficients, atol=1e-8)


FOLDS = {
    "ids": ({"fold_ids": np.arange(120) % 3}, [(np.arange(120) % 3 != k, np.arange(120) % 3 == k) for k in range(3)]),
    "validation": ({"fold_ids": np.arange(120) // 80 - 1}, [(np.arange(120) < 80, np.arange(120) >= 80)]),
    "times": (
        {"times": np.arange(120), "cv_folds": 2},
        [(np.arange(120) < end, np.arange(120) // 40 == end // 40) for end in (40, 80)],
    ),
}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", FOLDS)
@pytest.mark.parametrize("family", ["binomial", "multinomial", "tweedie", "cox"])
def test_cross_validation_is_fitting_each_fold_alone(family, kind, algorithm):
    (X, y), (folds, splits), w = problem(family), FOLDS[kind], 1 + np.arange(120) % 5
    options = Options(family=family, lambdas=[0.1, 0.03, 0.01], tol=1e-10, l1_ratio=0.8)
    result, total = fit(X, y, replace(options, weights=w, **folds), algorithm=algorithm), 0
    for trains, tests in splits:
        alone = fit(X[trains], y[trains], replace(options, weights=w[trains], select="aic"))
        total += np.array(
            [
                [loss_and_slope(options, y, eta, w * rows)[0] for rows in (trains | tests, trains)]
                for eta in etas(alone, X)
            ]
        ) @ [2, -2]
    np.testing.assert_allclose(result.cv.deviance, total / sum(w @ tests for _, tests in splits), rtol=1e-6)


def test_out_of_fold_measures_are_of_each_rows_own_fold():
    (X, y), folds = problem("binomial"), np.arange(120) % 3
    result, eta = fit(X, y, Options(family="binomial", fold_ids=folds, tol=1e-10)), np.empty(120)
    for tested in folds == np.arange(3)[:, None]:
        alone = fit(X[~tested], y[~tested], Options(family="binomial", lambda_=result.lambda_, tol=1e-10))
        eta[tested] = X[tested] @ alone.coefficients + alone.intercept
    assert (result.cv.auc, result.cv.accuracy) == pytest.approx((roc_auc_score(y, eta), np.mean((eta > 0) == y)))
    bins = result.cv.calibration
    assert (bins.shares @ bins.predicted, bins.shares @ bins.observed) == pytest.approx((expit(eta).mean(), y.mean()))


@pytest.mark.parametrize("seed", range(5))
def test_concordance_counts_the_pairs_that_compare(seed):
    rng = np.random.default_rng(seed)
    risk, time, event, w = (
        rng.integers(6, size=50) * 1.0,
        rng.integers(9, size=50) * 1.0,
        rng.integers(2, size=50) * 1.0,
        rng.random(50),
    )
    outlived = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    pairs = np.outer(w * event, w) * outlived
    assert concordance(risk, time, event, w) == pytest.approx(
        (pairs * (1 + np.sign(risk[:, None] - risk)) / 2).sum() / pairs.sum()
    )


@pytest.mark.parametrize("ratio", [1, 0.3])
def test_bic_is_of_the_likelihood(ratio):
    X, y = problem("binomial", p=12, seed=3)
    result = fit(X, y, Options(family="binomial", select="bic", n_lambdas=30, l1_ratio=ratio))
    criteria, Z = [], (X - X.mean(axis=0)) / X.std(axis=0)
    for lam, beta, eta in zip(result.path.lambdas, result.path.coefficients.toarray(), etas(result, X), strict=True):
        used, curvature = np.c_[np.ones(120), Z[:, beta != 0]], expit(eta) * expit(-eta)
        hessian, ridge = used.T @ (used * curvature) / 120, lam * (1 - ratio) * np.r_[0, np.ones(used.shape[1] - 1)]
        freedom = np.linalg.solve(hessian + np.diag(ridge), hessian).trace()
        criteria.append(2 * loss_and_slope(Options(family="binomial"), y, eta, np.ones(120))[0] + freedom * np.log(120))
    assert result.index == np.argmin(criteria) > 0


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "cox"])
def test_a_relaxed_model_is_a_blend_with_the_refit_of_its_support(family, algorithm):
    X, y = problem(family, n=200, p=20, seed=4)
    options = Options(family=family, n_lambdas=10, lambda_min_ratio=0.1, cv_folds=3, tol=1e-8)
    plain, relaxed = (fit(X, y, replace(options, relax=relax), algorithm=algorithm) for relax in (False, True))
    gamma, at = relaxed.relax_gamma, relaxed.index
    assert gamma < 1
    assert relaxed.cv.deviance.min() < plain.cv.deviance.min()
    refit = (etas(relaxed, X)[at] - gamma * etas(plain, X)[at]) / (1 - gamma)
    gradient = loss_and_slope(options, y, refit, np.full(200, 1 / 200))[1].T @ X
    np.testing.assert_allclose(gradient.ravel()[relaxed.coefficients != 0], 0, atol=1e-7)


@pytest.mark.parametrize(("family", "n", "p"), [("binomial", 6000, 170), ("cox", 400, 60), ("multinomial", 40, 600)])
def test_threads_change_no_digit(family, n, p):
    X, y = problem(family, n, p)
    one, three = (fit(X, y, Options(family=family, n_lambdas=25), Control(threads)) for threads in (1, 3))
    np.testing.assert_array_equal(one.path.coefficients.toarray(), three.path.coefficients.toarray())
    np.testing.assert_array_equal(one.cv.deviance, three.cv.deviance)
