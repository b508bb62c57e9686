"""The solver as scikit-learn estimators. They need the `sklearn` extra, and take scikit-learn's names for options."""

import warnings
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.errors import InputError
from solver.fitting import fit
from solver.folds import UNTESTED
from solver.options import FamilyName, Options, Selection
from solver.sample import per_row

_CHECKS = {"accept_sparse": ["csr", "csc"], "dtype": np.float64}


@dataclass(eq=False, repr=False)
class _Lasso(BaseEstimator):  # type: ignore[misc]
    """`alpha` is λ. Left at None, it is chosen by `select` with `cv`: a number of folds, a splitter, or splits."""

    alpha: float | None = None
    _: KW_ONLY
    l1_ratio: float = 1.0
    select: Selection | None = None
    cv: Any = None
    max_features: int | None = None
    relax: bool = False
    positive: bool = False
    standardize: bool = True
    fit_intercept: bool = True
    tol: float = 1e-5
    random_state: int = 0
    n_jobs: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _solve(self, X: Any, y: Floats, weights: Floats | None, rarest: int, **family: Any) -> None:
        """`rarest` counts the rows of the smallest class, or else all."""
        folds: dict[str, Any] = {"select": self.select}
        if self.alpha is None and self.select not in ("aic", "bic") and self.cv is not None:
            folds |= {"cv_folds": self.cv} if isinstance(self.cv, Integral) else {"fold_ids": self._fold_ids(X, y)}
        elif self.alpha is None and self.select is None and rarest < 2:  # a fold would have no such row to learn from
            folds["select"] = "bic"
        names = getattr(self, "feature_names_in_", None)
        shared = ("l1_ratio", "max_features", "relax", "positive", "standardize", "fit_intercept", "tol")
        options = Options(
            lambda_=self.alpha,
            weights=weights,
            seed=self.random_state or 0,
            feature_names=None if names is None else list(names),
            **{name: getattr(self, name) for name in shared},
            **folds,
            **family,
        )
        self.result_ = fit(X, y, options, Control(self.n_jobs if self.n_jobs != -1 else None))
        self.alpha_, self.alphas_ = self.result_.lambda_, self.result_.path.lambdas
        for notice in self.result_.warnings:
            if notice.code.endswith("not_converged"):
                warnings.warn(notice.message, ConvergenceWarning, stacklevel=3)

    def _fold_ids(self, X: Any, y: Floats) -> Indices:
        folds = np.full(len(y), UNTESTED)
        for fold, (training, tested) in enumerate(check_cv(self.cv).split(X, y)):
            if len(training) + len(tested) != len(y) or (folds[tested] != UNTESTED).any():
                raise InputError("cv must test each row at most once, and train on all the rows that it does not test")
            folds[tested] = fold
        return folds

    def _eta(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False, **_CHECKS) @ self.coef_.T + self.intercept_)


@dataclass(eq=False, repr=False)
class LassoRegressor(RegressorMixin, _Lasso):  # type: ignore[misc]
    """A cross-validated lasso of numbers. `family` may also be poisson, tweedie or gamma, which have the log link.

    After `fit` it has `coef_`, `intercept_`, `alpha_` and `alphas_`, and the solver's whole `result_`.
    """

    _: KW_ONLY
    family: FamilyName = "gaussian"
    tweedie_power: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X may be dense, sparse or a DataFrame."""
        X, y = validate_data(self, X, y, y_numeric=True, **_CHECKS)
        if self.family not in ("gaussian", "poisson", "tweedie", "gamma"):
            raise InputError(f"family must be gaussian, poisson, tweedie or gamma, not {self.family!r}")
        weights = _weights(sample_weight, len(y))
        rows = len(y) if weights is None else int(np.count_nonzero(weights))
        self._solve(X, y, weights, rows, family=self.family, tweedie_power=self.tweedie_power)
        self.coef_, self.intercept_ = self.result_.coefficients, self.result_.intercept
        return self

    def predict(self, X: Any) -> Floats:
        """The mean."""
        return self._eta(X) if self.family == "gaussian" else np.exp(self._eta(X))


@dataclass(eq=False, repr=False)
class LassoClassifier(ClassifierMixin, _Lasso):  # type: ignore[misc]
    """A cross-validated logistic or multinomial lasso. After `fit` it has `classes_` too."""

    _: KW_ONLY
    tol: float = 1e-8  # scikit-learn expects weights and repeated rows to agree to seven digits

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X may be dense, sparse or a DataFrame. A class whose rows all have weight 0 is left out."""
        X, y = validate_data(self, X, y, **_CHECKS)
        check_classification_targets(y)
        weights = _weights(sample_weight, len(y))
        self.classes_, counts = np.unique(y if weights is None else y[weights > 0], return_counts=True)
        if len(counts) < 2:
            raise InputError("y has only one class, and a classifier needs two or more")
        codes = self.classes_.searchsorted(y).clip(max=len(counts) - 1).astype(np.float64)
        family = "binomial" if len(counts) == 2 else "multinomial"
        self._solve(X, codes, weights, int(counts.min()), family=family, class_names=list(map(str, self.classes_)))
        self.intercept_ = np.atleast_1d(self.result_.intercept)
        self.coef_ = self.result_.coefficients.reshape(len(self.intercept_), -1)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the later of two classes; or else each class's score."""
        eta = self._eta(X)
        return eta[:, 0] if eta.shape[1] == 1 else eta

    def predict_proba(self, X: Any) -> Floats:
        """In the order of `classes_`."""
        eta = self._eta(X)
        return np.asarray(expit(eta * [-1, 1]) if eta.shape[1] == 1 else softmax(eta, axis=1))

    def predict(self, X: Any) -> Any:
        """The likeliest class."""
        eta = self.decision_function(X)
        return self.classes_[(eta > 0).astype(np.int64) if eta.ndim == 1 else eta.argmax(axis=1)]


def _weights(given: Any, n_rows: int) -> Floats | None:
    weights = None if given is None else per_row(given, n_rows, "sample_weight")
    if weights is not None and not weights.any():
        raise InputError("sample_weight is zero in every row")
    return weights
