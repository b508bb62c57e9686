"""The model document: what `/fit` answers, and the checks on it. Its long lists of numbers are held as arrays."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from service.data.columns.response import Label, class_name
from service.data.encoding.inputs import Inputs
from service.errors import quoted
from service.model.path import ModelPath, SinglePoint
from service.model.points import PathPoint
from service.model.records import (
    Baseline,
    CrossValidation,
    Figures,
    Notice,
    Provenance,
    Record,
    Share,
    Stability,
    require,
)
from service.model.references import Name
from service.options import LOG_LINK, Metadata
from service.validation import Numbers
from solver.options import MOST_CLASSES, ChosenBy, FamilyName

# A document carries the lowest version that can describe it, and a field that is added has a default. So the clients
# of an earlier release, which check the version, go on reading every model that needs nothing new.
# Version 1 is the Gaussian model, and version 2 adds the other families and terms.
FormatVersion = Literal[1, 2]


class ModelFacts(Record):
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
    path: ModelPath | None = Field(None, description="Absent with `path=false`.")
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

    @property
    def n_outputs(self) -> int:
        """How many coefficients each feature has."""
        return len(self.classes or ()) if self.family == "multinomial" else 1

    @property
    def width(self) -> int:
        """How many coefficients a point of the path may have."""
        return self.n_outputs * len(self.feature_names)

    @property
    def n_coefficients(self) -> int:
        """The non-zero coefficients on the whole path."""
        return int(self.known_path.n_nonzero.sum())

    def coefficient_name(self, index: int) -> str:
        """The key in `coefficients` of a position on the path."""
        return coefficient_name(self.feature_names, self._own_classes, index)

    @property
    def _own_classes(self) -> list[Label] | None:
        """Those that each have their own coefficients."""
        return self.classes if self.family == "multinomial" else None

    @cached_property
    def known_path(self) -> ModelPath:
        """Its path; or if that was left out, the one point of it that the other fields describe."""
        return self.path or self._single_point()

    @property
    def index(self) -> int:
        """The model's own point on the path."""
        return int((self.known_path.lambdas == self.lambda_).argmax())

    def _single_point(self) -> SinglePoint:
        found = sorted(zip(self._positions(self.coefficients), self.coefficients.values(), strict=True))
        indices, values = np.array([at for at, _ in found], np.int64), np.array([value for _, value in found])
        centres = None
        if self.family == "cox":
            centres = np.array([self.inputs.means[indices] @ values + sum((self.inputs.added_means or {}).values())])
        return SinglePoint.model_construct(
            exact=False,
            lambdas=np.array([self.lambda_]),
            intercepts=np.array([self.intercept]),
            class_intercepts=None if self.class_intercepts is None else [self.class_intercepts],
            centres=centres,
            r2=np.array([self.r2], np.float64),
            n_nonzero=np.array([len(found)]),
            coefficients=[PathPoint(indices=indices, values=values)],
        )

    def _positions(self, keys: Iterable[str]) -> Iterator[int]:
        """The reverse of `coefficient_name`."""
        place = {name: at for at, name in enumerate(self.feature_names)}
        prefixes = [coefficient_name([""], self._own_classes, output) for output in range(self.n_outputs)]
        for key in keys:
            for output, prefix in enumerate(prefixes):
                if key.startswith(prefix) and (feature := key.removeprefix(prefix)) in place:
                    yield output * len(place) + place[feature]
                    break
            else:
                raise ValueError(f"coefficients has {quoted(key)}, which is not in feature_names")

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = self.feature_names
        require(names == self.inputs.feature_names, "feature_names disagrees with inputs")
        require(self.scales is None or len(self.scales) == len(names), "scales needs one entry for each feature")
        self._check_family()
        require(self.lambda_ >= 0 and self.lambda_ in self.known_path.lambdas, "lambda is not one of path.lambdas")
        if not self.known_path.is_packed:
            self._check_points()
        if cv := self.cv:
            lengths = set(map(len, cv.curve(self.family)))
            if path := self.path:
                require(lengths == {len(path.lambdas)}, "cv needs one entry for each of path.lambdas")
                require({cv.lambda_min, cv.lambda_1se} <= set(path.lambdas), "cv chooses a λ that is not on the path")
        quantiles = self.residual_quantiles
        require((quantiles[1:] >= quantiles[:-1]).all(), "residual_quantiles must ascend")
        return self

    def _check_family(self) -> None:
        family, path, inputs = self.family, self.known_path, self.inputs
        require(self.format_version > 1 or family == "gaussian", f"family {family} needs format_version 2")
        for name, value, families in (
            ("classes", self.classes, ("binomial", "multinomial")),
            ("tweedie_power", self.tweedie_power, ("tweedie",)),
            ("class_intercepts", self.class_intercepts, ("multinomial",)),
            ("path.class_intercepts", path.class_intercepts, ("multinomial",)),
            ("path.centres", path.centres, ("cox",)),
            ("baseline", self.baseline, ("cox",)),
            ("inputs.event_column", inputs.event_column, ("cox",)),
        ):
            require((value is not None) == (family in families), f"{name} goes with family {' or '.join(families)}")
        require(inputs.exposure_column is None or family in LOG_LINK, f"family {family} has no exposure_column")
        require(not inputs.log_target or family == "gaussian", f"family {family} has no log_target")
        if self.classes:
            require(len(set(map(class_name, self.classes))) == len(self.classes), "classes must differ")
            require(family == "multinomial" or len(self.classes) == 2, "family binomial has two classes")
        if path.class_intercepts:
            require(set(map(len, path.class_intercepts)) == {self.n_outputs}, "each class needs an intercept")
            own = path.class_intercepts[self.index]
            require(np.array_equal(own, np.asarray(self.class_intercepts)), "class_intercepts disagrees with the path")

    def _check_points(self) -> None:
        """Predictions come from the path, so an edit to `coefficients` alone must not pass unnoticed."""
        path = self.known_path
        inside = all((point["indices"][-1:] < self.width).all() for point in path.coefficients)
        require(inside, "path.coefficients has an index past the end of feature_names")
        own = named_coefficients(path.coefficients[self.index], self.coefficient_name)
        agree = own.keys() == self.coefficients.keys() and all(math.isclose(own[n], self.coefficients[n]) for n in own)
        require(agree, "coefficients disagrees with the path at lambda")
        require(math.isclose(self.intercept, path.intercepts[self.index]), "intercept disagrees with the path")
        require(self.standardized_coefficients.keys() == own.keys(), "standardized_coefficients names other features")
        require(self.selection.keys() <= own.keys(), "selection names a feature that was not selected")


def coefficient_name(features: Sequence[str], classes: Sequence[Label] | None, index: int) -> str:
    """A feature's name, after its class's if each of `classes` has its own coefficients."""
    output, feature = divmod(index, len(features))
    return features[feature] if classes is None else f"{class_name(classes[output])}: {features[feature]}"


def named_coefficients(point: PathPoint, name: Callable[[int], str]) -> dict[str, float]:
    """One point's coefficients, by name."""
    return dict(zip(map(name, point["indices"].tolist()), point["values"].tolist(), strict=True))
