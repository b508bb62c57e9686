"""On random awkward problems with random options, every point of every family's path is optimal."""

import numpy as np
import pytest
from scipy import sparse

from solver import Options, fit
from tests.solver.families.losses import FAMILIES, etas, loss_and_slope, target, weights_of, worst_violation
from tests.solver.oracle import ALGORITHMS


def awkward(family, seed):
    rng = np.random.default_rng([seed, FAMILIES.index(family)])

    def sometimes(chance=0.3):
        return rng.random() < chance

    n, p = int(rng.integers(30, 90)), int(rng.choice([4, 9, 30, 120]))
    X = rng.standard_normal((n, p))
    X[:, 1:] += rng.choice([0, 1, 8]) * X[:, :1]
    signal = (X[:, :3] / X[:, :3].std(axis=0)) @ rng.normal(size=3) * rng.choice([0.3, 1, 2])
    y = target(family, signal, rng, classes=int(rng.integers(2, 5)))
    if sometimes():
        X *= rng.random((n, p)) < 0.4
    if sometimes():
        X[:, -1] = rng.choice([X[:, 1], np.full(n, 3.0), np.arange(n) == 20, 1e3 * (np.arange(n) == 21) + X[:, -1]])
    if sometimes():
        X[:, -3:] = np.eye(3)[rng.integers(0, 3, n)]
    options = {"family": family, "n_lambdas": 12, "cv_folds": 3, "tol": rng.choice([1e-5, 1e-7])}
    options |= {"standardize": not sometimes(0.2), "fit_intercept": not sometimes(0.15)}
    X *= 10 ** rng.uniform(-4, 4, p) if options["standardize"] else rng.uniform(0.3, 3, p)
    if options["fit_intercept"] and sometimes():
        X[:, 1] += 1e4 * X[:, 1].std()
    if family in ("poisson", "tweedie", "gamma") and options["fit_intercept"] and sometimes():
        y *= 10 ** rng.uniform(-6, 12)
    drawn = {
        "weights": np.r_[np.ones(12), rng.exponential(size=n - 12) * (rng.random(n - 12) < 0.9)],
        "offset": None if family == "multinomial" else rng.normal(size=n) / 2,
        "l1_ratio": rng.choice([0, 0.05, 0.5]),
        "penalty_factors": np.r_[0 if abs(signal).max() < 1.5 else 0.1, rng.uniform(0.2, 3, p - 1)],
        "upper_bounds": np.where(rng.random(p) < 0.5, 0.2 / (X.std(axis=0) + 1e-9), np.inf),
        "positive": True,
        "tweedie_power": rng.uniform(1.05, 1.95) if family == "tweedie" else None,
    }
    options |= {name: value for name, value in drawn.items() if sometimes()}
    return sparse.csr_array(X) if sometimes() else np.asarray(X, order=rng.choice(["C", "F"])), y, Options(**options)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_point_is_optimal_and_its_figures_are_true(family, algorithm, seed):
    X, y, options = awkward(family, seed)
    result = fit(X, y, options, algorithm=algorithm)
    assert result.converged, result.warnings
    assert worst_violation(X, y, options, result) <= 1.05 * result.kkt_violation + 1e-6
    weights = weights_of(options, len(y))
    losses = np.array([loss_and_slope(options, y, eta, weights)[0] for eta in etas(result, X, options.offset)])
    np.testing.assert_allclose((1 - result.path.r2) * losses[0], (1 - result.path.r2[0]) * losses, rtol=1e-6)
