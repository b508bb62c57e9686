"""The contract's definitions in plain NumPy, sharing nothing with the solver, and problems to try them on."""

import numpy as np
from scipy import sparse

ALGORITHMS = ("tall", "wide", "sweeps")


def regression(n, p, seed=0, correlation=0.5, true=4, noise=1.0):
    """Correlated columns in assorted units, of which the first `true` matter."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    beta = np.resize([2.0, 1.5, -2.5, -1.0], min(true, p))
    y = 3 + X[:, : len(beta)] @ beta + noise * rng.standard_normal(n)
    return (X + rng.uniform(-2, 2, p)) * rng.uniform(0.2, 5, p), y


def spectra(n, p, seed=0):
    """Columns made of a few curves. Half the signal lies in a faint bump, so the error falls in two stages."""
    rng, wavelength = np.random.default_rng(seed), np.linspace(0, 1, p)
    curves = [np.ones(p), wavelength, np.cos(5 * wavelength), 0.02 * (np.abs(wavelength - 0.3) < 0.05)]
    amounts = rng.standard_normal((n, 4))
    X = amounts @ curves + 1e-3 * rng.standard_normal((n, p))
    return X, amounts[:, 0] + amounts[:, 3] + 0.1 * rng.standard_normal(n)


def _filled(values, default, size):
    return np.full(size, default) if values is None else np.asarray(values, dtype=float)


def violations(X, y, options, lambdas, coefficients, intercepts, ratio=1.0):
    """The KKT violation of each model, the intercept's own condition included."""
    X = (X.toarray() if sparse.issparse(X) else X).astype(np.longdouble)
    n, p = X.shape
    w = _filled(options.weights, 1.0, n).astype(np.longdouble)
    w /= w.sum()
    y = y - _filled(options.offset, 0.0, n)
    factors = _filled(options.penalty_factors, 1.0, p)
    lower = np.zeros(p) if options.positive else _filled(options.lower_bounds, -np.inf, p)
    upper = _filled(options.upper_bounds, np.inf, p)
    x_mean, y_mean = (w @ X, w @ y) if options.fit_intercept else (np.zeros(p), 0.0)
    X, y = X - x_mean, y - y_mean
    spread = np.sqrt(w @ X**2)
    live = spread > 1e-15 * np.abs(x_mean)
    scale = np.where(live & options.standardize, spread, 1)
    floors = 1e-6 * np.abs((w * y) @ X[:, live] / spread[live]).max(initial=0) * spread / scale
    found = []
    for lam, beta, intercept in zip(lambdas, coefficients, intercepts, strict=True):
        assert (beta >= lower).all()
        assert (beta <= upper).all()
        assert not beta[~live].any()
        size = abs(y_mean) + np.abs(x_mean) @ np.abs(beta) + np.sqrt(w @ y**2)
        assert abs(intercept - (y_mean - x_mean @ beta)) <= 1e-9 * size
        gradient = (w * (y - X @ beta)) @ X / scale - lam * (1 - ratio) * factors * scale * beta
        l1 = lam * ratio * factors
        rising = np.where(beta < upper, gradient - np.where(beta >= 0, l1, -l1), 0)
        falling = np.where(beta > lower, np.where(beta > 0, l1, -l1) - gradient, 0)
        found.append((np.maximum(rising, falling) / np.maximum(floors, max(lam, 1e-300)))[live].max(initial=0))
    return np.array(found, dtype=float)


def worst_violation(X, y, options, fit):
    path = fit.path
    return violations(X, y, options, path.lambdas, path.coefficients.toarray(), path.intercepts, fit.l1_ratio).max()


def predictions(fit, X):
    """Rows × path points."""
    return X @ fit.path.coefficients.toarray().T + fit.path.intercepts


def codes(fit):
    return [notice.code for notice in fit.warnings]
