"""The encoding that a model stores: all that prediction needs to turn raw columns into features."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, NotRequired, Self, TypedDict

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StrictBool, model_validator, with_config

from service.data.columns.calendar import Part
from service.errors import quoted
from service.options import DateOrder, DecimalMark, FirstIndex
from solver.arrays import Floats

MISSING_LEVEL = "(missing)"
OTHER_LEVEL = "(other)"
ADDED = ("offset_column", "exposure_column")  # the roles whose columns are added to the linear predictor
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
    clipped: NotRequired[bool]  # the feature stays within the range, so that its curve is flat beyond it


@with_config(_STRICT)
class CategoryColumn(TypedDict):
    """An indicator per level, or with two levels only the later. Null is the level of missing cells."""

    name: str
    kind: Literal["category"]
    levels: Annotated[list[str | None], Field(min_length=1)]
    means: list[Annotated[float, Field(ge=0, le=1)]]  # each level's share of the training weight
    other: NotRequired[list[str | None]]  # the rare levels that the level (other) stands for


@with_config(_STRICT)
class CalendarColumn(CategoryColumn):
    """A category that is a part of the dates in a raw column."""

    column: str
    part: Part


@with_config(_STRICT)
class Factor(TypedDict):
    """A column's own feature, held within any `min` and `max`, less any `origin`."""

    feature: str
    min: NotRequired[FiniteFloat]
    max: NotRequired[FiniteFloat]
    origin: NotRequired[FiniteFloat]


@with_config(_STRICT)
class Term(TypedDict):
    """A further feature: a bend of a curve, or the product of two factors."""

    name: str
    factors: Annotated[list[Factor], Field(min_length=1, max_length=2)]
    mean: FiniteFloat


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


def raw_name(column: Column) -> str:
    """The raw column that a variable is read from."""
    return str(column.get("column", column["name"]))


def repeated(names: list[str]) -> str | None:
    """A name that occurs more than once."""
    return Counter(names).most_common(1)[0][0] if len(set(names)) < len(names) else None


class Inputs(BaseModel):
    """How the training table was read and encoded."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: list[Annotated[Column, Field(discriminator="kind")]] = Field(
        description="Each raw column, in order, with its kind, levels, training means and range."
    )
    calendar: list[CalendarColumn] | None = Field(default=None, description="The parts of dates that are categories.")
    terms: list[Term] | None = Field(default=None, description="The features that are made from other features.")
    target: str | None = Field(default=None, description="The column that was predicted, if it was one.")
    log_target: StrictBool | None = Field(default=None, description="True if its logarithm was fitted.")
    offset_column: str | None = Field(default=None, description="The column added to the linear predictor.")
    exposure_column: str | None = Field(default=None, description="The column that the mean is proportional to.")
    added_means: dict[str, FiniteFloat] | None = Field(
        default=None, description="By column, the training mean of the offset, and of the exposure's logarithm."
    )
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
        own = [name for column in self.variables for name in features_of(column)]
        return own + [term["name"] for term in self.terms or ()]

    def with_terms(self, terms: list[Term], clipped: Collection[str] = ()) -> Inputs:
        """With these terms in place of its own, and these further columns clipped."""
        columns = [column | {"clipped": True} if column["name"] in clipped else column for column in self.columns]
        fields: dict[str, Any] = {name: getattr(self, name) for name in Inputs.model_fields}
        fields.update(columns=columns, terms=terms or None)
        return Inputs.model_construct(**fields)

    @property
    def variables(self) -> Sequence[Column]:
        """The raw columns, and then those of the calendar."""
        return [*self.columns, *self.calendar] if self.calendar else self.columns

    @cached_property
    def owners(self) -> list[tuple[str, ...]]:
        """For each feature, the one or two raw columns that it is made from, in their order."""
        own = {name: (raw_name(column),) for column in self.variables for name in features_of(column)}
        order = {column["name"]: at for at, column in enumerate(self.columns)}
        made = ({own[factor["feature"]][0] for factor in term["factors"]} for term in self.terms or ())
        return [*own.values(), *(tuple(sorted(names, key=order.__getitem__)) for names in made)]

    @cached_property
    def means(self) -> Floats:
        """Each feature's weighted mean over the training rows."""
        means: list[float] = []
        for column in self.variables:
            if column["kind"] != "unused":
                means += (
                    column["means"][first_indicator(column) :] if column["kind"] == "category" else [column["mean"]]
                )
        return np.array(means + [term["mean"] for term in self.terms or ()])

    @property
    def has_terms(self) -> bool:
        """Whether it holds more than a document of version 1 can."""
        flagged = any("other" in column or "clipped" in column for column in self.columns)
        return bool(self.terms or self.calendar or self.log_target or flagged)

    @property
    def n_categories(self) -> int:
        """How many columns are categories."""
        return sum(column["kind"] == "category" for column in self.variables)

    @property
    def n_levels(self) -> int:
        """How many levels they know."""
        categories = (column for column in self.variables if column["kind"] == "category")
        return sum(len(column["levels"]) + len(column.get("other", ())) for column in categories)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for what, names in (("column", [column["name"] for column in self.variables]), ("feature", self.feature_names)):
            if (name := repeated(names)) is not None:
                raise ValueError(f"more than one {what} is named {quoted(name)}")
        for column in self.variables:
            if column["kind"] == "category" and not (
                len(column["levels"]) == len(set(column["levels"])) == len(column["means"])
            ):
                raise ValueError(f"column {quoted(column['name'])} needs distinct levels and a mean for each")
            if column["kind"] == "category" and "other" in column and OTHER_LEVEL not in column["levels"]:
                raise ValueError(f"column {quoted(column['name'])} has `other`, but not the level {OTHER_LEVEL}")
            if "clipped" in column and not column.keys() >= {"min", "max"}:
                raise ValueError(f"column {quoted(column['name'])} is clipped, but has no range")
        dates = {column["name"] for column in self.columns if column["kind"] == "date"}
        if any(column["column"] not in dates for column in self.calendar or ()):
            raise ValueError("calendar must name columns of dates")
        own = set(self.feature_names[: -len(self.terms)]) if self.terms else set()
        if any(factor["feature"] not in own for term in self.terms or () for factor in term["factors"]):
            raise ValueError("each factor of terms must name a column's own feature")
        unused = {column["name"] for column in self.columns if column["kind"] == "unused"}
        for role in ("target", "offset_column", "exposure_column", "event_column", "weight_column"):
            if getattr(self, role) not in (None, *unused):
                raise ValueError(f"{role} must name one of the unused columns")
        return self
