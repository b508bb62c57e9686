import numpy as np
import pytest
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit

from solver import InputError, Options, fit
from solver.folds import make_folds
from solver.sample import check_sample
from tests.solver.oracle import ALGORITHMS, regression


def splits(n, **options):
    folds = make_folds(check_sample(np.ones((n, 1)), np.ones(n)), Options(**options))
    return [[folds.order[positions] for positions in folds.positions(split)] for split in folds.splits.held_out]


def test_shuffled_folds_are_even_and_follow_the_seed():
    tests = [test.tolist() for _, test in splits(43)]
    assert sorted(row for test in tests for row in test) == list(range(43))
    assert sorted(map(len, tests)) == [4] * 7 + [5] * 3
    assert tests == [test.tolist() for _, test in splits(43, seed=0)]
    assert tests != [test.tolist() for _, test in splits(43, seed=1)]


def test_fold_labels_may_be_anything_sortable():
    assert [test.tolist() for _, test in splits(4, fold_ids=["b", "a", "b", "c"])] == [[1], [0, 2], [3]]


@pytest.mark.parametrize("seed", range(10))
def test_groups_are_never_split(seed):
    groups = np.random.default_rng(seed).geometric(0.15, 100)
    made = splits(100, groups=groups, cv_folds=4, seed=seed)
    assert len(made) == 4
    for training, test in made:
        assert len(test) > 0
        assert len(training) + len(test) == 100
        assert not set(groups[training]) & set(groups[test])


@pytest.mark.parametrize("seed", range(10))
def test_time_folds_train_on_the_whole_past(seed):
    times = np.random.default_rng(seed).geometric(0.4, 80) * (-1) ** seed
    made = splits(80, times=times, cv_folds=4)
    assert len(made) == 4
    for training, test in made:
        assert sorted(training) == np.flatnonzero(times < times[test].min()).tolist() != []
    assert sum(map(len, made[-1])) == 80


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_forward_validation_scores_the_future(algorithm):
    X, y = regression(60, 5)
    result = fit(X, y, Options(times=np.arange(60), cv_folds=2, lambdas=[0.2], tol=1e-11), algorithm=algorithm)
    past = {end: fit(X[:end], y[:end], Options(lambda_=0.2)) for end in (20, 40)}
    errors = [(X @ model.coefficients + model.intercept - y)[end : end + 20] ** 2 for end, model in past.items()]
    assert result.cv.mse[0] == pytest.approx(np.mean(errors))


@pytest.mark.parametrize("labels", [[-1, 0, 1], [-1.0, -2.0, 5.0], ["-1", "a", "b"], [-1, 0, 0]], ids=str)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_fold_of_minus_one_always_trains(algorithm, labels):
    (X, y), lambdas = regression(60, 5), [0.5, 0.05]
    result = fit(
        X, y, Options(fold_ids=labels * 20, lambdas=lambdas, standardize=False, tol=1e-11), algorithm=algorithm
    )
    predefined = PredefinedSplit([-1, 0, int(labels[1] != labels[2])] * 20)
    expected = LassoCV(alphas=lambdas, cv=predefined, tol=1e-12).fit(X, y).mse_path_.reshape(2, -1)
    assert result.cv.n_folds == predefined.get_n_splits()
    np.testing.assert_allclose(result.cv.mse, expected.mean(axis=1), rtol=1e-7)


def test_one_tested_fold_has_no_standard_error():
    X, y = regression(60, 5)
    cv = fit(X, y, Options(fold_ids=[-1, -1, 0] * 20)).cv
    assert np.isnan(cv.mse_se).all()
    assert cv.lambda_1se == cv.lambda_min
    with pytest.raises(InputError, match="at least 2 folds"):
        fit(X, y, Options(fold_ids=[-1, -1, 0] * 20, select="1se"))
