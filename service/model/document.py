"""The model document: what `/fit` answers and the store keeps. Its long lists of numbers are held as arrays."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, Self, TypedDict

import numpy as np
import orjson
import simdjson
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, model_validator, with_config

from service.data.encoding.inputs import Inputs
from service.errors import Malformed
from service.limits import BYTES_PER_COLUMN
from service.validation import Numbers, NumbersOrNulls, Positions, as_array, validate
from solver.arrays import Floats, Indices
from solver.options import ChosenBy

# A document carries the lowest version that can describe it, and a field that is added has a default. So the clients
# of an earlier release, which check the version, go on reading every model that needs nothing new.
FORMAT_VERSION: Literal[1] = 1

Share = Annotated[float, Field(ge=0, le=1)]

_MOST_FIELDS = 100  # far more than any record has
_TO_LOAD = 4  # bytes of memory for each byte of JSON: the text, the parser's copy and index, and the arrays
_JSON_PER_COEFFICIENT = 28  # an index and a value
_JSON_PER_FEATURE = 80  # its figures, and as many again if it is selected


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Notice(_Record):
    """Something the caller should know about a result."""

    code: str = Field(description="The kind of warning, for programs.", examples=["constant_column"])
    message: str = Field(description="The warning in words, with columns and counts.")


@with_config(extra="forbid", allow_inf_nan=False)
class PathPoint(TypedDict):
    """The non-zero coefficients at one λ."""

    indices: Annotated[Positions, Field(description="Ascending positions in `feature_names`.")]
    values: Annotated[Numbers, Field(description="The coefficients, in the caller's units.")]


class ModelPath(_Record):
    """One model for each λ, from the largest λ down."""

    exact: bool = Field(description="Whether every knot is present, so that the path is linear between its points.")
    lambdas: Annotated[Floats, as_array(NonNegativeFloat, min_length=1)] = Field(description="The values of λ.")
    intercepts: Numbers = Field(description="The intercept at each λ.")
    r2: NumbersOrNulls = Field(description="R² on the training rows at each λ.")
    n_nonzero: Positions = Field(description="The number of non-zero coefficients at each λ.")
    coefficients: list[PathPoint] = Field(description="The coefficients at each λ.")

    def features(self, points: Iterable[int], n_features: int) -> Indices:
        """The features that are non-zero at any of some points."""
        used = np.zeros(n_features, np.bool_)
        for point in map(self.coefficients.__getitem__, points):
            used[point["indices"][point["values"] != 0]] = True
        return np.flatnonzero(used)

    def dense(self, points: Sequence[int], features: Indices) -> Floats:
        """The coefficients as features × points. `features` includes all that those points use."""
        matrix = np.zeros((len(points), len(features)))
        for row, point in zip(matrix, map(self.coefficients.__getitem__, points), strict=True):
            used = point["values"] != 0
            row[features.searchsorted(point["indices"][used])] = point["values"][used]
        return matrix.T

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("intercepts", "r2", "n_nonzero", "coefficients"):
            _require(len(getattr(self, name)) == len(self.lambdas), f"{name} needs one entry for each of lambdas")
        _require((np.diff(self.lambdas) < 0).all(), "lambdas must descend")
        for point, count in zip(self.coefficients, self.n_nonzero, strict=True):
            _require(len(point["indices"]) == len(point["values"]), "indices and values differ in length")
            _require((np.diff(point["indices"], prepend=-1) > 0).all(), "indices must ascend from 0")
            _require(len(point["indices"]) == count, "n_nonzero disagrees with coefficients")
        return self


class CrossValidation(_Record):
    """The held-out error along the path."""

    mse: NumbersOrNulls = Field(description="The mean of the folds' errors at each λ, weighted by fold weight.")
    mse_se: NumbersOrNulls = Field(description="Its standard error at each λ; null with a single fold.")
    r2: float | None = Field(description="Cross-validated R² at the model's λ; null if the target is constant.")
    lambda_min: float = Field(description="The λ with the least error.")
    lambda_1se: float = Field(description="The largest λ within one standard error of the least error.")
    n_folds: int = Field(ge=1, description="The number of folds.")


class Stability(_Record):
    """How far to trust that one feature was selected."""

    fold_share: Share | None = Field(description="The share of folds that also chose it; null without folds.")
    entered_at: NonNegativeFloat = Field(description="The last λ of the path before it first became non-zero.")
    stand_ins: list[str] = Field(description="Unselected features whose absolute correlation with it is above 0.95.")


class ModelFacts(_Record):
    """What lists show of a model."""

    lambda_: float = Field(alias="lambda", description="The model's λ.")
    l1_ratio: Share = Field(description="The penalty's L1 share.")
    r2: float | None = Field(description="R² on the training rows; null if the target is constant.")
    n_samples: int = Field(ge=1, le=2**53, description="The number of rows fitted.")
    converged: bool = Field(description="Whether `kkt_violation` is within `tol`, and within 100 `tol` in each fold.")


class ModelDocument(ModelFacts):
    """A fitted model. It is all that prediction needs, and holds no training rows."""

    model_id: str | None = Field(None, description="Absent if the model was not stored.")
    format_version: Literal[1] = Field(description="The version of this document's format.")
    chosen_by: ChosenBy | None = Field(None, description="The rule, or the option, that settled λ.")
    relax_gamma: Share | None = Field(
        None, description="With `relax`, the path is γ · penalised + (1 − γ) · unpenalised refit."
    )
    intercept: float = Field(description="The intercept.")
    coefficients: dict[str, float] = Field(description="The non-zero coefficients, in the caller's units.")
    standardized_coefficients: dict[str, float] = Field(description="The same, times each feature's scale.")
    warnings: list[Notice] = Field(description="Choices made for the caller, and doubts about the result.")
    feature_names: list[str] = Field(description="Every feature, after encoding.")
    scales: Numbers | None = Field(None, description="Each feature's scale: times it, a coefficient is standardised.")
    kkt_violation: NonNegativeFloat = Field(description="The worst relative violation of the optimality conditions.")
    cv: CrossValidation | None = Field(description="Null without cross-validation.")
    path: ModelPath
    inputs: Inputs
    selection: dict[str, Stability] = Field(description="For each selected feature, how far to trust its selection.")
    residual_quantiles: Numbers = Field(
        description="Out-of-fold residuals at equally spaced probabilities from 0 to 1; empty without folds."
    )

    @classmethod
    def from_json(cls, text: bytes | str) -> Self:
        """Read and check a document."""
        return validate(cls, _parsed(text), strict=True, within="model")

    def to_json(self) -> bytes:
        """The document. NaN becomes null."""
        fields = _fields(self)
        if self.model_id is None:
            del fields["model_id"]
        return orjson.dumps(fields, default=_fields, option=orjson.OPT_SERIALIZE_NUMPY)

    def summary_json(self) -> bytes:
        """What a `ModelSummary` takes from the document."""
        facts = {field.alias or name: getattr(self, name) for name, field in ModelFacts.model_fields.items()}
        counts = {"n_features": len(self.feature_names), "n_nonzero": len(self.coefficients)}
        return orjson.dumps({**facts, "target": self.inputs.target, **counts})

    def json_size(self) -> int:
        """About the length of `to_json`, and no less."""
        names = self.feature_names
        mentions = (name for own, trust in self.selection.items() for name in (own, own, own, *trust.stand_ins))
        figures = _JSON_PER_COEFFICIENT * self.n_coefficients + _JSON_PER_FEATURE * (len(names) + len(self.selection))
        return figures + 2 * len("".join(names).encode()) + sum(len(name) + 4 for name in mentions)

    @property
    def n_coefficients(self) -> int:
        """The non-zero coefficients on the whole path."""
        return int(self.path.n_nonzero.sum())

    @property
    def index(self) -> int:
        """The model's own point on the path."""
        return int((self.path.lambdas == self.lambda_).argmax())

    @model_validator(mode="after")
    def _check(self) -> Self:
        path, names = self.path, self.feature_names
        _require(names == self.inputs.feature_names, "feature_names disagrees with inputs")
        _require(self.scales is None or len(self.scales) == len(names), "scales needs one entry for each feature")
        inside = all((point["indices"][-1:] < len(names)).all() for point in path.coefficients)
        _require(inside, "path.coefficients has an index past the end of feature_names")
        _require(self.lambda_ in path.lambdas, "lambda is not one of path.lambdas")
        self._check_own_point()
        if cv := self.cv:
            _require(len(cv.mse) == len(cv.mse_se) == len(path.lambdas), "cv needs one entry for each of path.lambdas")
            _require({cv.lambda_min, cv.lambda_1se} <= set(path.lambdas), "cv chooses a λ that is not on the path")
        quantiles = self.residual_quantiles
        _require((quantiles[1:] >= quantiles[:-1]).all(), "residual_quantiles must ascend")
        return self

    def _check_own_point(self) -> None:
        """Predictions come from the path, so an edit to `coefficients` alone must not pass unnoticed."""
        own = named_coefficients(self.path.coefficients[self.index], self.feature_names)
        agree = own.keys() == self.coefficients.keys() and all(math.isclose(own[n], self.coefficients[n]) for n in own)
        _require(agree, "coefficients disagrees with the path at lambda")
        _require(math.isclose(self.intercept, self.path.intercepts[self.index]), "intercept disagrees with the path")
        _require(self.standardized_coefficients.keys() == own.keys(), "standardized_coefficients names other features")
        _require(self.selection.keys() <= own.keys(), "selection names a feature that was not selected")


class ModelSummary(ModelFacts):
    """A stored model, as lists show it."""

    model_id: str = Field(description="The model's id.")
    created_at: float = Field(description="When it was stored, in seconds since 1970.")
    target: str | None = Field(description="The column it predicts, if that had a name.")
    n_features: int = Field(description="The number of features.")
    n_nonzero: int = Field(description="The number of them that it uses.")


def bytes_to_load(json_size: int, n_features: int) -> int:
    """The memory that it takes to read a document of this size, and to predict from it or draw its report."""
    return _TO_LOAD * json_size + BYTES_PER_COLUMN * n_features


def named_coefficients(point: PathPoint, names: Sequence[str]) -> dict[str, float]:
    """One point's coefficients, by feature."""
    return dict(zip(map(names.__getitem__, point["indices"].tolist()), point["values"].tolist(), strict=True))


def _fields(record: BaseModel) -> dict[str, Any]:
    return {field.alias or name: getattr(record, name) for name, field in type(record).model_fields.items()}


def _parsed(text: bytes | str) -> Any:
    """JSON as Python values, but for the path's coefficients: they may be millions, and go straight to arrays."""
    try:
        document: Any = simdjson.Parser().parse(text)
        points = [
            _plain(point, indices=_array(point["indices"], "i"), values=_array(point["values"], "d"))
            for point in document["path"]["coefficients"]
        ]
        return _plain(document, path=_plain(document["path"], coefficients=points))
    except LookupError, TypeError, ValueError, AttributeError, RuntimeError:
        pass  # it is no model; parsed plainly, it shows the schema where the fault lies
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise Malformed(f"The model is not valid JSON: {error}") from None


def _plain(parsed: Any, **ready: Any) -> dict[str, Any]:
    """An object's fields, of which some are `ready`."""
    if len(parsed) > _MOST_FIELDS:  # each is searched for from the start
        raise LookupError
    return {name: ready[name] if name in ready else _value(parsed[name]) for name in parsed}


def _value(parsed: Any) -> Any:
    if isinstance(parsed, simdjson.Object):
        return parsed.as_dict()
    return parsed.as_list() if isinstance(parsed, simdjson.Array) else parsed


def _array(parsed: Any, kind: Literal["i", "d"]) -> Any:
    return np.frombuffer(parsed.as_buffer(of_type=kind), np.int64 if kind == "i" else np.float64)


def _require(holds: object, message: str) -> None:
    if not holds:
        raise ValueError(message)
