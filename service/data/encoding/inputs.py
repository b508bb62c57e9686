"""The encoding that a model stores: all that prediction needs to turn raw columns into features."""

from collections import Counter
from functools import cached_property
from typing import Annotated, Literal, NotRequired, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StrictBool, model_validator, with_config

from service.errors import quoted
from service.options import DateOrder, DecimalMark, FirstIndex

MISSING_LEVEL = "(missing)"
_STRICT = ConfigDict(extra="forbid", strict=True)


# Columns are plain dictionaries, because a model may have a million of them.
@with_config(_STRICT)
class NumberColumn(TypedDict):
    """One feature. A date is days since 1970, and a missing cell is the training mean. Older models have no range."""

    name: str
    kind: Literal["number", "date"]
    mean: FiniteFloat
    min: NotRequired[FiniteFloat]
    max: NotRequired[FiniteFloat]


@with_config(_STRICT)
class CategoryColumn(TypedDict):
    """An indicator per level, or with two levels only the later. Null is the level of missing cells."""

    name: str
    kind: Literal["category"]
    levels: Annotated[list[str | None], Field(min_length=1)]
    means: list[Annotated[float, Field(ge=0, le=1)]]  # each level's share of the training weight


@with_config(_STRICT)
class UnusedColumn(TypedDict):
    """A column that gives no feature; it holds its place for rows without names."""

    name: str
    kind: Literal["unused"]


Column = NumberColumn | CategoryColumn | UnusedColumn


def first_indicator(column: CategoryColumn) -> int:
    """The first level that has an indicator: of two levels, the earlier says nothing more."""
    return int(len(column["levels"]) == 2)


def features_of(column: Column) -> list[str]:
    """The names of a column's features."""
    if column["kind"] != "category":
        return [] if column["kind"] == "unused" else [column["name"]]
    levels = column["levels"][first_indicator(column) :]
    return [f"{column['name']}={MISSING_LEVEL if level is None else level}" for level in levels]


def repeated(names: list[str]) -> str | None:
    """A name that occurs more than once."""
    return Counter(names).most_common(1)[0][0] if len(set(names)) < len(names) else None


class Inputs(BaseModel):
    """How the training table was read and encoded."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: list[Annotated[Column, Field(discriminator="kind")]] = Field(
        description="Each raw column, in order, with its kind, levels, training means and range."
    )
    target: str | None = Field(default=None, description="The column that was predicted, if it was one.")
    offset_column: str | None = Field(default=None, description="The column added to the linear predictor.")
    exposure_column: str | None = Field(default=None, description="The column that the mean is proportional to.")
    event_column: str | None = Field(default=None, description="The column that told events from censored times.")
    weight_column: str | None = Field(default=None, description="The column of row weights.")
    named: StrictBool = Field(default=True, description="Whether the training columns came with names.")
    na_values: list[FiniteFloat | str] = Field(default=[], description="Further values that mean missing.")
    na_default: StrictBool | None = Field(default=None, description="False if `NA` and the like are not missing.")
    units: dict[str, str] | None = Field(
        default=None, description="By column, what its numbers were written in: a currency, `%` or `time`."
    )
    encoding: str | None = Field(default=None, description="The training file's encoding, unless it was Unicode.")
    decimal: DecimalMark | None = Field(default=None, description="The training file's decimal mark.")
    date_order: DateOrder | None = Field(default=None, description="The order of the training file's dates.")
    first_index: FirstIndex | None = Field(default=None, description="Where the libsvm file's indices began.")

    @cached_property
    def feature_names(self) -> list[str]:
        """The features, in the order of the design matrix's columns."""
        return [name for column in self.columns for name in features_of(column)]

    @property
    def n_categories(self) -> int:
        """How many columns are categories."""
        return sum(column["kind"] == "category" for column in self.columns)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for what, names in (("column", [column["name"] for column in self.columns]), ("feature", self.feature_names)):
            if (name := repeated(names)) is not None:
                raise ValueError(f"more than one {what} is named {quoted(name)}")
        for column in self.columns:
            if column["kind"] == "category" and not (
                len(column["levels"]) == len(set(column["levels"])) == len(column["means"])
            ):
                raise ValueError(f"column {quoted(column['name'])} needs distinct levels and a mean for each")
        unused = {column["name"] for column in self.columns if column["kind"] == "unused"}
        for role in ("target", "offset_column", "exposure_column", "event_column", "weight_column"):
            if getattr(self, role) not in (None, *unused):
                raise ValueError(f"{role} must name one of the unused columns")
        return self
