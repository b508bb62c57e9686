"""The request options that say how a table is read and what its columns are for."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, Field, FiniteFloat

DecimalMark: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
FirstIndex: TypeAlias = Literal[0, 1]


class ReadOptions(BaseModel):
    """Settles what a file leaves ambiguous. None means detected."""

    header: bool | None = Field(
        default=None, description="Whether the file has a row of names; false names the columns x0, x1, …"
    )
    delimiter: str | None = Field(
        default=None, description="The character between cells, or `tab` or `space`. Detected by default."
    )
    decimal: DecimalMark | None = Field(
        default=None, description="The decimal mark of numbers written as text. Detected by default."
    )
    encoding: str | None = Field(
        default=None, description="The text file's encoding, such as `cp1252`. Detected by default."
    )
    date_order: DateOrder | None = Field(
        default=None, description="The order of day, month and year in a date such as 03/04/2020. Detected by default."
    )
    sheet: str | None = Field(default=None, description="The name of the workbook's sheet. Detected by default.")
    na_values: list[FiniteFloat | str] | None = Field(
        default=None, description="Further spellings or numbers, such as -200, that mean missing, in the target too."
    )


class ColumnOptions(BaseModel):
    """Gives columns their roles in a fit. A name may differ from the table's in letter case."""

    target: str | None = Field(default=None, description="The column to predict.")
    exclude: list[str] | None = Field(default=None, description="Columns to ignore.")
    categorical: list[str] | None = Field(
        default=None, description="Columns to read as categories, whatever they look like."
    )
    missing: Literal["impute", "drop", "error"] | None = Field(
        default=None,
        description="What a missing feature value does: `impute` (the default) takes the training mean, or makes it "
        "a level of its own; `drop` leaves its row out; `error` refuses the table.",
    )
    weight_column: str | None = Field(default=None, description="The column of row weights, each 0 or more.")
    offset_column: str | None = Field(
        default=None, description="A column added to the prediction as it is. Predicting needs it too."
    )
    fold_column: str | None = Field(
        default=None, description="The column that gives each row's fold; −1 is never tested."
    )
    group_column: str | None = Field(default=None, description="Rows with the same value here stay in one fold.")
    time_column: str | None = Field(
        default=None,
        description="A column of numbers or dates; folds train on the past and test on the future. It stays a "
        "feature unless it is in `exclude`.",
    )
