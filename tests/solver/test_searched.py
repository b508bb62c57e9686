"""Columns that only some splits may use, and stability selection."""

import numpy as np
import pytest
from scipy import sparse

from solver import InputError, Options, fit, pilots
from solver.control import Control
from tests.solver.oracle import ALGORITHMS, regression

FAMILIES = ["gaussian", "binomial", "multinomial", "poisson", "gamma", "cox"]


def target(family, signal, random):
    signal = (signal - signal.mean()) / (signal.std() or 1)
    noisy = 2 * signal + random.logistic(size=len(signal))
    return {
        "gaussian": noisy,
        "binomial": 1.0 * (noisy > 0),
        "multinomial": 1.0 * np.digitize(noisy, [-1, 1]),
        "poisson": 1.0 * random.poisson(np.exp(signal)),
        "gamma": random.gamma(3, np.exp(signal)),
        "cox": np.column_stack([random.exponential(np.exp(-signal)), random.random(len(signal)) < 0.8]),
    }[family]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("family", ["gaussian", "poisson", "multinomial"])
def test_each_split_is_the_fit_of_its_own_columns(algorithm, family):
    random, (X, y) = np.random.default_rng(0), regression(90, 9, true=9)
    y, folds, lambdas = target(family, y, random), np.arange(90) % 3, np.geomspace(0.3, 0.01, 6)
    searched = np.array([[1, 0, 0, 1, 0], [0, 1, 0, 1, 0], [0, 0, 0, 0, 0], [1, 1, 1, 0, 1]], bool)
    shared = {"family": family, "lambdas": lambdas, "tol": 1e-8}
    result = fit(X, y, Options(fold_ids=folds, searched=searched, **shared), algorithm=algorithm)
    own = [X[:, np.append([True] * 4, row)] for row in searched]
    whole = fit(own[0], y, Options(fold_ids=folds, **shared))
    np.testing.assert_allclose(result.path.coefficients.toarray(), whole.path.coefficients.toarray(), atol=1e-5)
    np.testing.assert_allclose(result.scales, whole.scales)
    errors = [fit(own[k + 1], y, Options(fold_ids=np.where(folds == k, 0, -1), **shared)).cv.deviance for k in range(3)]
    np.testing.assert_allclose(result.cv.deviance, np.mean(errors, axis=0), rtol=1e-4)
    assert "constant_column" not in [notice.code for notice in result.warnings]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_pilot_does_not_depend_on_the_targets_that_it_holds_out(family):
    random, (X, y) = np.random.default_rng(1), regression(120, 6)
    y, folds = target(family, y, random), np.arange(120) % 4
    changed = y.copy()
    changed[folds == 0] = y[folds == 0][::-1]
    options = Options(family=family, fold_ids=folds)
    first, second = (pilots(X, own, options, Control(), 1000)[1] for own in (y, changed))
    assert first.rows.tolist() == second.rows.tolist() == np.flatnonzero(folds).tolist()
    assert np.corrcoef(first.slopes.ravel(), second.slopes.ravel())[0, 1] > 0.999  # they share only the grid of λ


@pytest.mark.parametrize("family", FAMILIES)
def test_stable_features_are_the_true_ones_in_every_family(family):
    random = np.random.default_rng(2)
    X = random.standard_normal((300, 30))
    result = fit(X, target(family, X[:, 3] - X[:, 7], random), Options(family=family, stability=True, n_lambdas=20))
    assert {feature % 30 for feature in result.stable.features} == {3, 7}
    assert all(trust.probability == result.stable.probabilities[at] for at, trust in result.selection.items())


def test_the_bound_on_false_stable_features_holds():
    false, bounds, found = [], [], []
    for seed in range(20):
        stable = fit(
            *regression(120, 60, seed, correlation=0.7, noise=2.5), Options(stability=True, n_lambdas=5)
        ).stable
        false.append(sum(feature >= 4 for feature in stable.features))
        found.append(sum(feature < 4 for feature in stable.features))
        bounds.append(stable.false_bound)
    assert np.mean(false) <= np.mean(bounds) < np.mean(found)


@pytest.mark.parametrize("shape", [(200, 8), (50, 300)])
def test_a_shuffled_target_seldom_has_a_stable_feature(shape):
    X, y = regression(*shape)
    shuffled = (np.random.default_rng(seed).permutation(y) for seed in range(20))
    assert sum(bool(fit(X, own, Options(stability=True, n_lambdas=5)).stable.features) for own in shuffled) <= 2


def test_stability_with_other_options():
    X, y = regression(100, 12)
    plain = fit(X, y, Options(stability=True)).stable
    same = fit(sparse.csr_array(X), y, Options(stability=True, lambda_=0.1), Control(1)).stable
    np.testing.assert_allclose(same.probabilities, plain.probabilities, atol=0.03)
    forced = fit(X, y, Options(stability=True, penalty_factors=[1] * 11 + [0], groups=np.arange(100) // 4)).stable
    assert (forced.probabilities[11], 11 in forced.features) == (1, False)
    with pytest.raises(InputError, match="ridge keeps every feature"):
        Options(stability=True, l1_ratio=0)
