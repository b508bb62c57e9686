"""A file's columns, for choosing the target before a fit."""

from typing import Literal

from pydantic import BaseModel, Field

from service.tables.limits import Limits
from service.tables.options import ReadOptions
from service.tables.sources import Upload


class PreviewColumn(BaseModel):
    """One column of a file."""

    name: str = Field(description="The name to use in options.")
    kind: Literal["number", "date", "category", "identifier", "empty", "unreadable"] = Field(
        description="How a fit would read it."
    )
    problem: str | None = Field(default=None, description="Why it is unreadable.")


class Preview(BaseModel):
    """What a file holds."""

    n_rows: int = Field(description="The number of data rows.")
    columns: list[PreviewColumn] = Field(description="The columns, in order.")
    has_target: bool = Field(description="Whether the file carries its own target, as libsvm files do.")


def preview(upload: Upload, options: ReadOptions, limits: Limits) -> Preview:
    """Read a file and say what each column is."""
    raise NotImplementedError
