"""The options of fitting, predicting and scoring: the same in JSON, in a form and in the library.

None means the default. The solver's own parameters are declared in `solver.options`, and taken from there.
"""

import re
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from numpy.typing import NDArray
from pydantic import (
    AllowInfNan,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    NonNegativeFloat,
    PositiveInt,
    create_model,
    model_validator,
)

import solver
from service.errors import Invalid
from service.validation import Numbers, as_array
from solver.options import DECLARATIONS, FamilyName, Parameters

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
FirstIndex = Literal[0, 1]
Dialect = Literal["sqlite", "postgres", "postgresql", "duckdb", "mysql", "bigquery", "snowflake"]
Kind = Literal["number", "date", "category"]

_Labels = Annotated[list[Annotated[float | str, Field(union_mode="left_to_right")]], Field(fail_fast=True)]
Metadata = Annotated[
    dict[Annotated[str, Field(max_length=256)], Annotated[str, Field(max_length=4096)]], Field(max_length=100)
]
_Columns = bool | list[str]
_Y = Field(default=None, description="The target, a number or a label for each row; a row with null is dropped.")
_Cell = bool | Annotated[float, AllowInfNan()] | str | None  # in the library, NaN may stand for null
_Targets = Annotated[NDArray[Any], as_array(_Cell, object)]
LOG_LINK = ("poisson", "tweedie", "gamma")


@dataclass(frozen=True)
class Role:
    """Marks an option that names a column with a job of its own."""

    values: str  # what its values are called, by the solver too if it has such an option
    kind: Kind | None  # how the column is read; None means as numbers or dates
    listed: bool = False  # the values may come as a list instead, in an option of that name
    is_feature: bool = False


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, int | float) else value


class ReadOptions(BaseModel):
    """Settles what a table leaves ambiguous. None means detected."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    columns: Annotated[list[str], Field(fail_fast=True)] | None = Field(
        default=None, description="The names of the columns of `X`; by default x0, x1, …"
    )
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
    na_default: bool | None = Field(
        default=None, description="False makes `NA` and the like text: only empty cells and `na_values` are missing."
    )
    skip_rows: Annotated[list[PositiveInt], Field(fail_fast=True, max_length=100_000)] | None = Field(
        default=None,
        description="Lines or sheet rows to leave out, numbered from 1 as messages number them. Given, even empty, "
        "it stops rows from being refused as totals.",
    )


class ColumnOptions(ReadOptions):
    """Gives columns their roles in a fit. A name may differ from the table's in letter case."""

    target: Annotated[str | None, Role("y", "number", listed=True)] = Field(
        default=None, description="The column to predict."
    )
    family: FamilyName | None = Field(default=None, description=DECLARATIONS["family"].description)
    positive_class: Annotated[str, BeforeValidator(_as_text)] | None = Field(
        default=None, description="Of two labels, the one whose probability is predicted. Default the later in order."
    )
    event_column: Annotated[str | None, Role("events", "category")] = Field(
        default=None,
        description="For `cox`: 1, true or yes where the target is the time of an event, and 0, "
        "false or no where it is censored.",
    )
    exposure_column: Annotated[str | None, Role("exposure", "number")] = Field(
        default=None,
        description="For `poisson`, `tweedie` and `gamma`: a column that the mean is proportional to. "
        "Predicting needs it too.",
    )
    exclude: list[str] | None = Field(default=None, description="Columns to ignore.")
    categorical: list[str] | None = Field(
        default=None, description="Columns to read as categories, whatever they look like."
    )
    numeric: list[str] | None = Field(default=None, description="Columns to read as numbers, whatever they look like.")
    missing: Literal["impute", "drop", "error"] | None = Field(
        default=None,
        description="What a missing feature value does: `impute` (the default) takes the training mean, or makes it "
        "a level of its own; `drop` leaves its row out; `error` refuses the table.",
    )
    weight_column: Annotated[str | None, Role("weights", "number", listed=True)] = Field(
        default=None, description="The column of row weights, each 0 or more."
    )
    offset_column: Annotated[str | None, Role("offset", "number")] = Field(
        default=None, description="A column added to the linear predictor as it is. Predicting needs it too."
    )
    fold_column: Annotated[str | None, Role("fold_ids", "category", listed=True)] = Field(
        default=None, description="The column that gives each row's fold; −1 is never tested."
    )
    group_column: Annotated[str | None, Role("groups", "category")] = Field(
        default=None, description="Rows with the same value here stay in one fold."
    )
    time_column: Annotated[str | None, Role("times", None, is_feature=True)] = Field(
        default=None,
        description="A column of numbers or dates; folds train on the past and test on the future. It stays a "
        "feature unless it is in `exclude`.",
    )
    log_target: bool | None = Field(
        default=None, description="Fit the logarithm of a positive target. Predictions come back in its own units."
    )
    curves: _Columns | None = Field(
        default=None,
        description="True, or some number columns: let each one's effect bend at several quantiles, and stay flat "
        "beyond the training range.",
    )
    interactions: _Columns | None = Field(
        default=None, description="Pairs of columns, written `a*b`, whose products become features; true finds them."
    )
    calendar: _Columns | None = Field(
        default=None, description="True, or some date columns: add indicators for their month, weekday and hour."
    )
    min_level_rows: PositiveInt | None = Field(
        default=None, description="Levels with fewer rows than this share one indicator, `column=(other)`."
    )
    y: _Targets | None = _Y
    weights: Numbers | None = Field(default=None, description="Each row's weight, 0 or more.")
    fold_ids: _Labels | None = Field(
        default=None, description="Each row's fold, in place of shuffled ones; −1 is never tested."
    )

    @property
    def known_family(self) -> FamilyName | None:
        """The family, unless it depends on what the target holds."""
        return self.family or ("cox" if self.event_column is not None else "gaussian" if self.log_target else None)

    def named_by(self, option: str) -> list[str]:
        """The members of an option that is a list, true or false."""
        return value if isinstance(value := getattr(self, option), list) else []

    @property
    def roles(self) -> dict[str, Role]:
        """The roles for which a column is named, by option."""
        return {option: role for option, role in ROLES.items() if getattr(self, option) is not None}

    @property
    def listed_roles(self) -> dict[str, Role]:
        """The roles whose values come as a list, by the option that would name their column."""
        return {
            option: role for option, role in ROLES.items() if role.listed and getattr(self, role.values) is not None
        }


ROLES = {
    option: role
    for option, field in ColumnOptions.model_fields.items()
    for role in field.metadata
    if isinstance(role, Role)
}
_LONGEST = {"l1_ratios": 100}  # each share is a whole fit
_PARAMETERS = {
    name: (
        declared.kind | None,
        Field(None, alias=name.removesuffix("_"), max_length=_LONGEST.get(name), description=declared.description),
    )
    for name, declared in DECLARATIONS.items()
    if declared.kind is not None and name not in ColumnOptions.model_fields
}
if TYPE_CHECKING:
    _WithParameters = ColumnOptions
else:
    _WithParameters = create_model("WithParameters", __base__=ColumnOptions, **_PARAMETERS)


class FitOptions(_WithParameters):
    """Asks for a fit."""

    penalty_factors: dict[str, float] | None = Field(
        default=None, description="Name → factor on its penalty, 1 by default; 0 keeps a column in, unpenalised."
    )
    lower_bounds: dict[str, float] | None = Field(default=None, description="Name → least coefficient, 0 or less.")
    upper_bounds: dict[str, float] | None = Field(default=None, description="Name → greatest coefficient, 0 or more.")
    holdout: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="A share of the rows to keep from the whole fit and score it on, in whole groups or by time.",
    )
    metadata: Metadata | None = Field(default=None, description="Text of your own, which the model keeps.")
    source: str | None = Field(
        default=None,
        max_length=4096,
        description="In place of `X` or `file`: the path, glob or `s3://` URL of Parquet or CSV files to stream. "
        "It must lie under `LASSO_SOURCE_ROOTS`.",
    )

    def for_solver(self, **arrays: Any) -> solver.Options:
        """The solver's options, given the family and the arrays that it takes in place of names."""
        given = {name: value for name in _PARAMETERS if (value := getattr(self, name)) is not None}
        if self.holdout and not Parameters(**given).cross_validates:  # then these only say which rows to hold out
            arrays = {name: values for name, values in arrays.items() if name not in ("groups", "times")}
        return solver.Options(**given, **arrays)

    def recorded(self) -> dict[str, Any]:
        """The options that were given, as JSON would give them again; but for those with a value for each row."""
        unrecorded = {"metadata", *(role.values for role in ROLES.values() if role.listed)}
        given = self.model_dump(include=FitOptions.model_fields.keys() - unrecorded, by_alias=True, exclude_none=True)
        # No JSON library keeps an integer past 64 bits.
        return {name: str(value) if type(value) is int and value >= 2**64 else value for name, value in given.items()}

    def checked(self) -> solver.Options:
        """Refuse what is out of range or contradictory, whatever the data holds. The result's arrays are empty."""
        if both := [option for option in self.listed_roles if option in self.roles]:
            raise Invalid(f"{ROLES[both[0]].values} cannot be combined with {both[0]}")
        per_row = [role.values for role in (self.roles | self.listed_roles).values()]
        per_feature = [option for option in PER_FEATURE if getattr(self, option) is not None]
        family = self.known_family or ("gaussian" if self.positive_class is None else "binomial")
        if (family == "cox") != (self.event_column is not None):
            raise Invalid("family=cox and event_column go together: the column says which times ended in an event")
        if self.exposure_column is not None and family not in LOG_LINK:
            raise Invalid("exposure_column needs family=poisson, tweedie or gamma")
        if self.log_target and family != "gaussian":
            raise Invalid(f"log_target is only for family=gaussian, and this fit is {family}")
        if self.positive_class is not None and family != "binomial":
            raise Invalid("positive_class is only for family=binomial")
        return self.for_solver(family=family, **dict.fromkeys(DECLARATIONS.keys() & {*per_row, *per_feature}, ()))

    def in_own_terms(self, error: solver.InputError) -> Invalid:
        """The solver's complaint, with each option named as the caller named it."""
        message = str(error)
        for option, role in self.roles.items():
            message = re.sub(rf"(^|(?<=combined with )){role.values}\b", option, message)
        return Invalid(message)


class FitAndWriteOptions(FitOptions):
    """Asks for a fit, and for its document."""

    path: bool | None = Field(
        default=None,
        description="False leaves `path` out of the document, which then predicts only at its own λ. A stored model "
        "keeps its path. Default true.",
    )


# The options that give a number for some named features, and the number for the others.
PER_FEATURE = {"penalty_factors": 1.0, "lower_bounds": -inf, "upper_bounds": inf}


class PointChoice(BaseModel):
    """Chooses a point of a model's path; by default its own."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    lambda_: float | None = Field(
        default=None,
        alias="lambda",
        description="A λ on the model's path, or between its points if the path is exact.",
    )
    select: Literal["min", "1se"] | None = Field(default=None, description="Use the λ that this rule chose.")

    @model_validator(mode="after")
    def _check_point(self) -> Self:
        if self.lambda_ is not None and self.select is not None:
            raise ValueError("lambda cannot be combined with select")
        return self


class PointOptions(PointChoice, ReadOptions):
    """Applies a model, at one point of its path, to a table."""


class SqlOptions(PointChoice):
    """Asks for a model as SQL."""

    dialect: Dialect = Field(default="sqlite", description="The database that will run it. Default `sqlite`.")
    table: str = Field(
        default="data",
        pattern=r"^[^.\x00]{1,255}(\.[^.\x00]{1,255}){0,2}$",
        description="The table of raw rows, perhaps as `schema.table`. Default `data`.",
    )
    keep: list[str] | None = Field(default=None, description="Columns to select beside the prediction, such as an id.")


class PredictOptions(PointOptions):
    """Asks for predictions."""

    interval: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="Also give prediction intervals of this coverage, at the model's own λ only.",
    )
    threshold: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="For `binomial`: the least probability that gets the positive label. Default 0.5.",
    )
    times: list[NonNegativeFloat] | None = Field(
        default=None,
        min_length=1,
        max_length=1000,
        description="For `cox`: also give the survival at these times, at the model's own λ only.",
    )
    keep: list[str] | None = Field(
        default=None,
        max_length=10_000,
        description="Input columns, such as an id, to give back beside the predictions.",
    )
    explain: bool | None = Field(
        default=None, description="Also give each column's contribution to each row's linear predictor."
    )


class ScoreOptions(PointOptions):
    """Asks how well a model predicts known targets."""

    y: _Targets | None = _Y
    target: str | None = Field(default=None, description="The column that holds the target; by default the model's.")
    weights: Numbers | None = Field(
        default=None, description="Each row's weight; by default the model's weight column."
    )
