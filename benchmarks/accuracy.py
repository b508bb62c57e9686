"""How far a returned path is from optimal, computed from the data alone and in the same way for every library."""

import numpy as np

from benchmarks.libraries.problem import Problem
from benchmarks.shapes import column_scales


def kkt_violation(problem: Problem, intercepts: np.ndarray, coefficients: np.ndarray) -> float:
    """The worst breach of the optimality conditions on the standardised scale, relative to λ."""
    X, y, lambdas = problem.X, problem.y, problem.lambdas
    scales = column_scales(X)[:, None]

    def gradient(residuals):
        return X.T @ (residuals - residuals.mean(axis=0)) / len(y) / scales

    residuals = y[:, None] - intercepts - X @ coefficients.T  # a column per λ
    standardised = coefficients.T * scales
    pull = gradient(residuals) - lambdas * (1 - problem.l1_ratio) * standardised
    threshold = lambdas * problem.l1_ratio
    breaches = np.where(standardised == 0, np.abs(pull) - threshold, np.abs(pull - threshold * np.sign(standardised)))
    worst = np.maximum(breaches.max(axis=0), np.abs(residuals.mean(axis=0)))  # the intercept has a condition too
    return float(np.max(worst / np.maximum(lambdas, 1e-6 * np.abs(gradient(y[:, None])).max())))
