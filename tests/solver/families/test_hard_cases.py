"""Separable, rare, huge and extreme data gets the right result, or a message that names the cause."""

import numpy as np
import pytest

from solver import Cancelled, Control, InputError, Options, fit
from solver.families import FAMILIES as CLASSES
from solver.folds import make_folds
from solver.kernels.elementary import exp, log
from solver.newton import screening
from solver.sample import check_sample
from tests.solver.families.losses import FAMILIES, etas, problem, worst_violation
from tests.solver.oracle import ALGORITHMS, codes

pytestmark = pytest.mark.filterwarnings("error")

LINE = np.arange(20.0)[:, None]
GROUPS = np.c_[np.arange(40) < 8, np.random.default_rng(0).normal(size=40)]
SEPARATED = {
    "all rows": ("binomial", LINE, LINE[:, 0] > 9),
    "one level": ("binomial", GROUPS, (np.arange(40) < 8) | (np.arange(40) % 2 == 0)),
    "one class": ("multinomial", GROUPS, np.where(np.arange(40) < 8, 2, np.arange(40) % 2)),
    "a level without counts": ("poisson", GROUPS, (np.arange(40) >= 8) * (1 + np.arange(40) % 3)),
    "the first events": ("cox", GROUPS, np.c_[np.arange(40), np.ones(40)]),
}


def test_exp_and_log_are_good_to_the_last_places():
    for x in np.random.default_rng(0).uniform(-300, 300, 500) * np.geomspace(1e-5, 1, 500):
        assert exp(x) == pytest.approx(np.exp(x), rel=1e-15)
        assert log(np.exp(x)) == pytest.approx(np.log(np.exp(x)), rel=1e-15)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("case", SEPARATED)
def test_separation_is_fitted_with_a_penalty_and_named_without(case, algorithm):
    family, X, y = SEPARATED[case]
    assert fit(X, y, Options(family=family), algorithm=algorithm).converged
    for unpenalised in ({"lambda_": 0}, {"penalty_factors": np.arange(X.shape[1])}):
        with pytest.raises(InputError, match=r"no finite optimum.*separate"):
            fit(X, y, Options(family=family, **unpenalised), algorithm=algorithm)


def test_a_path_ends_where_it_saturates_unless_its_lambda_was_asked_for():
    _, X, y = SEPARATED["all rows"]
    result = fit(X, y, Options(family="binomial", lambdas=[*np.geomspace(0.4, 1e-9, 60), 0]))
    assert result.path.r2[-2] < 0.999 <= result.path.r2[-1]
    assert codes(result) == ["saturated"]
    fixed = fit(X, y, Options(family="binomial", lambda_=1e-9))
    assert (fixed.lambda_, fixed.converged, codes(fixed)) == (1e-9, True, ["saturated"])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_column_far_from_zero_changes_nothing(family, algorithm):
    X, y = problem(family)
    X, options = np.round(X * 64) / 64, Options(family=family, n_lambdas=10, tol=1e-8)
    near, far = (fit(X + shift, y, options, algorithm=algorithm) for shift in (0, 2.0**30))
    np.testing.assert_allclose(far.path.coefficients.toarray(), near.path.coefficients.toarray(), atol=1e-6)
    np.testing.assert_allclose(far.cv.deviance, near.cv.deviance, rtol=1e-6)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("size", [1e3, -1e3, 1e6, -1e6])
@pytest.mark.parametrize("family", FAMILIES)
def test_an_extreme_row_neither_overflows_nor_stalls(family, size, algorithm):
    (X, y), options = problem(family), Options(family=family, n_lambdas=20, cv_folds=4)
    X[30, 0] = size
    result = fit(X, y, options, algorithm=algorithm)
    assert result.converged
    assert worst_violation(X, y, options, result) <= 1.1e-5
    assert fit(X, y, Options(family=family, lambda_=0, n_lambdas=5), algorithm=algorithm).path.r2[-1] > 0


@pytest.mark.parametrize("ratio", [1, 0])
@pytest.mark.parametrize("family", ["poisson", "tweedie", "gamma"])
def test_the_unit_of_the_target_moves_only_the_intercept(family, ratio):
    X, y = problem(family)
    plain, huge = (fit(X, unit * y, Options(family=family, l1_ratio=ratio, tol=1e-9)) for unit in (1, 1e14))
    np.testing.assert_allclose(etas(huge, X), etas(plain, X) + np.log(1e14), atol=1e-6)
    np.testing.assert_allclose(huge.path.r2, plain.path.r2, atol=1e-8)


def test_a_constant_count_is_its_own_model():
    result = fit(GROUPS, np.full(40, 7), Options(family="poisson"))
    assert (result.intercept, codes(result)) == (pytest.approx(np.log(7)), ["constant_target"])


@pytest.mark.parametrize("family", ["binomial", "multinomial", "cox"])
def test_shuffled_folds_have_their_share_of_each_class_or_of_the_events(family):
    X, y = problem(family, n=103)
    options, kinds = Options(family=family), y[:, 1] if family == "cox" else y
    folds = make_folds(check_sample(X, y, timed=family == "cox"), options, CLASSES[family](y, options).strata())
    for kind in np.unique(kinds):
        assert np.ptp([np.sum(kinds[folds.rows(block)] == kind) for block in range(10)]) <= 1


def test_two_rows_of_a_class_or_two_events_are_enough():
    rare = np.isin(np.arange(40), [3, 20])
    assert fit(GROUPS, rare, Options(family="binomial")).converged
    assert fit(GROUPS, np.c_[np.arange(40), rare], Options(family="cox")).converged


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (np.arange(40) == 3, {"family": "binomial"}, "only one row of class 1"),
        (
            np.arange(40) < 3,
            {"family": "binomial", "groups": np.arange(40) // 4},
            "every row of class 1 is in one fold",
        ),
        (np.arange(40) > 30, {"family": "poisson", "times": np.arange(40)}, "above 0 is in the first period"),
        (np.zeros(40), {"family": "binomial"}, "no row of class 1"),
        (np.arange(40) % 2 * 2, {"family": "multinomial"}, "no row of class 1"),
        (np.c_[np.arange(40), np.zeros(40)], {"family": "cox"}, "no row with an event"),
        (np.arange(40), {"family": "binomial"}, "shares from 0 to 1, not 2"),
        (np.arange(40) / 2, {"family": "multinomial"}, "coded from 0.*not 0.5"),
        (np.arange(40) - 1, {"family": "poisson"}, "0 or more, not -1"),
        (np.arange(40), {"family": "gamma"}, "above 0, not 0"),
        (np.arange(40), {"family": "cox"}, "time and event"),
        (np.c_[np.arange(40), np.arange(40) % 2 + 1], {"family": "cox"}, "0 or 1, not 2"),
        (np.arange(40), {"family": "poisson", "exact_path": True}, "exact_path is only for family=gaussian"),
        (np.arange(40), {"family": "poisson", "l1_budget": 1}, "l1_budget is only for family=gaussian"),
        (np.arange(40), {"family": "poisson", "tweedie_power": 1.2}, "only for family=tweedie"),
        (np.arange(40), {"family": "tweedie", "tweedie_power": 2}, "between 1"),
        (np.arange(40) % 3, {"family": "multinomial", "offset": np.ones(40)}, "every class alike"),
        (np.arange(40), {"family": "logistic"}, "one of gaussian, binomial"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(y, options, words):
    with pytest.raises(InputError, match=words):
        fit(GROUPS, y, Options(**options))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_cell_that_is_not_finite_is_named_unless_its_row_has_no_weight(algorithm):
    X, y = problem("binomial")
    X[7, 2] = np.nan
    with pytest.raises(InputError, match="row 7, column 'x2'"):
        fit(X, y, Options(family="binomial"), algorithm=algorithm)
    assert fit(X, y, Options(family="binomial", weights=np.arange(120) != 7), algorithm=algorithm).converged


def test_sweeps_take_over_from_a_working_set_that_grows_too_large(monkeypatch):
    monkeypatch.setattr(screening, "MOST_COORDINATES", 70)
    (X, y), options = problem("binomial", 60, 400), Options(family="binomial", l1_ratio=0.2, n_lambdas=30, cv_folds=3)
    result = fit(X, y, options)
    assert result.path.coefficients[[-1]].nnz > 70
    assert worst_violation(X, y, options, result) <= 1e-5


def test_max_features_counts_coefficients():
    result = fit(*problem("multinomial", p=12), Options(family="multinomial", max_features=3))
    assert 0 < np.count_nonzero(result.coefficients) <= 3


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_fit_reports_its_progress_and_can_be_cancelled(algorithm):
    class Impatient(Control):
        def report(self, done):
            super().report(done)
            if 0.2 < self.progress < 0.8:
                self.cancel()

    with pytest.raises(Cancelled):
        fit(*problem("binomial"), Options(family="binomial"), Impatient(), algorithm)
