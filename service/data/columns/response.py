"""Which family a target calls for, and its values as that family takes them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from service.data.columns.categories import Category, level_names, loose, sorted_levels, with_numbers
from service.data.spelling import TRUTH, is_number, label
from service.data.table import tidy
from service.errors import TableError, listed, quoted
from service.options import ColumnOptions
from solver.arrays import Floats
from solver.options import MOST_CLASSES, FamilyName
from solver.results import Notice

Label = bool | int | float | str


@dataclass(frozen=True, eq=False)
class Response:
    """A target as the solver takes it."""

    family: FamilyName
    y: Floats  # classes are codes, in the order of `classes`
    classes: list[Label] | None = None
    warnings: Sequence[Notice] = ()


def few_values(y: Floats) -> frozenset[float]:
    """The distinct values if there are at most two, and otherwise three of them."""
    first = np.unique(y[:100])
    return frozenset((first if len(first) > 2 else np.unique(y))[:3].tolist())


def response(y: Floats | Category, options: ColumnOptions) -> Response:
    """By the option `family`, or else by what the target holds."""
    family, values = options.known_family, frozenset() if isinstance(y, Category) else few_values(y)
    if isinstance(y, Category):
        found = _classes(y, options)
    elif family == "multinomial" or (family in (None, "binomial") and _are_labels(values, options)):
        found = _classes(with_numbers(None, y), options)
    else:
        found = Response(family or "gaussian", y, [0, 1] if family == "binomial" else None)
    if options.positive_class is not None and (found.family != "binomial" or found.y is y):
        raise TableError(f"positive_class needs a target of two labels, and {_target(options)} is not one")
    return replace(found, warnings=family_notices(found.family, found.classes or [], values, options))


def family_notices(
    family: FamilyName, classes: Sequence[Label], values: frozenset[float], options: ColumnOptions
) -> list[Notice]:
    """What to say of a family that the caller did not name. `values` are as `few_values` gives them."""
    if options.family is not None:
        return []
    target = "y" if options.target is None else f"The {_target(options)}"
    if family == "binomial":
        undo = (
            "; for least squares, set family=gaussian"
            if not isinstance(classes[0], str)
            else "; `positive_class` names the other"
        )
        message = f"{target} has two classes, so the family is binomial, and predictions are the "
        message += f"probability of {quoted(class_name(classes[1]))}{undo}."
    elif family == "multinomial":
        message = f"{target} has {len(classes)} classes, so the family is multinomial: {listed(classes)}; "
        message += "check that each is meant."
    elif family == "cox":
        message = "There is an event_column, so the family is cox, and predictions are relative risks; "
        message += "for survival, predict with `times`."
    elif len(values) == 2:
        pair = " and ".join(map(label, sorted(values)))
        message = f"{target} is only ever {pair}, and was fitted by least squares; "
        message += "if those are classes, set family=binomial."
    else:
        return []
    return [Notice("family", message)]


def class_codes(y: Floats | Category, classes: Sequence[Label]) -> Floats:
    """New rows' targets as the codes of a model's classes. If those are 0 and 1, shares stay as they are."""
    if not isinstance(y, Category):
        if sorted(map(class_name, classes)) == ["0", "1"] and ((y >= 0) & (y <= 1)).all():
            return y if classes[1] else 1 - y
        y = with_numbers(None, y)
    names = list(map(class_name, classes))
    codes = [_position(str(level), names) for level in y.levels]
    if unknown := [y.levels[at] for at in np.unique(y.codes) if codes[at] is None]:
        raise TableError(f"the target holds {listed(unknown)}, but the model's classes are {listed(names)}")
    return np.array(codes, np.float64)[y.codes]


def class_name(value: Label) -> str:
    """A class as a table spells it."""
    return value if isinstance(value, str) else str(value).lower() if isinstance(value, bool) else label(value)


def _are_labels(values: frozenset[float], options: ColumnOptions) -> bool:
    """Whether numbers are two classes. A binomial target that lies within 0 and 1 is otherwise taken for shares."""
    if len(values) != 2:
        return False
    beyond_shares = options.family == "binomial" and (min(values) < 0 or max(values) > 1)
    return values == {0, 1} or beyond_shares or options.positive_class is not None


def _classes(y: Category, options: ColumnOptions) -> Response:
    y = with_numbers(y, np.full(len(y.codes), np.nan))  # without the levels that no row is left in
    spelled = level_names(y.levels)
    names, target = [str(name) for name in sorted_levels(list(set(spelled)))], _target(options)
    if len(names) == 1:
        raise TableError(f"{target} is {quoted(names[0])} in every row, so there is nothing to predict")
    if len(names) > MOST_CLASSES or (len(names) > 2 and 2 * np.count_nonzero(y.counts() == 1) > len(y.codes)):
        raise TableError(
            f"{target} has {len(names):,} different values in {len(y.codes):,} rows ({listed(names)}), too many to be "
            f"classes; a target is numbers, or at most {MOST_CLASSES} labels that repeat"
        )
    spellings = Counter(map(loose, names))
    if options.family != "multinomial" and (alike := [name for name in names if spellings[loose(name)] > 1]):
        raise TableError(
            f"{target} has labels that differ only in spelling, {listed(alike)}; spell each class one way, or set "
            "family=multinomial if they are different classes"
        )
    family = options.family or ("binomial" if len(names) == 2 else "multinomial")
    if family == "binomial" and len(names) > 2:
        raise TableError(f"family=binomial needs two classes, but {target} has {listed(names)}; set family=multinomial")
    if family == "binomial" and options.positive_class is not None:
        if (positive := _position(tidy(options.positive_class), names)) is None:
            raise TableError(f"positive_class is {quoted(options.positive_class)}, but {target} has {listed(names)}")
        names.append(names.pop(positive))
    codes = np.array([names.index(str(name)) for name in spelled], np.float64)
    return Response(family, codes[y.codes], _typed(names))


def _position(name: str, names: list[str]) -> int | None:
    """Of a class that is spelled so; or else of the only one that another program might have spelled so."""
    alike = [name] if name in names else [other for other in names if loose(other) == loose(name)]
    return names.index(alike[0]) if len(alike) == 1 else None


def _typed(names: list[str]) -> list[Label]:
    """Classes that are all truth values or all plain numbers are given back as such."""
    if all(name in TRUTH for name in names):
        return [name == "true" for name in names]
    values = [loose(name) if is_number(name) else name for name in names]
    if all(isinstance(value, float) and label(value) == name for value, name in zip(values, names, strict=True)):
        return [int(value) if float(value).is_integer() else value for value in values]
    return list(names)


def _target(options: ColumnOptions) -> str:
    return "y" if options.target is None else f"target {quoted(options.target)}"
