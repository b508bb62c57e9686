"""Learning the encoding of the training rows, and finding the features that an option names."""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal

import numpy as np

from service.data.columns.categories import similar, sorted_levels
from service.data.columns.rows import Interpreter
from service.data.columns.summary import Levels, Summary
from service.data.columns.survey import Findings, about_columns
from service.data.encoding.inputs import CategoryColumn, Column, Inputs, features_of, repeated
from service.data.table import Names, suggestion
from service.errors import TableError, counted, listed, quoted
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
        na_default=False if interpreter.options.na_default is False else None,
        units=dict(sorted(found.schema.units.items())) or None,
        encoding=header.encoding,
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
    lead = "Missing values were replaced by the training mean; fill them in where that would mislead (cells)"
    return about_columns("imputed", lead, missing)


def per_feature(inputs: Inputs, options: FitOptions) -> dict[str, Floats]:
    """The options that map names to numbers, each as one number per feature."""
    given = {option: values for option in PER_FEATURE if (values := getattr(options, option)) is not None}
    return {option: _spread(inputs, option, values) for option, values in given.items()}


def _encoded(summary: Summary, unused: Collection[str]) -> Iterator[Column]:
    means = np.divide(summary.sums, summary.weights, out=np.zeros_like(summary.sums), where=summary.weights > 0)
    if not (finite := np.isfinite(means)).all():
        raise TableError(f"column {quoted(summary.names[finite.argmin()])} holds numbers too large to add; rescale it")
    ranges = summary.extremes.low.tolist(), summary.extremes.high.tolist()
    for name, mean, low, high in zip(summary.names, means.tolist(), *ranges, strict=True):
        if name not in unused:
            kind: Literal["date", "number"] = "date" if name in summary.dates else "number"
            yield {"name": name, "kind": kind, "mean": mean, "min": low, "max": high}
    yield from (_category(name, levels) for name, levels in summary.levels.items() if name not in unused)


def _category(name: str, found: Levels) -> CategoryColumn:
    levels, total = sorted_levels(list(found.rows)), found.weights.total()
    return {"name": name, "kind": "category", "levels": levels, "means": [found.weights[at] / total for at in levels]}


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
