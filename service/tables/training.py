"""From a request's data to the arrays that the solver fits."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csc_array

from service.tables import notices
from service.tables.categories import Category
from service.tables.cells import interpret, single
from service.tables.design import Plan
from service.tables.errors import TableError, listed, quoted
from service.tables.inputs import Inputs, features_of, repeated
from service.tables.kinds import Kind
from service.tables.limits import Limits
from service.tables.notation import Notation
from service.tables.options import ColumnOptions, ReadOptions
from service.tables.reading import read
from service.tables.roles import Roles, hints_for
from service.tables.sources import Source
from service.tables.summary import Summary, summarise
from service.tables.table import Names, Table, suggestion
from service.tables.targets import check_length, rows, targets
from service.tables.totals import refuse_totals
from solver.arrays import Floats, Indices, Mask
from solver.folds import UNTESTED, untested
from solver.results import Notice

# The columns that give the solver one value per row, and how each is read.
_PER_ROW: dict[str, Kind | None] = {
    "offset_column": "number",
    "fold_column": "category",
    "group_column": "category",
    "time_column": None,
}


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that count, encoded. Every array has one entry per row of `X`."""

    X: Floats | csc_array
    y: Floats
    weights: Floats | None
    offset: Floats | None
    fold_ids: Indices | None
    groups: Indices | None
    times: Floats | None
    inputs: Inputs
    warnings: tuple[Notice, ...]

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of `X`."""
        return self.inputs.feature_names


def training_set(
    source: Source,
    read_options: ReadOptions,
    column_options: ColumnOptions,
    y: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    fold_ids: ArrayLike | None = None,
    limits: Limits | None = None,
) -> TrainingSet:
    """Read a table, learn its encoding and apply it. `y` may hold None or NaN for a missing target."""
    lists = (("y", y, "target"), ("weights", weights, "weight_column"), ("fold_ids", fold_ids, "fold_column"))
    for option, given, column in lists:
        if given is not None and getattr(column_options, column) is not None:
            raise TableError(f"{option} cannot be combined with {column}")
    limits, policy = limits or Limits(), column_options.missing or "impute"
    table = read(source, read_options, hints_for(column_options), limits)
    roles, notation = Roles.of(table, column_options), Notation(table, read_options)
    refuse_totals(table, notation, roles.special.get("target"))

    target, weight = roles.special.get("target", y), roles.special.get("weight_column", weights)
    counted = targets(table, notation, target, weight, drop_unweighted=policy == "drop")
    cells = interpret(counted.table, roles.features, notation)
    columns, gaps = per_row_columns(counted.table, roles, notation)
    per_row: dict[str, NDArray[Any]] = {
        option: _codes(column, option) if isinstance(column, Category) else column for option, column in columns.items()
    }
    per_row |= {"y": counted.y} | ({} if counted.weights is None else {"weights": counted.weights})
    if fold_ids is not None:
        per_row["fold_column"] = _fold_ids(table, fold_ids)[counted.kept]

    summary = summarise(cells, counted.weights)
    unused, warnings = left_out(summary, roles.categorical)
    if policy != "impute":
        gaps |= {name: found for name, found in cells.missing().items() if name not in unused}
    if gaps:
        complete = complete_rows(counted.table, gaps, refuse=policy != "drop")
        notice = incomplete({name: len(found) for name, found in gaps.items()}, len(complete), int(complete.sum()))
        cells, per_row = cells.keep(complete), {name: values[complete] for name, values in per_row.items()}
        summary, warnings = summarise(cells, per_row.get("weights")), [*warnings, *notice]

    inputs = learn_inputs(table, roles, notation, summary, unused)
    return TrainingSet(
        X=Plan(inputs).matrix(cells, limits)[0],
        y=per_row["y"],
        weights=per_row.get("weights"),
        offset=per_row.get("offset_column"),
        fold_ids=per_row.get("fold_column"),
        groups=per_row.get("group_column"),
        times=per_row.get("time_column"),
        inputs=inputs,
        warnings=(*table.warnings, *counted.warnings, *warnings, *notices.encoded(inputs, summary)),
    )


def left_out(
    summary: Summary, categorical: Collection[str], known: Mapping[str, int] | None = None
) -> tuple[set[str], list[Notice]]:
    """The columns that cannot give a feature, and the warnings. `known` counts the values of further identifiers."""
    identifiers = {name: len(summary.levels[name].rows) for name in summary.identifiers(categorical)} | {
        **(known or {})
    }
    empty = summary.empty()
    lead = "These columns were left out as identifiers; name one in `categorical` to keep it (distinct values)"
    return {*identifiers, *empty}, [
        *notices.about_columns("identifier", lead, list(identifiers), list(identifiers.values())),
        *notices.about_columns("empty_column", "These columns have no values and were left out", empty),
    ]


def learn_inputs(table: Table, roles: Roles, notation: Notation, summary: Summary, unused: Collection[str]) -> Inputs:
    """The encoding to store in the model."""
    inputs = Inputs.model_construct(
        columns=summary.columns(table.slots, unused),
        target=roles.special.get("target"),
        offset_column=roles.special.get("offset_column"),
        weight_column=roles.special.get("weight_column"),
        named=table.named,
        na_values=notation.na_values,
        decimal=notation.decimal,
        date_order=notation.date_order,
        first_index=table.first_index,
    )
    if summary.levels and (name := repeated(inputs.feature_names)) is not None:
        raise TableError(f"more than one feature is named {quoted(name)}; rename a column or a level")
    if not inputs.feature_names:
        why = f"; {listed(sorted(unused))} hold only identifiers (see `categorical`) or nothing" if unused else ""
        raise TableError(f"the data has no column left to use as a feature{why}")
    return inputs


def per_feature(inputs: Inputs, option: str, values: Mapping[str, float] | None, default: float) -> Floats | None:
    """A column's name reaches all its indicators; an indicator's own name has the last word."""
    if values is None:
        return None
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
    spread = np.full(start, default, dtype=np.float64)
    for name in sorted(given, key=indicators.__contains__):
        spread[reach[name]] = given[name]
    return spread


def per_row_columns(
    table: Table, roles: Roles, notation: Notation
) -> tuple[dict[str, Floats | Category], dict[str, Indices]]:
    """Offsets, folds, groups and times by option; and by column, the rows in which one is missing."""
    values: dict[str, Floats | Category] = {}
    gaps = {}
    for option, kind in _PER_ROW.items():
        if (name := roles.special.get(option)) is None:
            continue
        column = single(table, name, kind, notation)
        if isinstance(column, Category) and kind is None:
            cells = listed([level for level in column.levels if level is not None])
            raise TableError(f"{option}: {quoted(name)} must hold numbers or dates, not {cells}")
        values[option] = column
        if (missing := column.missing() if isinstance(column, Category) else np.isnan(column)).any():
            gaps[name] = np.flatnonzero(missing)
    return values, gaps


def _fold_ids(table: Table, fold_ids: ArrayLike) -> Indices:
    labels = np.asarray(fold_ids)
    check_length(table, labels.shape, "fold_ids")
    if labels.dtype == object:
        raise TableError("fold_ids must hold a whole number or a name for every row")
    distinct, codes = np.unique(labels, return_inverse=True)
    return np.where(untested(distinct.tolist())[codes], UNTESTED, codes)


def _codes(column: Category, option: str) -> Indices:
    """Folds or groups as numbers, in the order of their labels."""
    if option == "fold_column":
        return np.where(untested(column.levels)[column.codes], UNTESTED, column.ranks())
    return column.ranks()


def complete_rows(table: Table, gaps: Mapping[str, Indices], refuse: bool) -> Mask:
    """The rows without a gap."""
    if refuse:
        name, found = next(iter(gaps.items()))
        raise TableError(
            f"{table.place(found[0], name)}: the value is missing; fill it in, or set missing=drop to drop such rows"
        )
    complete = np.ones(table.n_rows, np.bool_)
    complete[np.concatenate(list(gaps.values()))] = False
    return complete


def incomplete(gaps: Mapping[str, int], n_rows: int, n_complete: int) -> list[Notice]:
    """The warning about the rows dropped for their gaps, which are counted by column; a refusal if none is left."""
    names = sorted(gaps, key=lambda name: (-gaps[name], name))
    counts = [gaps[name] for name in names]
    if not n_complete:
        raise TableError(f"missing=drop leaves no row; the columns with missing cells are {listed(names, counts)}")
    lead = f"Left out {rows(n_rows - n_complete)} with missing values, in these columns (cells)"
    return notices.about_columns("dropped_rows", lead, names, counts)
