"""The grid, the paths, selection and the certificate assume no loss: here they run on a plain logistic one."""

import numpy as np
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from solver import Control, InputError, Options
from solver.fitting import fit_with
from solver.folds import make_folds
from solver.kernels.certificate import kkt_violation
from solver.path_solver import PathSolver
from solver.penalty import Penalty
from solver.sample import check_sample
from solver.scaling import scaling
from solver.trace import Trace

random = np.random.default_rng(0)
X = random.normal(size=(150, 4))
Y = (random.random(150) < expit(1 + X @ [1.5, -1, 0, 0])).astype(float)
FOLDS = np.arange(150) % 3


def deviance(eta, y):
    return 2 * np.mean(np.logaddexp(0, eta) - y * eta) if len(y) else 0.0


class Logistic(PathSolver):
    """An unstandardised lasso by a general optimiser, with β as the difference of two positive parts."""

    def __init__(self, options, sloppiness=0.0):
        self.folds, self.sloppiness = make_folds(check_sample(X, Y), options), sloppiness
        null = deviance(np.log(Y.mean() / (1 - Y.mean())), Y)
        columns, weights = scaling(X.mean(0), X.var(0), options), self.folds.block_weights(np.ones(150))
        super().__init__(options, Control(1), self.folds.splits, weights, 150, columns, null, Y.std())

    def residual(self, beta, rows=slice(None)):
        eta = X[rows] @ beta
        intercept = brentq(lambda b: np.sum(Y[rows] - expit(eta + b)), -99, 99, xtol=1e-15)
        return intercept, Y[rows] - expit(eta + intercept)

    def gradient(self, at):
        return X.T @ self.residual(at.dense(4))[1] / 150

    def hessians(self, columns, points):
        for point in points:
            mean = Y - self.residual(point.dense(4))[1]
            yield np.cov(X[:, columns].T, aweights=mean * (1 - mean), bias=True) * np.mean(mean * (1 - mean))

    def correlated(self, columns, least):
        return ((np.flatnonzero(row > least), row[row > least]) for row in np.abs(np.corrcoef(X.T))[columns])

    def trace(self, penalty, lambdas, starts):
        traces = []
        for split in starts:
            training, tested = (self.folds.order[positions] for positions in self.folds.positions(split))
            path, measures = np.array([self.optimum(lam, training) for lam in lambdas]), []
            for lam, beta in zip(lambdas, path, strict=True):
                intercept, residual = self.residual(beta, training)
                gradient, eta = X[training].T @ residual / len(training), X @ beta + intercept
                worst = kkt_violation(penalty.scaled(np.ones(4)), lam, beta, gradient, self.spreads, lam, self.floor)
                measures.append([intercept, *(deviance(eta[rows], Y[rows]) for rows in (training, tested)), worst])
            traces.append(Trace([(np.arange(4), path)], *np.transpose(measures)))
        return traces

    def optimum(self, lam, rows):
        def objective(parts):
            intercept, residual = self.residual(beta := parts[:4] - parts[4:], rows)
            slope = X[rows].T @ residual / len(residual)
            return deviance(X[rows] @ beta + intercept, Y[rows]) / 2 + lam * parts.sum(), lam + np.r_[-slope, slope]

        parts = minimize(objective, np.zeros(8), jac=True, bounds=[(0, None)] * 8, options={"ftol": 0, "gtol": 1e-9}).x
        return (parts[:4] - parts[4:]) * (1 - self.sloppiness)


def fit(sloppiness=0.0, **options):
    options = Options(standardize=False, n_lambdas=8, lambda_min_ratio=0.02, tol=1e-4, **options)
    return fit_with(Logistic(options, sloppiness), Penalty.of(options, 4))


def reference(lam, rows):
    model = LogisticRegression(C=1 / (lam * rows.sum()), l1_ratio=1, solver="saga", tol=1e-10, max_iter=10_000)
    return model.fit(X[rows], Y[rows])


def test_cross_validation_matches_scikit_learn():
    result = fit(fold_ids=FOLDS)
    assert result.path.lambdas[0] == pytest.approx(np.abs(X.T @ (Y - Y.mean())).max() / 150)
    losses = [
        [log_loss(Y[out], reference(lam, ~out).predict_proba(X[out])) for out in (k == FOLDS for k in range(3))]
        for lam in result.path.lambdas[1:]
    ]
    np.testing.assert_allclose(result.cv.mse[1:], 2 * np.mean(losses, axis=1), rtol=1e-5)
    assert result.index == 1 + np.mean(losses, axis=1).argmin()
    np.testing.assert_allclose(result.coefficients, reference(result.lambda_, FOLDS >= 0).coef_[0], atol=1e-5)
    assert result.path.r2[0] == pytest.approx(0, abs=1e-12)


def test_bic_is_of_the_likelihood():
    result = fit(select="bic")
    etas = result.path.coefficients @ X.T + result.path.intercepts[:, None]
    counts = np.diff(result.path.coefficients.indptr)
    assert result.index == np.argmin([300 * log_loss(Y, expit(eta)) for eta in etas] + counts * np.log(150))


def test_the_certificate_tells_a_solution_from_a_near_one():
    assert fit(lambda_=0.02).converged
    assert not fit(0.01, lambda_=0.02).converged


@pytest.mark.parametrize("option", ["exact_path", "relax"])
def test_what_a_loss_does_not_offer_is_refused(option):
    with pytest.raises(InputError, match=option):
        fit(cv_folds=2, **{option: True})
