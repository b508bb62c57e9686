"""Learning the encoding of the training rows, and finding the features that an option names."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Literal

import numpy as np

from service.data.columns.calendar import LEVELS
from service.data.columns.categories import similar, sorted_levels
from service.data.columns.rows import Interpreter
from service.data.columns.summary import Levels, Summary
from service.data.columns.survey import Findings, about_columns
from service.data.encoding.inputs import OTHER_LEVEL, CalendarColumn, CategoryColumn, Column, Inputs, repeated
from service.data.encoding.terms import Curve, named_terms
from service.data.table import Names, suggestion
from service.errors import TableError, counted, listed, quoted
from service.options import PER_FEATURE, FitOptions
from solver.arrays import Floats, Indices
from solver.results import Notice


def learn_inputs(interpreter: Interpreter, found: Findings) -> tuple[Inputs, list[Notice]]:
    """The encoding to store in the model, and every warning about the rows and their columns."""
    header, roles = interpreter.header, interpreter.roles
    columns = {
        column["name"]: column
        for column in _encoded(found.summary, found.unused, interpreter.options.min_level_rows or 0)
    }
    inputs = Inputs.model_construct(
        columns=[columns.get(name) or {"name": name, "kind": "unused"} for name in header.slots],
        calendar=list(_calendar(interpreter, found, columns)) or None,
        log_target=interpreter.options.log_target or None,
        target=roles.get("target"),
        offset_column=roles.get("offset_column"),
        exposure_column=roles.get("exposure_column"),
        added_means={roles[role]: float(total / weight) for role, (total, weight) in found.added.items()} or None,
        event_column=roles.get("event_column"),
        weight_column=roles.get("weight_column"),
        named=header.named,
        na_values=interpreter.options.na_values or [],
        na_default=False if interpreter.options.na_default is False else None,
        units=dict(sorted(found.schema.units.items())) or None,
        encoding=header.encoding,
        decimal=found.schema.decimal,
        date_order=found.schema.date_order,
        first_index=header.first_index,
    )
    if found.summary.levels or inputs.calendar:
        refuse_repeated(inputs)
    if not inputs.feature_names:
        why = f"; {listed(sorted(found.unused))} hold only identifiers (see `categorical`) or nothing"
        raise TableError(f"the data has no column left to use as a feature{why if found.unused else ''}")
    missing = {name: count for name, count in found.summary.missing().items() if name in columns}
    return inputs, [*found.warnings, *_notices(inputs, missing)]


def imputed(missing: Mapping[str, int]) -> list[Notice]:
    """The warning about missing numbers and dates, which are counted by column."""
    lead = "Missing values were replaced by the training mean; fill them in where that would mislead (cells)"
    return about_columns("imputed", lead, missing)


def per_feature(inputs: Inputs, options: FitOptions) -> dict[str, Floats]:
    """The options that map names to numbers, each as one number per feature."""
    given = {option: values for option in PER_FEATURE if (values := getattr(options, option)) is not None}
    return {option: _spread(inputs, option, values) for option, values in given.items()}


def _encoded(summary: Summary, unused: Collection[str], least_rows: int) -> Iterator[Column]:
    means = np.divide(summary.sums, summary.weights, out=np.zeros_like(summary.sums), where=summary.weights > 0)
    if not (finite := np.isfinite(means)).all():
        raise TableError(f"column {quoted(summary.names[finite.argmin()])} holds numbers too large to add; rescale it")
    ranges = summary.extremes.low.tolist(), summary.extremes.high.tolist()
    for name, mean, low, high in zip(summary.names, means.tolist(), *ranges, strict=True):
        if name not in unused:
            kind: Literal["date", "number"] = "date" if name in summary.dates else "number"
            yield {"name": name, "kind": kind, "mean": mean, "min": low, "max": high}
    yield from (_category(name, own, least_rows) for name, own in summary.levels.items() if name not in unused)


def _category(name: str, found: Levels, least_rows: int) -> CategoryColumn:
    levels, weights = sorted_levels(list(found.rows)), found.weights
    column: CategoryColumn = {"name": name, "kind": "category", "levels": levels, "means": []}
    if any(found.rows[level] < least_rows for level in levels):
        rare = dict.fromkeys(level for level in levels if found.rows[level] < least_rows or level == OTHER_LEVEL)
        column |= {"levels": [*(level for level in levels if level not in rare), OTHER_LEVEL], "other": list(rare)}
        weights = Counter({**weights, OTHER_LEVEL: sum(map(weights.__getitem__, rare))})
    total = found.weights.total()
    return column | {"means": [min(weights[level] / total, 1.0) for level in column["levels"]]}


def _calendar(interpreter: Interpreter, found: Findings, columns: Mapping[str, Column]) -> Iterator[CalendarColumn]:
    """The parts in which the dates vary."""
    if others := [
        name for name in interpreter.named_by("calendar") if name not in columns or name not in found.summary.dates
    ]:
        raise TableError(f"calendar: {listed(others)} must be features that hold dates")
    for (name, part), own in found.calendar.items():
        levels = [level for level in (*LEVELS[part], None) if level in own.rows]
        if name in columns and len(levels) - (None in levels) > 1:
            means = [own.weights[level] / own.weights.total() for level in levels]
            yield {
                "name": f"{part}({name})",
                "kind": "category",
                "levels": levels,
                "means": means,
                "column": name,
                "part": part,
            }


def with_named_terms(
    inputs: Inputs, interpreter: Interpreter, distinct: Callable[[str], tuple[Floats, Indices]]
) -> Inputs:
    """With the curves and products that the options name. `distinct` gives a column's values, and the rows of each."""
    names, pairs = interpreter.named_by("curves"), interpreter.options.named_by("interactions")
    if not names and not pairs:
        return inputs
    numbers = {
        column["name"]: column for column in inputs.columns if column["kind"] == "number" or column["kind"] == "date"
    }
    if others := [name for name in names if name not in numbers]:
        raise TableError(f"curves: {listed(others)} must be features that hold numbers or dates")
    inputs = inputs.with_terms(
        named_terms(inputs, [Curve(numbers[name], *distinct(name)) for name in names], pairs), names
    )
    refuse_repeated(inputs)
    return inputs


def refuse_repeated(inputs: Inputs) -> None:
    """Refuse two features of one name, as a column called `a*b` or `town=Ayr` may give."""
    if (
        name := repeated(inputs.feature_names) or repeated([column["name"] for column in inputs.variables])
    ) is not None:
        raise TableError(f"more than one feature is named {quoted(name)}; rename a column or a level")


def _notices(inputs: Inputs, missing: Mapping[str, int]) -> Iterator[Notice]:
    categories = {column["name"]: column["levels"] for column in inputs.columns if column["kind"] == "category"}
    dates = [column["name"] for column in inputs.columns if column["kind"] == "date"]
    lead = "These columns became indicators, one per level or one for two; name any quantity in `numeric` (levels)"
    yield from about_columns("categorical", lead, {name: len(levels) for name, levels in categories.items()})
    lead = "These columns were read as dates, in days since 1970; for an effect of each date, name it in `categorical`"
    yield from about_columns("dates", lead, dates)
    lead = "These columns were read as numbers, per cent as a share and times in days; name labels in `categorical`"
    yield from about_columns("units", lead, list(inputs.units or ()))
    yield from imputed({name: count for name, count in missing.items() if name not in categories})
    lead = "Missing values became a level of their own; set missing=drop to leave their rows out (cells)"
    yield from about_columns("missing_level", lead, {name: missing[name] for name in categories if name in missing})
    alike = [f"{listed(found)} in {quoted(name)}" for name, levels in categories.items() if (found := similar(levels))]
    if alike:
        message = f"Levels that differ only in letter case or punctuation were kept apart: {'; '.join(alike[:3])}"
        more = f"; and others in {counted(len(alike) - 3, 'column')}" if len(alike) > 3 else ""
        yield Notice("similar_levels", f"{message}{more}. If they are one level, spell it one way.", "doubt")


def _spread(inputs: Inputs, option: str, values: Mapping[str, float]) -> Floats:
    """A column's name reaches every feature made from it; a feature's own name has the last word.

    A product takes the stricter of its two columns' values: the larger factor, and the bound nearer to 0.
    """
    columns, features = [column["name"] for column in inputs.columns], inputs.feature_names
    known, used = [*dict.fromkeys([*columns, *features])], set(features).union(*inputs.owners)
    names, given = Names(set(known)), dict[str, float]()
    for name, value in values.items():
        found = names.find(name)
        if found is None:
            raise TableError(f"{option}: there is no column or feature {quoted(name)}; {suggestion(name, known)}")
        if found not in used:
            raise TableError(f"{option}: the column {quoted(name)} is not a feature of this fit")
        if found in given:
            raise TableError(f"{option} names {quoted(found)} twice")
        given[found] = value
    stricter, default = min if option == "upper_bounds" else max, PER_FEATURE[option]
    by_column = (stricter(given.get(name, default) for name in own) for own in inputs.owners)
    return np.array(list(map(given.get, features, by_column, strict=True)), np.float64)
