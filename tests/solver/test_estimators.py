"""The estimators keep scikit-learn's conventions, and agree with its own."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from solver.estimators import LassoClassifier, LassoRegressor
from tests.solver.oracle import regression


@parametrize_with_checks([LassoRegressor(), LassoClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, lambda X: pd.DataFrame(X, columns=list("abcdef"))])
def test_a_fixed_alpha_is_scikit_learns(form):
    (X, y), weights = regression(80, 6), np.random.default_rng(0).random(80)
    ours = LassoRegressor(0.3, standardize=False).fit(form(X), y, weights)
    np.testing.assert_allclose(ours.predict(form(X)), Lasso(0.3, tol=1e-12).fit(X, y, weights).predict(X), atol=1e-6)
    labels = np.where(y > np.median(y), "high", "low")
    ours = LassoClassifier(0.05, standardize=False, tol=1e-8).fit(form(X), labels)
    theirs = LogisticRegression(C=1 / 4, l1_ratio=1, solver="saga", tol=1e-10, max_iter=10**6).fit(X, labels)
    np.testing.assert_allclose(ours.predict_proba(form(X)), theirs.predict_proba(X), atol=1e-5)
    assert ours.predict(form(X)).tolist() == theirs.predict(X).tolist()


def test_column_names_survive_a_pipeline_in_a_search():
    X, y = regression(80, 6)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), LassoRegressor(cv=4))
    search = GridSearchCV(pipeline, {"lassoregressor__select": ["min", "1se"]}, cv=2)
    search.fit(pd.DataFrame(X, columns=list("abcdef")), y)
    assert search.best_estimator_[-1].feature_names_in_.tolist() == list("abcdef")
    assert search.best_score_ > 0.8


def test_splits_that_are_no_folds_are_refused():
    with pytest.raises(ValueError, match="cv must test each row at most once"):
        LassoRegressor(cv=TimeSeriesSplit()).fit(*regression(40, 3))
