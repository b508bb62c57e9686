"""What a caller can ask of a fit. Each option is declared once, with its type, its range and the fits that it suits.

The service builds its request schema from these declarations, so their descriptions are those of the HTTP API.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from math import inf
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from solver.errors import InputError

Selection = Literal["min", "1se", "aic", "bic"]
FamilyName = Literal["gaussian", "binomial", "multinomial", "poisson", "tweedie", "gamma", "cox"]
Algorithm = Literal["tall", "wide", "sweeps"]
ChosenBy = Literal[Selection, "lambda", "l1_budget"]

# The kinds of fit that an option may need: λ is chosen by a rule; it is chosen by folds; no ridge term; a dense X;
# squared error; the Tweedie family; one η for each row.
Need = Literal["selection", "folds", "lasso", "dense", "gaussian", "tweedie", "one output"]

DEFAULT_POINTS = 100
DEFAULT_FOLDS = 10
MOST_CLASSES = 100


@dataclass(frozen=True)
class Range:
    """A condition on a value, and the words that follow "must" when it fails."""

    holds: Callable[[Any], object]
    words: str


@dataclass(frozen=True)
class Declaration:
    """All that is known of one option. An array, which is checked against the data, has no `kind`."""

    kind: Any = None
    description: str = ""
    within: Range | None = None
    needs: tuple[Need, ...] = ()
    excludes: tuple[str, ...] = ()


def declare(kind: Any = None, description: str = "", *, default: Any = None, **rest: Any) -> Any:
    return field(default=default, metadata={"declaration": Declaration(kind, description, **rest)})


def _at_least(least: int) -> Range:
    return Range(lambda value: value >= least, f"be at least {least}" if least else "be 0 or more")


def _each(within: Range, words: str) -> Range:
    """For an interval, which holds a list if it holds its least and its greatest value."""

    def holds(values: Any) -> object:
        return len(values) and within.holds(np.min(values)) and within.holds(np.max(values))

    return Range(holds, f"be a list of {words}, and not empty")


def _is_list(value: Any) -> bool:
    try:
        return np.ndim(value) == 1 and np.asarray(value).dtype.kind in "iuf"
    except ValueError:
        return False


_SIZE = Range(lambda value: 0 <= value < inf, "be a finite number, 0 or more")
_SHARE = Range(lambda value: 0 <= value <= 1, "lie in [0, 1]")
_FRACTION = Range(lambda value: 0 < value < 1, "lie in (0, 1)")
_KINDS = {
    int: Range(lambda value: isinstance(value, Integral), "be a whole number"),
    float: Range(lambda value: isinstance(value, Real), "be a number"),
    bool: Range(lambda value: isinstance(value, Integral | np.bool_), "be True or False"),
    list[float]: Range(_is_list, "be a list of numbers"),
    Selection: Range(lambda value: value in get_args(Selection), "be min, 1se, aic or bic"),
    FamilyName: Range(lambda value: value in get_args(FamilyName), f"be one of {', '.join(get_args(FamilyName))}"),
}


def _quoted(name: str) -> str:
    return repr(name if len(name) <= 60 else name[:60] + "…")


@dataclass(frozen=True, eq=False, kw_only=True)
class Parameters:
    """The options that hold no data. They are all that the algorithms see. None means the default."""

    family: FamilyName = declare(
        FamilyName,
        "The kind of target. By default two labels, or 0 and 1, are `binomial`; more labels are `multinomial`; an "
        "`event_column` means `cox`; and other numbers are `gaussian`.",
        default="gaussian",
    )
    tweedie_power: float | None = declare(
        float,
        "The variance goes as the mean to this power. Default 1.5.",
        within=Range(lambda value: 1 < value < 2, "lie between 1 (which is poisson) and 2 (which is gamma)"),
        needs=("tweedie",),
    )

    lambda_: float | None = declare(
        float,
        "Fit at exactly this λ, without cross-validation; 0 is no penalty.",
        within=_SIZE,
        excludes=("l1_budget",),
    )
    lambdas: ArrayLike | None = declare(
        list[float],
        "The grid of λ, in place of the default one.",
        within=_each(_SIZE, "finite numbers, each 0 or more"),
        excludes=("n_lambdas", "lambda_min_ratio"),
    )
    n_lambdas: int | None = declare(int, "The number of points on the grid. Default 100.", within=_at_least(1))
    lambda_min_ratio: float | None = declare(
        float,
        "The grid's end as a share of λmax. Default 1e-4 with more rows than features, else 1e-2; "
        "lower if a ridge term needs it.",
        within=_FRACTION,
    )
    select: Selection | None = declare(
        Selection,
        "How λ is chosen: the least cross-validated error (`min`, the default), the largest λ within "
        "one standard error of it (`1se`), or an information criterion (`aic`, `bic`).",
        needs=("selection",),
    )
    max_features: int | None = declare(
        int, "The model never has more non-zero coefficients than this.", within=_at_least(0), needs=("selection",)
    )
    l1_budget: float | None = declare(
        float,
        "Solve the constrained form, Σ f·s·|β| ≤ this, exactly; the answer reports its λ.",
        within=_SIZE,
        needs=("lasso", "gaussian"),
    )
    exact_path: bool = declare(
        bool,
        "Add every knot to the path, so that predictions are exact at any λ. Default false.",
        default=False,
        needs=("lasso", "dense", "gaussian"),
        excludes=("relax", "positive", "lower_bounds", "upper_bounds", "l1_ratios"),
    )
    relax: bool = declare(
        bool,
        "Blend with the unpenalised refit on each support, by cross-validation. Default false.",
        default=False,
        needs=("folds",),
    )

    cv_folds: int | None = declare(
        int, "The number of folds. Default 10, or the rows if fewer.", within=_at_least(2), needs=("folds",)
    )
    seed: int = declare(int, "Seeds the shuffling of rows into folds. Default 0.", default=0, within=_at_least(0))
    standardize: bool = declare(bool, "Penalise standardised coefficients. Default true.", default=True)
    fit_intercept: bool = declare(bool, "Fit an unpenalised intercept. Default true.", default=True)
    tol: float = declare(
        float, "The largest `kkt_violation` that counts as converged. Default 1e-5.", default=1e-5, within=_FRACTION
    )

    l1_ratio: float | None = declare(
        float, "The penalty's L1 share: 1, the default, is lasso; 0 is ridge.", within=_SHARE, excludes=("l1_ratios",)
    )
    l1_ratios: Sequence[float] | None = declare(
        list[float], "L1 shares to cross-validate.", within=_each(_SHARE, "numbers in [0, 1]"), needs=("folds",)
    )
    positive: bool = declare(bool, "Allow no negative coefficient. Default false.", default=False)
    stability: bool = declare(
        bool,
        "Also fit 100 half-samples, to find the features that can be trusted: `stable_features`. Default false.",
        default=False,
    )

    # Used only in messages.
    feature_names: Sequence[str] | None = declare()
    class_names: Sequence[str] | None = declare()

    @property
    def ratios(self) -> tuple[float, ...]:
        """The L1 shares to fit."""
        if self.l1_ratios is not None:
            return tuple(dict.fromkeys(map(float, self.l1_ratios)))
        return (1.0 if self.l1_ratio is None else float(self.l1_ratio),)

    @property
    def power(self) -> float:
        """For a family with the log link, the power of the mean that the variance goes as."""
        return {"poisson": 1.0, "gamma": 2.0}.get(self.family, self.tweedie_power or 1.5)

    @property
    def chosen_by(self) -> ChosenBy:
        """The rule, or the option, that settles λ."""
        if self.lambda_ is not None:
            return "lambda"
        return "l1_budget" if self.l1_budget is not None else self.select or "min"

    @property
    def selects(self) -> bool:
        """Whether a rule chooses λ."""
        return self.chosen_by in get_args(Selection)

    @property
    def cross_validates(self) -> bool:
        """Whether that rule needs folds."""
        return self.chosen_by in ("min", "1se")

    @property
    def n_points(self) -> int:
        """The length of the grid, before any extension."""
        return (self.n_lambdas or DEFAULT_POINTS) if self.lambdas is None else int(np.size(self.lambdas))

    def name(self, feature: int) -> str:
        """A feature as messages spell it."""
        return _quoted(f"x{feature}" if self.feature_names is None else self.feature_names[feature])

    def class_name(self, code: int) -> str:
        """A class as messages spell it."""
        return str(code) if self.class_names is None else _quoted(self.class_names[code])


@dataclass(frozen=True, eq=False, kw_only=True)
class Options(Parameters):
    """The options of `docs/api.md`, with arrays in place of column names. A fit takes the arrays out at its start."""

    # One value per row. Folds and groups are any sortable labels; times are numbers.
    weights: ArrayLike | None = declare()
    offset: ArrayLike | None = declare(needs=("one output",))
    fold_ids: ArrayLike | None = declare(needs=("folds",), excludes=("groups", "times", "cv_folds"))
    groups: ArrayLike | None = declare(needs=("folds",), excludes=("times",))
    times: ArrayLike | None = declare(needs=("folds",))

    # One value per feature. Bounds are in the caller's units, infinite where there is none.
    penalty_factors: ArrayLike | None = declare()
    lower_bounds: ArrayLike | None = declare()
    upper_bounds: ArrayLike | None = declare()

    # The last columns of X may have been chosen by looking at y. Then each split has chosen for itself, and this says
    # which it may use: a row for each of `solver.pilots`, and a column for each of them. The result leaves out those
    # that the first, which has every row, did not choose.
    searched: ArrayLike | None = declare()

    def __post_init__(self) -> None:
        for name, declared in DECLARATIONS.items():
            self._check_value(name, declared)
        self._check_conflicts()

    def refuse(self, message: str, *unmet: Need) -> None:
        """Refuse the options that need a kind of fit that this is not. `message` has a `{}` for the option's name."""
        if unsuited := [option for option in self._given() if set(unmet) & set(DECLARATIONS[option].needs)]:
            raise InputError(message.format(unsuited[0]))

    def _given(self) -> list[str]:
        return [option for option, value in vars(self).items() if value is not None and value is not False]

    def _check_value(self, option: str, declared: Declaration) -> None:
        value, name = getattr(self, option), option.rstrip("_")
        if declared.kind is None or (value is None and getattr(Options, option) is None):
            return
        if not _KINDS[declared.kind].holds(value):
            raise InputError(f"{name} must {_KINDS[declared.kind].words}, not {value!r:.40}")
        if declared.within and not declared.within.holds(value):
            raise InputError(f"{name} must {declared.within.words}")

    def _check_conflicts(self) -> None:
        given = self._given()
        for option in given:
            if clashes := [other for other in DECLARATIONS[option].excludes if other in given]:
                raise InputError(f"{option.rstrip('_')} cannot be combined with {clashes[0]}")
        if not self.selects:
            self.refuse(f"{self.chosen_by} cannot be combined with {{}}", "selection", "folds")
        elif not self.cross_validates:
            self.refuse(f"select={self.select} does not cross-validate, so cannot be combined with {{}}", "folds")
        if self.ratios != (1.0,):
            self.refuse("{} is for the lasso, so cannot be combined with an l1_ratio below 1", "lasso")
        if self.family != "gaussian":
            self.refuse(f"{{}} is only for family=gaussian, and this fit is {self.family}", "gaussian")
        if self.family != "tweedie":
            self.refuse("{} is only for family=tweedie", "tweedie")
        if self.family == "multinomial":
            self.refuse("{} cannot be combined with family=multinomial: it would raise every class alike", "one output")
        if 0.0 in self.ratios and (counting := [option for option in ("max_features", "stability") if option in given]):
            raise InputError(f"{counting[0]} cannot be combined with l1_ratio 0: ridge keeps every feature")


DECLARATIONS: dict[str, Declaration] = {option.name: option.metadata["declaration"] for option in fields(Options)}
