"""A file's columns, for choosing the target before a fit."""

from typing import Literal

from pydantic import BaseModel, Field

from service.data.columns.cells import interpret
from service.data.columns.notation import Notation
from service.data.columns.summary import summarise
from service.data.formats.reading import read
from service.data.table import Hints, Table
from service.errors import TableError
from service.limits import Allowance
from service.options import ReadOptions

PreviewKind = Literal["number", "date", "category", "identifier", "empty", "unreadable"]

_MOST_PROBLEMS = 50


class PreviewColumn(BaseModel):
    """One column of a file."""

    name: str = Field(description="The name to use in options.")
    kind: PreviewKind = Field(description="How a fit would read it.")
    problem: str | None = Field(default=None, description="Why it is unreadable.")


class Preview(BaseModel):
    """What a file holds."""

    n_rows: int = Field(description="The number of data rows.")
    columns: list[PreviewColumn] = Field(description="The columns, in order.")
    has_target: bool = Field(description="Whether the file carries its own target, as libsvm files do.")


def preview(file: bytes, options: ReadOptions, allowance: Allowance) -> Preview:
    """Read a file and say what each column is."""
    table = read(file, options, Hints(), allowance)
    notation = Notation(table, options, Hints())
    columns = _describe(table, list(table.slots), notation)
    return Preview(n_rows=table.n_rows, columns=columns, has_target=table.labels is not None)


def _describe(table: Table, names: list[str], notation: Notation) -> list[PreviewColumn]:
    """All the columns at once; and if one is unreadable, each half in turn."""
    columns: list[PreviewColumn] = []
    pending, problems = [names], 0
    while pending:
        part = pending.pop()
        try:
            columns += _kinds(table, part, notation)
        except TableError as error:
            if len(part) == 1 or problems >= _MOST_PROBLEMS:
                problem = (
                    str(error) if len(part) == 1 else "This column, or one near it, has a problem like the others."
                )
                columns += [PreviewColumn(name=name, kind="unreadable", problem=problem) for name in part]
                problems += 1
            else:
                pending += [part[len(part) // 2 :], part[: len(part) // 2]]
    return columns


def _kinds(table: Table, names: list[str], notation: Notation) -> list[PreviewColumn]:
    summary = summarise(interpret(table, dict.fromkeys(names), notation), None).with_level_names()
    kinds: dict[str, PreviewKind] = dict.fromkeys(names, "number")
    kinds.update(dict.fromkeys(summary.dates, "date"))
    kinds.update(dict.fromkeys(summary.levels, "category"))
    kinds.update(dict.fromkeys(summary.identifiers(), "identifier"))
    kinds.update(dict.fromkeys(summary.empty(), "empty"))
    return [PreviewColumn(name=name, kind=kind) for name, kind in kinds.items()]
