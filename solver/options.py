"""What a caller can ask of a fit, and which requests contradict each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral, Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from solver.errors import InputError

Selection = Literal["min", "1se", "aic", "bic"]

DEFAULT_POINTS = 100
DEFAULT_FOLDS = 10

_TYPES = (
    (Integral, "a whole number", ("n_lambdas", "max_features", "cv_folds", "seed")),
    (Real, "a number", ("lambda_", "lambda_min_ratio", "l1_budget", "tol", "l1_ratio")),
    ((Integral, np.bool_), "True or False", ("exact_path", "relax", "standardize", "fit_intercept", "positive")),
)
_FOLD_SOURCES = ("fold_ids", "groups", "times")
_CROSS_VALIDATION = ("cv_folds", *_FOLD_SOURCES, "l1_ratios", "relax")
_CONFLICTS = (
    *((fixed, other) for fixed in ("lambda_", "l1_budget") for other in (*_CROSS_VALIDATION, "select", "max_features")),
    *combinations(_FOLD_SOURCES, 2),
    *(("exact_path", other) for other in ("relax", "positive", "lower_bounds", "upper_bounds", "l1_ratios")),
    ("lambda_", "l1_budget"),
    ("lambdas", "n_lambdas"),
    ("lambdas", "lambda_min_ratio"),
    ("fold_ids", "cv_folds"),
    ("l1_ratio", "l1_ratios"),
)


@dataclass(frozen=True, eq=False)
class Options:
    """The options of `docs/api.md`, with arrays in place of column names. None means the default."""

    lambda_: float | None = None
    lambdas: ArrayLike | None = None
    n_lambdas: int | None = None
    lambda_min_ratio: float | None = None
    select: Selection | None = None
    max_features: int | None = None
    l1_budget: float | None = None
    exact_path: bool = False
    relax: bool = False

    cv_folds: int | None = None
    seed: int = 0
    standardize: bool = True
    fit_intercept: bool = True
    tol: float = 1e-5

    # One value per row. Folds and groups are any sortable labels; times are numbers.
    weights: ArrayLike | None = None
    offset: ArrayLike | None = None
    fold_ids: ArrayLike | None = None
    groups: ArrayLike | None = None
    times: ArrayLike | None = None

    l1_ratio: float | None = None
    l1_ratios: Sequence[float] | None = None
    positive: bool = False
    # One value per feature. Bounds are in the caller's units, infinite where there is none.
    penalty_factors: ArrayLike | None = None
    lower_bounds: ArrayLike | None = None
    upper_bounds: ArrayLike | None = None
    feature_names: Sequence[str] | None = None  # used only in messages

    def __post_init__(self) -> None:
        self._check_types()
        self._check_ranges()
        self._check_conflicts()

    @property
    def ratios(self) -> tuple[float, ...]:
        """The L1 shares to fit."""
        if self.l1_ratios is not None:
            return tuple(dict.fromkeys(map(float, self.l1_ratios)))
        return (1.0 if self.l1_ratio is None else float(self.l1_ratio),)

    @property
    def cross_validates(self) -> bool:
        """Whether folds choose λ."""
        return self.lambda_ is None and self.l1_budget is None and self.select not in ("aic", "bic")

    @property
    def n_points(self) -> int:
        """The length of the grid, before any extension."""
        return (self.n_lambdas or DEFAULT_POINTS) if self.lambdas is None else int(np.size(self.lambdas))

    def name(self, feature: int) -> str:
        """A feature as messages spell it."""
        name = f"x{feature}" if self.feature_names is None else self.feature_names[feature]
        return repr(name if len(name) <= 60 else name[:60] + "…")

    def _given(self, option: str) -> bool:
        value = getattr(self, option)
        return value is not None and value is not False

    def _check_types(self) -> None:
        for kinds, noun, options in _TYPES:
            for option in options:
                value, optional = getattr(self, option), getattr(Options, option) is None
                if not (isinstance(value, kinds) or (optional and value is None)):
                    raise InputError(f"{option.rstrip('_')} must be {noun}, not {value!r:.40}")
        for option in ("lambdas", "l1_ratios"):
            try:
                flat = (values := getattr(self, option)) is None or np.asarray(values, dtype=float).ndim == 1
            except (TypeError, ValueError):
                flat = False
            if not flat:
                raise InputError(f"{option} must be a list of numbers")

    def _check_ranges(self) -> None:
        grid = np.asarray([1.0] if self.lambdas is None else self.lambdas, dtype=float)
        rules = (
            (self.lambda_ is None or 0 <= self.lambda_ < np.inf, "lambda must be a finite number, 0 or more"),
            (
                grid.size > 0 and bool(np.all((grid >= 0) & (grid < np.inf))),
                "lambdas must be a list of finite numbers, each 0 or more",
            ),
            (self.n_lambdas is None or self.n_lambdas >= 1, "n_lambdas must be at least 1"),
            (self.lambda_min_ratio is None or 0 < self.lambda_min_ratio < 1, "lambda_min_ratio must lie in (0, 1)"),
            (self.select in (None, "min", "1se", "aic", "bic"), "select must be min, 1se, aic or bic"),
            (self.max_features is None or self.max_features >= 0, "max_features must be 0 or more"),
            (self.l1_budget is None or 0 <= self.l1_budget < np.inf, "l1_budget must be a finite number, 0 or more"),
            (self.cv_folds is None or self.cv_folds >= 2, "cv_folds must be at least 2"),
            (self.seed >= 0, "seed must be 0 or more"),
            (0 < self.tol < 1, "tol must lie in (0, 1)"),
            (len(self.ratios) > 0, "l1_ratios must not be empty"),
            (all(0 <= ratio <= 1 for ratio in self.ratios), "l1_ratio and l1_ratios must lie in [0, 1]"),
        )
        for holds, message in rules:
            if not holds:
                raise InputError(message)

    def _check_conflicts(self) -> None:
        for first, second in _CONFLICTS:
            if self._given(first) and self._given(second):
                raise InputError(f"{first.rstrip('_')} cannot be combined with {second}")
        if self.select in ("aic", "bic"):
            for option in filter(self._given, _CROSS_VALIDATION):
                raise InputError(f"select={self.select} does not cross-validate, so cannot be combined with {option}")
        if self.ratios != (1.0,):
            for option in filter(self._given, ("exact_path", "l1_budget")):
                raise InputError(f"{option} is for the lasso, so cannot be combined with an l1_ratio below 1")
        if self.max_features is not None and 0.0 in self.ratios:
            raise InputError("max_features cannot be combined with l1_ratio 0: ridge keeps every feature")
