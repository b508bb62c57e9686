"""Learning the encoding of the training rows, and finding the features that an option names."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from service.data.columns.categories import sorted_levels
from service.data.columns.rows import Interpreter
from service.data.columns.summary import Levels, Summary
from service.data.columns.survey import Findings, about_columns
from service.data.encoding.inputs import CategoryColumn, Column, Inputs, features_of, repeated
from service.data.table import Names, suggestion
from service.errors import TableError, listed, quoted
from service.options import PER_FEATURE, FitOptions
from solver.arrays import Floats
from solver.results import Notice


def learn_inputs(interpreter: Interpreter, found: Findings) -> tuple[Inputs, list[Notice]]:
    """The encoding to store in the model, and every warning about the rows and their columns."""
    header, roles = interpreter.header, interpreter.roles
    columns = {column["name"]: column for column in _encoded(found.summary, found.unused)}
    inputs = Inputs.model_construct(
        columns=[columns.get(name) or {"name": name, "kind": "unused"} for name in header.slots],
        target=roles.get("target"),
        offset_column=roles.get("offset_column"),
        exposure_column=roles.get("exposure_column"),
        event_column=roles.get("event_column"),
        weight_column=roles.get("weight_column"),
        named=header.named,
        na_values=interpreter.options.na_values or [],
        decimal=found.schema.decimal,
        date_order=found.schema.date_order,
        first_index=header.first_index,
    )
    if found.summary.levels and (name := repeated(inputs.feature_names)) is not None:
        raise TableError(f"more than one feature is named {quoted(name)}; rename a column or a level")
    if not inputs.feature_names:
        why = f"; {listed(sorted(found.unused))} hold only identifiers (see `categorical`) or nothing"
        raise TableError(f"the data has no column left to use as a feature{why if found.unused else ''}")
    missing = {name: count for name, count in found.summary.missing().items() if name in columns}
    return inputs, [*found.warnings, *_notices(inputs, missing)]


def imputed(missing: Mapping[str, int]) -> list[Notice]:
    """The warning about missing numbers and dates, which are counted by column."""
    return about_columns(
        "imputed", "Missing values were replaced by the training mean, in these columns (cells)", missing
    )


def per_feature(inputs: Inputs, options: FitOptions) -> dict[str, Floats]:
    """The options that map names to numbers, each as one number per feature."""
    given = {option: values for option in PER_FEATURE if (values := getattr(options, option)) is not None}
    return {option: _spread(inputs, option, values) for option, values in given.items()}


def _encoded(summary: Summary, unused: Collection[str]) -> Iterator[Column]:
    means = np.divide(summary.sums, summary.weights, out=np.zeros_like(summary.sums), where=summary.weights > 0)
    if not (finite := np.isfinite(means)).all():
        raise TableError(f"column {quoted(summary.names[finite.argmin()])} holds numbers too large to add; rescale it")
    for name, mean in zip(summary.names, means.tolist(), strict=True):
        if name not in unused:
            yield {"name": name, "kind": "date" if name in summary.dates else "number", "mean": mean}
    yield from (_category(name, levels) for name, levels in summary.levels.items() if name not in unused)


def _category(name: str, found: Levels) -> CategoryColumn:
    levels, total = sorted_levels(list(found.rows)), found.weights.total()
    return {"name": name, "kind": "category", "levels": levels, "means": [found.weights[at] / total for at in levels]}


def _notices(inputs: Inputs, missing: Mapping[str, int]) -> Iterator[Notice]:
    categories = {column["name"]: column["levels"] for column in inputs.columns if column["kind"] == "category"}
    dates = [column["name"] for column in inputs.columns if column["kind"] == "date"]
    lead = "These columns became indicators, one per level or one for two levels (levels)"
    yield from about_columns("categorical", lead, {name: len(levels) for name, levels in categories.items()})
    yield from about_columns("dates", "These columns were read as dates, in days since 1970", dates)
    yield from imputed({name: count for name, count in missing.items() if name not in categories})
    lead = "Missing values became a level of their own, in these columns (cells)"
    yield from about_columns("missing_level", lead, {name: missing[name] for name in categories if name in missing})
    alike = [name for name, levels in categories.items() if len({at and at.casefold() for at in levels}) < len(levels)]
    yield from about_columns("similar_levels", "Levels that differ only in letter case were kept apart, in", alike)


def _spread(inputs: Inputs, option: str, values: Mapping[str, float]) -> Floats:
    """A column's name reaches all its indicators; an indicator's own name has the last word."""
    reach: dict[str, slice] = {}
    start = 0
    for column in inputs.columns:
        reach[column["name"]] = slice(start, start := start + len(features_of(column)))
    indicators = {name: slice(at, at + 1) for at, name in enumerate(inputs.feature_names) if name not in reach}
    reach |= indicators
    names = Names(reach)
    given: dict[str, float] = {}
    for name, value in values.items():
        found = names.find(name)
        if found is None:
            raise TableError(f"{option}: there is no column or feature {quoted(name)}; {suggestion(name, list(reach))}")
        if reach[found].start == reach[found].stop:
            raise TableError(f"{option}: the column {quoted(name)} is not a feature of this fit")
        if found in given:
            raise TableError(f"{option} names {quoted(found)} twice")
        given[found] = value
    spread = np.full(start, PER_FEATURE[option], dtype=np.float64)
    for name in sorted(given, key=indicators.__contains__):
        spread[reach[name]] = given[name]
    return spread
