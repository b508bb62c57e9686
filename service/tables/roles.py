"""Which column the options give which role."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

from service.tables.errors import TableError, quoted
from service.tables.kinds import Kind
from service.tables.options import ColumnOptions
from service.tables.table import Hints, Table, folded

_SINGLE = ("target", "weight_column", "offset_column", "fold_column", "group_column", "time_column")


def hints_for(options: ColumnOptions) -> Hints:
    """What the options tell the reader."""
    labels = [*(options.categorical or ()), options.fold_column, options.group_column]
    return Hints(
        names=frozenset(folded(name) for name in [options.target] if name is not None),
        text=frozenset(folded(name) for name in labels if name is not None),
    )


@dataclass(frozen=True)
class Roles:
    """Columns, spelled as the table does."""

    special: dict[str, str]  # by the option that names it; of these, only the time column is a feature
    features: dict[str, Kind | None]  # None where the cells decide
    categorical: frozenset[str]

    @classmethod
    def of(cls, table: Table, options: ColumnOptions) -> Self:
        """Find the columns that the options name, and refuse one with two roles."""
        special = {
            option: table.require(name, option) for option in _SINGLE if (name := getattr(options, option)) is not None
        }
        excluded = {table.require(name, "exclude") for name in options.exclude or () if name not in table.row_numbers}
        categorical = frozenset(table.require(name, "categorical") for name in options.categorical or ())
        named = {option: {name} for option, name in special.items()} | {"categorical": set(categorical)}
        clashes = [*combinations(named.items(), 2)]
        clashes += [(item, ("exclude", excluded)) for item in named.items() if item[0] in ("target", "categorical")]
        for (first, these), (second, those) in clashes:
            for name in sorted(these & those):
                raise TableError(f"{first} and {second} cannot both name the column {quoted(name)}")
        excluded.update(name for option, name in special.items() if option != "time_column")
        features: dict[str, Kind | None] = {name: None for name in table.slots if name not in excluded}
        features.update(dict.fromkeys(categorical, "category"))
        return cls(special, features, categorical)
