"""The training rows of one chunk, interpreted: the features' cells, and the values of the columns with roles."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from service.data.columns.categories import Category
from service.data.columns.cells import Cells, interpret, single
from service.data.columns.notation import Notation
from service.data.columns.targets import check_length, target_kind, targets, with_events, with_exposure
from service.data.columns.totals import without_totals
from service.data.table import Hints, Table, folded
from service.errors import TableError, listed, quoted
from service.options import ROLES, ColumnOptions, DateOrder, DecimalMark, Kind
from solver.arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows that have a target and a positive weight."""

    table: Table
    notation: Notation
    cells: Cells
    values: dict[str, NDArray[Any] | Category]  # of each role, under the solver's name for them
    omitted: Counter[str]  # the other rows, as `Targets` counts them
    gaps: dict[str, Indices] = field(default_factory=dict)  # by a role's column, the rows in which it is missing

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.table.n_rows

    def numbers(self, role: str) -> Any:
        """The array of a role that holds numbers; None if the fit has no such role."""
        return self.values.get(role)

    def keep(self, mask: Mask) -> Rows:
        """Only some of the rows."""
        values = {role: column[mask] for role, column in self.values.items()}
        places = mask.cumsum() - 1
        gaps = {name: places[rows[mask[rows]]] for name, rows in self.gaps.items() if mask[rows].any()}
        return Rows(self.table.keep(mask), self.notation, self.cells.keep(mask), values, self.omitted, gaps)

    @np.errstate(invalid="ignore", divide="ignore")
    def added(self) -> dict[str, Floats]:
        """What is added to the linear predictor, by the option that names its column."""
        added = {"offset_column": self.numbers("offset")} if "offset" in self.values else {}
        return added | ({"exposure_column": np.log(self.numbers("exposure"))} if "exposure" in self.values else {})


@dataclass(frozen=True)
class Schema:
    """What must be decided once for all chunks, as far as the rows read so far show it."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)  # the other features have held only numbers
    crowded: frozenset[str] = frozenset()  # text with too many levels to keep; it is only counted
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    units: Mapping[str, str] = field(default_factory=dict)

    def updated(self, rows: Rows) -> Schema:
        """With what these rows show too: a column that is no number, a decimal mark, an order of dates, a unit."""
        for name, unit in rows.notation.units.items():
            if self.units.get(name, unit) != unit:
                raise TableError(f"{quoted(name)} is in {unit!r} here, but in {self.units[name]!r} in other rows")
        marks: dict[str, Any] = {"units": {**self.units, **rows.notation.units}}
        for option in ("decimal", "date_order"):
            shown, known = getattr(rows.notation, option), getattr(self, option)
            if shown and known and shown != known:
                raise TableError(f"`{option}` is {shown!r} here, but {known!r} in other rows; write them all alike")
            marks[option] = known or shown
        found: dict[str, Kind] = dict.fromkeys(rows.cells.dates, "date")
        return replace(self, kinds={**found, **dict.fromkeys(rows.cells.categories, "category"), **self.kinds}, **marks)


def hints_for(options: ColumnOptions) -> Hints:
    """What the options tell a format's reader."""
    labels = [getattr(options, option) for option, role in options.roles.items() if role.kind == "category"]
    labels += [options.target] * (options.family == "multinomial" and options.target is not None)
    named = [
        *(getattr(options, option) for option in options.roles),
        *(options.categorical or ()),
        *(options.numeric or ()),
        *options.named_by("curves"),
        *options.named_by("calendar"),
    ]
    return Hints(
        wanted=frozenset(map(folded, named)),
        quantities=frozenset([] if options.time_column is None else [folded(options.time_column)]),
        names=frozenset([] if options.target is None else [folded(options.target)]),
        text=frozenset(map(folded, [*labels, *(options.categorical or ())])),
    )


@dataclass(frozen=True, eq=False)
class Interpreter:
    """Gives every chunk of a table the same meaning. Columns are spelled as the table spells them."""

    options: ColumnOptions
    header: Table  # without rows
    roles: dict[str, str]  # the column that each such option names
    features: list[str]
    categorical: frozenset[str]
    declared: frozenset[str]  # as categories, by the file
    schema: Schema
    unused: frozenset[str] | None = None  # once these features are known, gaps in the others are dealt with

    @classmethod
    def of(cls, table: Table, options: ColumnOptions) -> Self:
        """Find the columns that the options name, and refuse one with two roles."""
        roles = {option: table.require(getattr(options, option), option) for option in options.roles}
        excluded = {table.require(name, "exclude") for name in options.exclude or () if name not in table.row_numbers}
        categorical = frozenset(table.require(name, "categorical") for name in options.categorical or ())
        numeric = {table.require(name, "numeric") for name in options.numeric or ()}
        named = {option: {name} for option, name in roles.items()} | {"categorical": set(categorical)}
        pairs = [
            *combinations(named, 2),
            *((option, "exclude") for option in named if option in ("target", "categorical")),
            ("numeric", "exclude"),
            ("categorical", "numeric"),
        ]
        named |= {"exclude": excluded, "numeric": numeric}
        if clash := next(((a, b, min(both)) for a, b in pairs if (both := named[a] & named[b])), None):
            raise TableError(f"{clash[0]} and {clash[1]} cannot both name the column {quoted(clash[2])}")
        excluded.update(name for option, name in roles.items() if not ROLES[option].is_feature)
        features = [name for name in table.slots if name not in excluded]
        header = Table(
            np.empty((0, 0)), table.slots, named=table.named, first_index=table.first_index, encoding=table.encoding
        )
        declared = (
            frozenset(name for name in features if table.slots[name] in table.categories)
            if table.categories
            else frozenset()
        )
        kinds: dict[str, Kind] = dict.fromkeys(categorical, "category")
        kinds.update(dict.fromkeys(numeric, "number"))
        return cls(options, header, roles, features, categorical, declared, Schema(kinds))

    @property
    def hints(self) -> Hints:
        """What a format's reader must know: in a category, 007 is not 7, and 1,234 is as in the other chunks."""
        hints, schema = hints_for(self.options), self.schema
        labels = {folded(name) for name, kind in schema.kinds.items() if kind == "category"}
        return replace(hints, text=hints.text | labels, decimal=schema.decimal, date_order=schema.date_order)

    def named_by(self, option: str) -> list[str]:
        """The columns that `curves` or `calendar` lists."""
        return list(dict.fromkeys(self.header.require(name, option) for name in self.options.named_by(option)))

    @property
    def imputes(self) -> bool:
        """Whether a row may have a missing feature."""
        return self.options.missing in (None, "impute")

    def rows(self, table: Table, whole_file: bool) -> Rows:
        """Interpret a chunk."""
        options, schema, notation = self.options, self.schema, Notation(table, self.options, self.hints)
        table = without_totals(table, notation, self.roles.get("target"), whole_file)
        target, weights = self.roles.get("target", options.y), self.roles.get("weight_column", options.weights)
        kind = schema.kinds.get(self.roles.get("target", "")) or target_kind(options.known_family)
        found = targets(table, notation, target, weights, kind, options.missing == "drop")
        if options.log_target:
            name = self.roles.get("target", "y")
            found.table.refuse(
                np.asarray(found.y) <= 0, name, "log_target needs a target above 0; if it can be 0, use family=tweedie"
            )
        found = with_events(found, self.roles.get("event_column"), notation)
        found = with_exposure(found, self.roles.get("exposure_column"), notation)
        values: dict[str, NDArray[Any] | Category] = {"y": found.y}
        if not len(found.y):
            return Rows(found.table, notation, interpret(found.table, {}, notation), values, found.omitted)
        kinds = {name: schema.kinds.get(name) for name in self.features if name not in schema.crowded}
        rows = Rows(found.table, notation, interpret(found.table, kinds, notation), values, found.omitted)
        if found.weights is not None:
            values["weights"] = found.weights
        if found.events is not None:
            values["events"] = found.events
        if options.fold_ids is not None:
            check_length(table, len(options.fold_ids), "fold_ids")
            values["fold_ids"] = np.array(options.fold_ids)[found.kept]
        for option, name in self.roles.items():
            if ROLES[option].values not in values:
                _read_role(rows, option, name)
        return rows if self.unused is None else self.complete(rows, self.unused)

    def complete(self, rows: Rows, unused: Collection[str]) -> Rows:
        """Leave out the rows with a gap that cannot be filled, or refuse them, as the option `missing` says."""
        features = {} if self.imputes else rows.cells.missing()
        gaps = rows.gaps | {name: found for name, found in features.items() if name not in unused}
        if not gaps:
            return rows
        if self.options.missing != "drop":
            name, found = next(iter(gaps.items()))
            advice = "fill it in, or set missing=drop to drop such rows"
            raise TableError(f"{rows.table.place(found[0], name)}: the value is missing; {advice}")
        complete = np.ones(rows.n_rows, np.bool_)
        complete[np.concatenate(list(gaps.values()))] = False
        return rows.keep(complete)


def _read_role(rows: Rows, option: str, name: str) -> None:
    """Add a column of offsets, exposures, folds, groups or times to `rows`."""
    role = ROLES[option]
    rows.values[role.values] = column = single(rows.table, name, role.kind, rows.notation)
    if isinstance(column, Category) and role.kind is None:
        cells = listed([level for level in column.levels if level is not None])
        raise TableError(f"{option}: {quoted(name)} must hold numbers or dates, not {cells}")
    if (missing := column.missing() if isinstance(column, Category) else np.isnan(column)).any():
        rows.gaps[name] = np.flatnonzero(missing)
