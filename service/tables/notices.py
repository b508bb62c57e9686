"""The warnings that report what was made of the columns. Each is short however wide the table is."""

from collections.abc import Iterator, Mapping, Sequence

from service.tables.design import Unseen
from service.tables.errors import listed, quoted
from service.tables.inputs import Inputs
from service.tables.summary import Summary
from solver.results import Notice

_UNSEEN_COLUMNS = 5


def about_columns(code: str, lead: str, names: Sequence[str], counts: Sequence[object] | None = None) -> list[Notice]:
    """A warning that lists some columns; none if there are none."""
    return [Notice(code, f"{lead}: {listed(names, counts)}.")] if names else []


def imputed(missing: Mapping[str, int]) -> list[Notice]:
    """Missing numbers and dates, counted by column."""
    lead = "Missing values were replaced by the training mean, in these columns (cells)"
    return about_columns("imputed", lead, list(missing), list(missing.values()))


def encoded(inputs: Inputs, summary: Summary) -> Iterator[Notice]:
    """How training encoded the columns it kept."""
    categories = {column["name"]: column["levels"] for column in inputs.columns if column["kind"] == "category"}
    dates = [column["name"] for column in inputs.columns if column["kind"] == "date"]
    unused = {column["name"] for column in inputs.columns if column["kind"] == "unused"}
    missing = {name: count for name, count in summary.missing().items() if name not in unused}
    lead = "These columns became indicators, one per level or one for two levels (levels)"
    yield from about_columns("categorical", lead, list(categories), [len(levels) for levels in categories.values()])
    yield from about_columns("dates", "These columns were read as dates, in days since 1970", dates)
    yield from imputed({name: count for name, count in missing.items() if name not in categories})
    gaps = [name for name in missing if name in categories]
    lead = "Missing values became a level of their own, in these columns (cells)"
    yield from about_columns("missing_level", lead, gaps, [missing[name] for name in gaps])
    alike = [name for name, levels in categories.items() if len({at and at.casefold() for at in levels}) < len(levels)]
    yield from about_columns("similar_levels", "Levels that differ only in letter case were kept apart, in", alike)


def unseen_levels(unseen: Sequence[Unseen]) -> list[Notice]:
    """Levels first met when predicting."""
    parts = [
        f"{listed(['(missing)' if level is None else level for level in column.levels])} in {quoted(column.name)} "
        f"({len(column.rows):,} of the rows)"
        for column in unseen[:_UNSEEN_COLUMNS]
    ]
    if len(unseen) > _UNSEEN_COLUMNS:
        parts.append(f"and others in {len(unseen) - _UNSEEN_COLUMNS} more columns")
    lead = "Levels not seen in training count as their column's training average"
    return [Notice("unseen_level", f"{lead}: {'; '.join(parts)}.")] if unseen else []
