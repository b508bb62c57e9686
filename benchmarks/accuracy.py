"""How far a returned path is from optimal, computed from the data alone and in the same way for every library."""

import numpy as np
from scipy.special import expit, softmax
from sklearn.preprocessing import StandardScaler

from benchmarks.libraries.problem import Problem


def kkt_violation(problem: Problem, intercepts: np.ndarray, coefficients: np.ndarray) -> float:
    """The worst violation of the optimality conditions on the standardised scale, relative to λ."""
    X, scales, worst = problem.X, column_scales(problem.X), 0.0
    floor = 1e-6 * np.abs(empty_gradient(X, problem.y, problem.family)).max()
    for lam, intercept, beta in zip(problem.lambdas, intercepts, coefficients, strict=False):
        beta = beta.reshape(-1, X.shape[1])  # a row per class
        residuals = _residuals(problem.family, problem.y, X @ beta.T + intercept)
        gradient = _gradient(X, residuals, scales) - lam * (1 - problem.l1_ratio) * beta * scales
        threshold = lam * problem.l1_ratio
        excess = np.where(beta == 0, np.abs(gradient) - threshold, np.abs(gradient - threshold * np.sign(beta)))
        level = np.abs(residuals.mean(axis=0)).max()  # the intercept has a condition too
        worst = max(worst, max(excess.max(), level) / max(lam, floor))
    return float(worst)


def empty_gradient(X, y: np.ndarray, family: str) -> np.ndarray:
    """At the model that has only its intercepts."""
    outputs = int(y.max()) + 1 if family == "multinomial" else 1
    return _gradient(X, _residuals(family, y, np.zeros((len(y), outputs))), column_scales(X))


def column_scales(X) -> np.ndarray:
    """Standard deviations in the 1/n form; 1 for a constant column."""
    return StandardScaler(with_mean=False).fit(X).scale_


def _gradient(X, residuals: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return (X.T @ (residuals - residuals.mean(axis=0))).T / len(residuals) / scales


def _residuals(family: str, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """The loss's slope downhill in each row's η."""
    if family == "multinomial":
        return np.eye(eta.shape[1])[y.astype(int)] - softmax(eta, axis=1)
    if family == "cox":
        return _martingale_residuals(*y.T, np.exp(eta[:, 0] - eta.mean()))[:, None]
    return y[:, None] - {"gaussian": np.positive, "binomial": expit, "poisson": np.exp}[family](eta)


def _martingale_residuals(time: np.ndarray, event: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """By Efron's rule, in which the k-th of d tied events finds k/d of each of them gone."""
    group = np.unique(time, return_inverse=True)[1]
    deaths, dying = np.bincount(group, event).astype(int), np.bincount(group, event * risk)
    at_risk = np.bincount(group, risk)[::-1].cumsum()[::-1]
    own = np.repeat(np.arange(len(deaths)), deaths)
    gone = (np.arange(len(own)) - (deaths.cumsum() - deaths)[own]) / deaths[own]
    hazards = 1 / (at_risk[own] - gone * dying[own])
    cumulative = np.bincount(own, hazards, len(deaths)).cumsum()
    return event - risk * (cumulative[group] - event * np.bincount(own, gone * hazards, len(deaths))[group])
