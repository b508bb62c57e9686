"""The model document: what `/fit` answers and the store keeps. Its long lists of numbers are held as arrays."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Literal, Self, TypedDict

import numpy as np
import orjson
import simdjson
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, model_validator, with_config

from service.data.columns.response import Label, class_name
from service.data.encoding.inputs import Inputs
from service.errors import Malformed
from service.limits import BYTES_PER_COLUMN
from service.model.references import Name
from service.options import LOG_LINK, Metadata
from service.validation import Numbers, NumbersOrNulls, Positions, as_array, validate
from solver.arrays import Floats, Indices
from solver.options import MOST_CLASSES, ChosenBy, FamilyName
from solver.results import Level

# A document carries the lowest version that can describe it, and a field that is added has a default. So the clients
# of an earlier release, which check the version, go on reading every model that needs nothing new.
# Version 1 is the Gaussian model, and version 2 adds the other families and terms.
FormatVersion = Literal[1, 2]

# These fields are left out of a document that they do not apply to.
_WHERE_THEY_APPLY = frozenset(
    {
        "model_id",
        "tweedie_power",
        "classes",
        "class_intercepts",
        "centres",
        "baseline",
        "exposure_column",
        "event_column",
    }
    | {"na_default", "units", "encoding", "level", "calendar", "terms", "log_target"}
    | {"probability", "stable_features", "false_stable_bound"}
    | {"name", "version", "metadata", "provenance", "holdout", "mae", "added_means"}
    | {"mse", "mse_se", "deviance", "deviance_se", "auc", "accuracy", "concordance", "calibration"}
)

Share = Annotated[float, Field(ge=0, le=1)]

_MOST_FIELDS = 100  # far more than any record has
_TO_LOAD = 4  # bytes of memory for each byte of JSON: the text, the parser's copy and index, and the arrays
_JSON_PER_COEFFICIENT = 28  # an index and a value
_JSON_PER_TERM = 400
_JSON_PER_STEP = 50  # of a baseline: a time and a hazard
_JSON_PER_FEATURE = 140  # its figures, and as many again if it is selected


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Notice(_Record):
    """Something the caller should know about a result."""

    code: str = Field(description="The kind of warning, for programs.", examples=["constant_column"])
    message: str = Field(description="The warning in words, with columns and counts, and what to do.")
    level: Level | None = Field(
        None, description="`note` for a routine choice, `doubt` for something to act on. Older models have none."
    )


@with_config(extra="forbid", allow_inf_nan=False)
class PathPoint(TypedDict):
    """The non-zero coefficients at one λ."""

    indices: Annotated[
        Positions, Field(description="Ascending positions in `feature_names`, which for `multinomial` repeat by class.")
    ]
    values: Annotated[Numbers, Field(description="The coefficients, in the caller's units.")]


class ModelPath(_Record):
    """One model for each λ, from the largest λ down."""

    exact: bool = Field(description="Whether every knot is present, so that the path is linear between its points.")
    lambdas: Annotated[Floats, as_array(NonNegativeFloat, min_length=1)] = Field(description="The values of λ.")
    intercepts: Numbers = Field(description="The intercept at each λ.")
    class_intercepts: list[Numbers] | None = Field(None, description="For `multinomial`: each class's, at each λ.")
    centres: Numbers | None = Field(None, description="For `cox`: the training rows' mean linear predictor at each λ.")
    r2: NumbersOrNulls = Field(description="The share of the deviance explained on the training rows at each λ.")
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
        for name in ("intercepts", "class_intercepts", "centres", "r2", "n_nonzero", "coefficients"):
            entries = getattr(self, name)
            _require(
                entries is None or len(entries) == len(self.lambdas), f"{name} needs one entry for each of lambdas"
            )
        _require((np.diff(self.lambdas) < 0).all(), "lambdas must descend")
        for point, count in zip(self.coefficients, self.n_nonzero, strict=True):
            _require(len(point["indices"]) == len(point["values"]), "indices and values differ in length")
            _require((np.diff(point["indices"], prepend=-1) > 0).all(), "indices must ascend from 0")
            _require(len(point["indices"]) == count, "n_nonzero disagrees with coefficients")
        return self


class Calibration(_Record):
    """The held-out rows in bins, by the predicted probability of the positive class, or else of the likeliest."""

    predicted: Numbers = Field(description="Each bin's mean probability.")
    observed: Numbers = Field(description="The share of its rows that were of that class.")
    shares: Numbers = Field(description="Its share of the weight.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require(len(self.predicted) == len(self.observed) == len(self.shares) <= 100, "it needs up to 100 whole bins")
        _require(all(((part >= 0) & (part < 1 + 1e-9)).all() for _, part in self), "its figures must lie in [0, 1]")
        return self


class Baseline(_Record):
    """The cumulative hazard of the mean training row, at the model's λ."""

    times: Numbers = Field(description="The times at which it steps up, ascending.")
    hazards: Numbers = Field(description="Its value from each of them on.")
    end: float = Field(description="The last time at which any row was observed.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require(len(self.times) == len(self.hazards), "times and hazards differ in length")
        rising = all((np.diff(part, prepend=0) >= 0).all() for part in (self.times, self.hazards))
        _require(rising, "times and hazards must ascend from 0")
        return self


class CrossValidation(_Record):
    """The held-out error along the path."""

    mse: NumbersOrNulls | None = Field(
        None, description="For `gaussian`: the mean of the folds' errors at each λ, weighted by fold weight."
    )
    mse_se: NumbersOrNulls | None = Field(None, description="Its standard error at each λ; null with a single fold.")
    deviance: NumbersOrNulls | None = Field(None, description="For the other families: likewise, the mean deviance.")
    deviance_se: NumbersOrNulls | None = Field(None, description="Its standard error.")
    r2: float | None = Field(
        description="The share of the deviance explained out of fold, at the model's λ; null if the target is constant."
    )
    auc: Share | None = Field(None, description="For `binomial`: the area under the ROC curve, likewise.")
    accuracy: Share | None = Field(None, description="For classes: the share of rows labelled rightly, likewise.")
    concordance: Share | None = Field(None, description="For `cox`: Harrell's C, likewise.")
    calibration: Calibration | None = None
    lambda_min: float = Field(description="The λ with the least error.")
    lambda_1se: float = Field(description="The largest λ within one standard error of the least error.")
    n_folds: int = Field(ge=1, description="The number of folds.")

    def curve(self, family: FamilyName) -> tuple[Floats, Floats]:
        """The error at each λ and its standard error, by whichever name the family has them."""
        errors, spreads = (self.mse, self.mse_se) if family == "gaussian" else (self.deviance, self.deviance_se)
        if errors is None or spreads is None:
            raise ValueError("cv needs mse and mse_se for family gaussian, and deviance and deviance_se for the others")
        return errors, spreads


class Stability(_Record):
    """How one feature came to be selected."""

    fold_share: Share | None = Field(
        description="The share of folds that also chose it; null without folds. Folds share most of their rows, so "
        "noise can score highly."
    )
    probability: Share | None = Field(None, description="With `stability`: the share of half-samples that select it.")
    entered_at: NonNegativeFloat = Field(description="The last λ of the path before it first became non-zero.")
    stand_ins: list[str] = Field(description="Unselected features whose absolute correlation with it is above 0.95.")


class Provenance(_Record):
    """How a model was made."""

    options: dict[str, Any] = Field(description="Those that were given, but for any with a value for each row.")
    file_name: str | None = Field(description="The name of the file that was fitted, if it had one.")
    data_sha256: str | None = Field(description="Of that file, or of a JSON request's `X` and `y`; otherwise null.")
    created_at: float = Field(description="When it was fitted, in seconds since 1970.")
    service_version: str = Field(description="The release that fitted it.")


class Figures(_Record):
    """How well a model predicts some rows."""

    n_samples: int = Field(description="The number of rows scored.")
    r2: float | None = Field(
        description="The share of the deviance explained; null if the target is constant.", examples=[0.36]
    )
    deviance: float = Field(description="The mean deviance.")
    mse: float | None = Field(None, description="For `gaussian`: the same, which is the mean squared error.")
    mae: float | None = Field(None, description="For `gaussian`: the mean absolute error.")
    auc: float | None = Field(None, description="For `binomial`: the area under the ROC curve; null with one class.")
    accuracy: float | None = Field(None, description="For classes: the share of rows whose likeliest class is right.")
    concordance: float | None = Field(None, description="For `cox`: Harrell's C; null if no two rows compare.")


class ModelFacts(_Record):
    """What lists show of a model."""

    lambda_: float = Field(alias="lambda", description="The model's λ.")
    l1_ratio: Share = Field(description="The penalty's L1 share.")
    r2: float | None = Field(
        description="The share of the deviance explained (R², for `gaussian`); null if the target is constant."
    )
    n_samples: int = Field(ge=1, le=2**53, description="The number of rows fitted.")
    converged: bool = Field(description="Whether `kkt_violation` is within `tol`, and within 100 `tol` in each fold.")


class ModelDocument(ModelFacts):
    """A fitted model. It is all that prediction needs, and holds no training rows."""

    model_id: str | None = Field(None, description="Absent if the model was not stored.")
    name: Name | None = Field(None, description="The name that it is stored under, if any.")
    version: int | None = Field(None, description="Its number among that name's versions.")
    format_version: FormatVersion = Field(description="The version of this document's format.")
    family: FamilyName = Field("gaussian", description="The kind of target.")
    tweedie_power: float | None = Field(None, gt=1, lt=2, description="For `tweedie`: the power of its variance.")
    classes: list[Label] | None = Field(
        None, min_length=2, max_length=MOST_CLASSES, description="The classes in order, but any positive one last."
    )
    chosen_by: ChosenBy | None = Field(None, description="The rule, or the option, that settled λ.")
    relax_gamma: Share | None = Field(
        None, description="With `relax`, the path is γ · penalised + (1 − γ) · unpenalised refit."
    )
    intercept: float = Field(description="The intercept; 0 for `cox`, and for `multinomial`.")
    class_intercepts: Numbers | None = Field(None, description="For `multinomial`: each class's, which sum to 0.")
    coefficients: dict[str, float] = Field(
        description="The non-zero coefficients, in the caller's units. For `multinomial` the keys are `class: feature`."
    )
    standardized_coefficients: dict[str, float] = Field(description="The same, times each feature's scale.")
    warnings: list[Notice] = Field(description="Choices made for the caller, and doubts about the result.")
    feature_names: list[str] = Field(description="Every feature, after encoding.")
    scales: Numbers | None = Field(None, description="Each feature's scale: times it, a coefficient is standardised.")
    kkt_violation: NonNegativeFloat = Field(description="The worst relative violation of the optimality conditions.")
    cv: CrossValidation | None = Field(description="Null without cross-validation.")
    path: ModelPath
    inputs: Inputs
    selection: dict[str, Stability] = Field(description="For each selected feature, how it came to be selected.")
    stable_features: list[str] | None = Field(
        None, description="With `stability`: the features that at least three half-samples in four select."
    )
    false_stable_bound: NonNegativeFloat | None = Field(
        None, description="With `stability`: a bound on how many of those are expected to have no effect."
    )
    residual_quantiles: Numbers = Field(
        description="For `gaussian` with folds: out-of-fold residuals at equally spaced probabilities from 0 to 1."
    )
    baseline: Baseline | None = None
    holdout: Figures | None = None
    metadata: Metadata | None = Field(None, description="The caller's own text.")
    provenance: Provenance | None = None

    @classmethod
    def from_json(cls, text: bytes | str) -> Self:
        """Read and check a document."""
        return validate(cls, _parsed(text), strict=True, within="model")

    def to_json(self) -> bytes:
        """The document. NaN becomes null."""
        return orjson.dumps(self, default=_fields, option=orjson.OPT_SERIALIZE_NUMPY)

    def summary_json(self) -> bytes:
        """What a `ModelSummary` takes from the document."""
        facts = {field.alias or name: getattr(self, name) for name, field in ModelFacts.model_fields.items()}
        counts = {"n_features": len(self.feature_names), "n_nonzero": len(self.coefficients)}
        scores = {"cv_r2": self.cv and self.cv.r2, "holdout_r2": self.holdout and self.holdout.r2}
        origin = {"file_name": self.provenance and self.provenance.file_name, "metadata": self.metadata or {}}
        return orjson.dumps(
            {**facts, "target": self.inputs.target, "family": self.family, **counts, **scores, **origin}
        )

    def json_size(self) -> int:
        """About the length of `to_json`, and no less."""
        names = self.feature_names
        mentions = (name for own, trust in self.selection.items() for name in (own, own, own, *trust.stand_ins))
        figures = _JSON_PER_COEFFICIENT * self.n_coefficients + _JSON_PER_FEATURE * (len(names) + len(self.selection))
        figures += _JSON_PER_STEP * len(self.baseline.times) if self.baseline else 0
        figures += _JSON_PER_TERM * len(self.inputs.terms or ())
        pooled = (column.get("other", []) for column in self.inputs.columns if column["kind"] == "category")
        figures += sum(len(level or "") + 8 for levels in pooled for level in levels)
        figures += len(orjson.dumps([self.provenance, self.metadata], default=_fields))
        return figures + 2 * len("".join(names).encode()) + sum(len(name) + 4 for name in mentions)

    @property
    def n_coefficients(self) -> int:
        """The non-zero coefficients on the whole path."""
        return int(self.path.n_nonzero.sum())

    @property
    def n_outputs(self) -> int:
        """How many coefficients each feature has."""
        return len(self.classes or ()) if self.family == "multinomial" else 1

    def coefficient_name(self, index: int) -> str:
        """The key in `coefficients` of a position on the path."""
        return coefficient_name(self.feature_names, self.classes if self.family == "multinomial" else None, index)

    @property
    def index(self) -> int:
        """The model's own point on the path."""
        return int((self.path.lambdas == self.lambda_).argmax())

    @model_validator(mode="after")
    def _check(self) -> Self:
        path, names = self.path, self.feature_names
        _require(names == self.inputs.feature_names, "feature_names disagrees with inputs")
        _require(self.scales is None or len(self.scales) == len(names), "scales needs one entry for each feature")
        self._check_family()
        inside = all((point["indices"][-1:] < self.n_outputs * len(names)).all() for point in path.coefficients)
        _require(inside, "path.coefficients has an index past the end of feature_names")
        _require(self.lambda_ in path.lambdas, "lambda is not one of path.lambdas")
        self._check_own_point()
        if cv := self.cv:
            _require(
                set(map(len, cv.curve(self.family))) == {len(path.lambdas)},
                "cv needs one entry for each of path.lambdas",
            )
            _require({cv.lambda_min, cv.lambda_1se} <= set(path.lambdas), "cv chooses a λ that is not on the path")
        quantiles = self.residual_quantiles
        _require((quantiles[1:] >= quantiles[:-1]).all(), "residual_quantiles must ascend")
        return self

    def _check_family(self) -> None:
        family, path, inputs = self.family, self.path, self.inputs
        _require(self.format_version > 1 or family == "gaussian", f"family {family} needs format_version 2")
        for name, value, families in (
            ("classes", self.classes, ("binomial", "multinomial")),
            ("tweedie_power", self.tweedie_power, ("tweedie",)),
            ("class_intercepts", self.class_intercepts, ("multinomial",)),
            ("path.class_intercepts", path.class_intercepts, ("multinomial",)),
            ("path.centres", path.centres, ("cox",)),
            ("baseline", self.baseline, ("cox",)),
            ("inputs.event_column", inputs.event_column, ("cox",)),
        ):
            _require((value is not None) == (family in families), f"{name} goes with family {' or '.join(families)}")
        _require(inputs.exposure_column is None or family in LOG_LINK, f"family {family} has no exposure_column")
        _require(not inputs.log_target or family == "gaussian", f"family {family} has no log_target")
        if self.classes:
            _require(len(set(map(class_name, self.classes))) == len(self.classes), "classes must differ")
            _require(family == "multinomial" or len(self.classes) == 2, "family binomial has two classes")
        if path.class_intercepts:
            _require(set(map(len, path.class_intercepts)) == {self.n_outputs}, "each class needs an intercept")
            own = path.class_intercepts[self.index]
            _require(np.array_equal(own, np.asarray(self.class_intercepts)), "class_intercepts disagrees with the path")

    def _check_own_point(self) -> None:
        """Predictions come from the path, so an edit to `coefficients` alone must not pass unnoticed."""
        own = named_coefficients(self.path.coefficients[self.index], self.coefficient_name)
        agree = own.keys() == self.coefficients.keys() and all(math.isclose(own[n], self.coefficients[n]) for n in own)
        _require(agree, "coefficients disagrees with the path at lambda")
        _require(math.isclose(self.intercept, self.path.intercepts[self.index]), "intercept disagrees with the path")
        _require(self.standardized_coefficients.keys() == own.keys(), "standardized_coefficients names other features")
        _require(self.selection.keys() <= own.keys(), "selection names a feature that was not selected")


class ModelSummary(ModelFacts):
    """A stored model, as lists show it."""

    model_id: str = Field(description="The model's id.")
    created_at: float = Field(description="When it was stored, in seconds since 1970.")
    name: str | None = Field(description="The name that it is stored under, if any.")
    version: int | None = Field(description="Its number among that name's versions.")
    current: bool = Field(description="Whether it is the version that the name stands for.")
    size_bytes: int = Field(description="The size of its document.")
    family: FamilyName = Field(description="The kind of target.")
    file_name: str | None = Field(description="The file that it was fitted to, if known.")
    cv_r2: float | None = Field(description="The cross-validated `r2`, if known.")
    holdout_r2: float | None = Field(description="The `r2` on its holdout, if it had one.")
    metadata: dict[str, str] = Field(description="The caller's own text.")
    target: str | None = Field(description="The column it predicts, if that had a name.")
    n_features: int = Field(description="The number of features.")
    n_nonzero: int = Field(description="The number of them that it uses.")


def read_summary(text: bytes) -> dict[str, Any]:
    """What `summary_json` wrote, in this release or in the first, which had only Gaussian models."""
    unknown: dict[str, Any] = {
        "family": "gaussian",
        "file_name": None,
        "cv_r2": None,
        "holdout_r2": None,
        "metadata": {},
    }
    return unknown | dict(orjson.loads(text))


def bytes_to_load(json_size: int, n_features: int) -> int:
    """The memory that it takes to read a document of this size, and to predict from it or draw its report."""
    return _TO_LOAD * json_size + BYTES_PER_COLUMN * n_features


def coefficient_name(features: Sequence[str], classes: Sequence[Label] | None, index: int) -> str:
    """A feature's name, after its class's if each of `classes` has its own coefficients."""
    output, feature = divmod(index, len(features))
    return features[feature] if classes is None else f"{class_name(classes[output])}: {features[feature]}"


def named_coefficients(point: PathPoint, name: Callable[[int], str]) -> dict[str, float]:
    """One point's coefficients, by name."""
    return dict(zip(map(name, point["indices"].tolist()), point["values"].tolist(), strict=True))


def _fields(record: BaseModel) -> dict[str, Any]:
    fields = ((field.alias or name, getattr(record, name)) for name, field in type(record).model_fields.items())
    return {name: value for name, value in fields if value is not None or name not in _WHERE_THEY_APPLY}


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
