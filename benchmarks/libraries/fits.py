"""The whole job in each Python library: standardise, cross-validate, and fit the full path.

Each function returns the held-out error, the intercepts and the coefficients (a row per λ, in the units of X).
Imports are local because an environment holds one library. Tolerances are the defaults. The peers standardise once,
on all rows, which is less work than doing it in every fold as we and glmnet do.
"""

import numpy as np
from scipy import sparse

from benchmarks.libraries.problem import Problem


def ours(problem: Problem, workers: int, threads: int):
    import solver

    options = solver.Options(
        family=problem.family, lambdas=problem.lambdas, fold_ids=problem.fold_ids, l1_ratio=problem.l1_ratio
    )
    fit = solver.fit(problem.X, problem.y, options)
    return fit.cv.deviance, fit.path.intercepts, fit.path.coefficients


def scikit_learn(problem: Problem, workers: int, threads: int):
    from sklearn.linear_model import ElasticNetCV, LassoCV

    return _lasso_or_net(LassoCV, ElasticNetCV, problem, workers)


def ridge_cv(problem: Problem, workers: int, threads: int):
    """A smaller job: leave-one-out errors in closed form, without folds, and one model in place of the path."""
    from sklearn.linear_model import RidgeCV

    X, means, scales = _standardise(problem.X)
    search = RidgeCV(alphas=len(X) * problem.lambdas).fit(X, problem.y)
    coefficients = search.coef_ / scales
    return [-search.best_score_], [search.intercept_ - coefficients @ means], coefficients[None]


def celer(problem: Problem, workers: int, threads: int):
    from celer import ElasticNetCV, LassoCV
    from joblib import parallel_config

    with parallel_config(backend="loky"):  # celer holds the GIL, so its folds need processes
        return _lasso_or_net(LassoCV, ElasticNetCV, problem, workers)


def adelie(problem: Problem, workers: int, threads: int):
    """Folds are zero weights, as in adelie's `cv_grpnet`, which is slower and takes neither a grid nor folds."""
    from joblib import Parallel, delayed

    X, means, scales = _standardise(problem.X)
    held_out = [problem.fold_ids == fold for fold in (-1, *np.unique(problem.fold_ids))]  # first, no rows
    (_, intercepts, coefficients), *folds = Parallel(workers, mmap_mode="c")(
        delayed(_adelie_path)(X, problem.y, problem.family, problem.l1_ratio, problem.lambdas, rows, threads)
        for rows in held_out
    )
    classes = problem.n_outputs
    by_class = sparse.csr_array(coefficients)[:, np.arange(X.shape[1] * classes).reshape(-1, classes).T.ravel()]
    if not sparse.issparse(X):
        intercepts = intercepts - by_class @ np.kron(np.eye(classes), means / scales).T
    deviance = sum(total for total, _, _ in folds) / len(problem.y)
    return deviance, intercepts, by_class.multiply(np.tile(1 / scales, classes))


def _adelie_path(X, y, family: str, l1_ratio: float, lambdas, held_out, threads: int):
    """The total held-out deviance, and the path fitted on the other rows."""
    import adelie as ad

    def model(y, weights):
        weights = weights / weights.sum()
        if family == "cox":
            return ad.glm.cox(np.zeros(len(y)), y[:, 0].copy(), y[:, 1].copy(), weights=weights)
        target = np.eye(classes)[y.astype(int)] if family == "multinomial" else y
        return getattr(ad.glm, family)(target, weights=weights)

    def total_deviance(rows):
        loss, etas = model(y[rows], np.ones(rows.sum())), predicted(rows).reshape(-1, classes, len(lambdas)).T
        losses = [loss.loss(np.ascontiguousarray(eta.T if classes > 1 else eta[0])) for eta in etas]
        return 2 * classes * rows.sum() * (np.array(losses) - loss.loss_full())

    def predicted(rows):
        betas = state.betas.T.toarray().reshape(X.shape[1], -1) if classes > 1 else state.betas.T
        return X[rows] @ betas + intercepts.T.ravel()

    classes = int(y.max()) + 1 if family == "multinomial" else 1
    matrix = ad.matrix.sparse(sparse.csc_matrix(X), n_threads=threads) if sparse.issparse(X) else X
    options = {"early_exit": False, "n_threads": threads, "progress_bar": False, "intercept": family != "cox"}
    state = ad.grpnet(
        matrix, model(y, ~held_out), alpha=l1_ratio, lmda_path=lambdas / classes, **options
    )  # its loss is over K
    intercepts = state.intercepts.reshape(len(lambdas), classes)
    if not held_out.any():
        total = 0
    elif family == "gaussian":
        total = np.square(y[held_out, None] - predicted(held_out)).sum(axis=0)
    elif family == "cox":
        total = total_deviance(np.ones(len(y), bool)) - total_deviance(~held_out)
    else:
        total = total_deviance(held_out)
    return total, intercepts, state.betas


def _lasso_or_net(lasso, net, problem: Problem, workers: int):
    if problem.l1_ratio == 1:
        return _search_then_path(lasso(n_jobs=workers), problem)
    return _search_then_path(net(l1_ratio=problem.l1_ratio, n_jobs=workers), problem, l1_ratio=problem.l1_ratio)


def _search_then_path(search, problem: Problem, **path_options):
    """A scikit-learn style search, with the full path in place of its refit at the best λ."""
    from sklearn.linear_model import ElasticNet
    from sklearn.model_selection import PredefinedSplit

    class NoRefit(ElasticNet):
        def fit(self, X, y):
            self.coef_ = self.intercept_ = self.dual_gap_ = self.n_iter_ = 0

    X, means, scales = _standardise(problem.X)
    search._get_estimator = NoRefit
    search.set_params(alphas=problem.lambdas, cv=PredefinedSplit(problem.fold_ids)).fit(X, problem.y)
    if sparse.issparse(X):
        path_options |= {"X_offset": means / scales, "X_scale": np.ones_like(scales)}
    _, standardised, _ = search.path(X, problem.y - problem.y.mean(), alphas=problem.lambdas, **path_options)
    coefficients = standardised.T / scales
    mse = np.average(search.mse_path_, axis=1, weights=np.bincount(problem.fold_ids))
    return mse, problem.y.mean() - coefficients @ means, coefficients


def _standardise(X):
    """A standardised copy of X (only scaled, if sparse), with the columns' means and scales."""
    means = X.mean(axis=0)
    if sparse.issparse(X):
        X = X.copy()
        variances = X.power(2).mean(axis=0) - means**2
    else:
        X = X - means
        variances = np.einsum("ij,ij->j", X, X) / len(X)
    scales = np.sqrt(np.where(variances > 0, variances, 1))
    if sparse.issparse(X):
        X.data /= np.repeat(scales, np.diff(X.indptr))
    else:
        X /= scales
    return X, means, scales


FITS = {"lasso-service": ours, "scikit-learn": scikit_learn, "RidgeCV": ridge_cv, "adelie": adelie, "celer": celer}
