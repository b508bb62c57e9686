"""The model: a document that predicts and scores, at any λ that its path answers."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

import solver
from service.data.columns.response import Label
from service.data.columns.targets import Targets, target_kind
from service.data.encoding.design import Design
from service.data.encoding.encoder import Encoder
from service.data.encoding.inputs import Inputs
from service.data.formats.reading import Data, as_data
from service.errors import Invalid
from service.limits import BYTES_PER_COLUMN, Allowance, Budget
from service.model.document import ModelDocument
from service.model.explain import Explainer
from service.model.fitted import document_fields
from service.model.outputs import check_options, finite, outputs, survival
from service.model.path import ModelPath, SinglePoint
from service.model.reading import read_document
from service.model.scoring import Scorer, scorer
from service.model.writing import outline, with_points, without_path
from service.options import PointChoice, PointOptions, PredictOptions, ScoreOptions, SqlOptions
from service.validation import validate_arguments
from solver.arrays import Floats, Indices
from solver.options import Parameters

_ON_PATH = 1e-6  # a λ this near a point of the path, relatively, is that point
_BYTES_PER_NAME = 64  # in a list of stand-ins
_BYTES_PER_FEATURE = 350  # in an encoder: once for being known, and once more for being used
_BYTES_PER_OUTPUT = 100  # a probability, on its way from η to text
_BYTES_PER_CELL = 24  # of a block of coefficients, and its copies
_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Point:
    """The model at one λ, with an encoder for just the features it uses."""

    lambda_: float
    features: Indices
    coefficients: Floats  # features × outputs
    intercepts: Floats  # of each output
    encoder: Encoder
    make_explainer: Callable[[], Explainer]

    @cached_property
    def explainer(self) -> Explainer:
        """Made at first use."""
        return self.make_explainer()

    def eta(self, design: Design) -> Floats:
        """The linear predictor, as rows × outputs."""
        return design.linear(self.coefficients, self.intercepts)


class Model(ModelDocument):
    """A fitted model. Its attributes are the fields of its document. It never changes, so threads may share it."""

    __eq__, __hash__ = object.__eq__, object.__hash__  # its arrays have no one truth value

    path: ModelPath

    @classmethod
    def of_fit(
        cls,
        fit: solver.Fit,
        asked: Parameters,
        inputs: Inputs,
        notices: Sequence[solver.Notice],
        classes: list[Label] | None = None,
    ) -> Model:
        """The solver's result, with its features named. `notices` are the warnings about the table."""
        return cls.model_construct(**document_fields(fit, asked, inputs, notices, classes))

    @classmethod
    def of_document(cls, document: ModelDocument) -> Model:
        """For a document that has been checked already."""
        fields = {name: getattr(document, name) for name in ModelDocument.model_fields}
        fields["path"] = document.known_path
        return cls.model_construct(**fields)

    @classmethod
    def from_json(cls, text: bytes | str) -> Model:
        """Read and check a document."""
        content = text.encode(errors="surrogatepass") if isinstance(text, str) else bytes(text)
        return cls.of_document(read_document(ModelDocument, content, Budget()))

    def to_json(self, *, path: bool = True) -> bytes:
        """The document, with any path that it has, or without."""
        text = outline(self)
        return with_points(text, self.path.coefficients) if path and self.has_path else without_path(text)

    @property
    def has_path(self) -> bool:
        """False if its document was written without one, so that it answers only at its own λ."""
        return not isinstance(self.path, SinglePoint)

    def require_path(self, purpose: str) -> None:
        """Refuse what needs the path, if it has none."""
        if not self.has_path:
            raise Invalid(
                f"{purpose} needs the model's path, and its document was written with path=false; "
                "fetch or fit it again without that option"
            )

    def predict(self, data: Any, **options: Any) -> Floats:
        """One prediction for each row of a path, bytes or a DataFrame. Any warning is issued as a Python warning."""
        validate_arguments(PointOptions, options)
        answer = self.predict_in_full(data, **options)
        for notice in answer["warnings"]:
            warnings.warn(notice.message, stacklevel=2)
        return np.asarray(answer["predictions"])

    def predict_in_full(self, data: Any, **options: Any) -> dict[str, Any]:
        """All that `/predict` answers with these options, intervals included."""
        answer = self.predictions(as_data(data), validate_arguments(PredictOptions, options), Allowance())
        return answer | ({"contributions": answer["contributions"].rows()} if "contributions" in answer else {})

    def to_sql(self, dialect: str = "sqlite", table: str = "data", **options: Any) -> str:
        """One SELECT that predicts from a table of raw rows. The options are `keep`, and `select` or `lambda_`."""
        return self.sql(validate_arguments(SqlOptions, {"dialect": dialect, "table": table, **options}))

    def sql(self, options: SqlOptions) -> str:
        """As `to_sql`, for options that have been checked."""
        from service.model.sql import query  # only now, as sqlglot is slow to import

        point = self._point(options, Budget())
        return query(self, point.features, point.coefficients, point.intercepts, options)

    def score(self, data: Any, **options: Any) -> dict[str, Any]:
        """All that `/score` answers with these options."""
        return self.scores(as_data(data), validate_arguments(ScoreOptions, options), Allowance())

    def predictions(self, data: Data, options: PredictOptions, allowance: Allowance) -> dict[str, Any]:
        """As `predict_in_full`, for options that have been checked, and within an allowance."""
        check_options(self, options)
        point = self._point(options, allowance.memory)
        if point.lambda_ != self.lambda_ and (options.interval is not None or options.times is not None):
            option = "times" if options.interval is None else "interval"
            raise Invalid(f"{option} is only for the model's own lambda, {self.lambda_:.9g}")
        margins = None if options.interval is None else self._margins(options.interval)
        design = point.encoder.encode(data, options, allowance, options.keep or ())
        if width := len(self.classes or options.times or ()):
            allowance.check_shape(design.n_rows, width, what="the answer")
            allowance.memory.grow_by(_BYTES_PER_OUTPUT * design.n_rows * (width + 1))
        answer = outputs(self, point.eta(design), options)
        answer |= {"lambda": point.lambda_, "warnings": design.warnings}
        if design.out_of_range is not None:
            answer["out_of_range"] = design.out_of_range
        if design.kept is not None:
            answer["kept"] = design.kept
        if options.explain:
            allowance.check_shape(design.n_rows, len(point.explainer.names), what="the explanation")
            name_bytes = 2 * len("".join(point.explainer.names).encode())
            allowance.memory.grow_by(design.n_rows * (_BYTES_PER_OUTPUT * len(point.explainer.names) + name_bytes))
            answer["baseline"], answer["contributions"] = (
                point.explainer.baseline,
                point.explainer.contributions(design),
            )
        if margins is not None:
            ends = np.multiply if self.inputs.log_target else np.add
            answer["lower"], answer["upper"] = ends(answer["predictions"], margins[:, None])
        if self.baseline and options.times:
            answer["survival"], notices = survival(self.baseline, answer["predictions"], options.times)
            answer["warnings"] = [*design.warnings, *notices]
        return answer

    def scores(self, data: Data, options: ScoreOptions, allowance: Allowance) -> dict[str, Any]:
        """As `score`, likewise."""
        point = self._point(options, allowance.memory)
        kind = "category" if self.classes and isinstance(self.classes[0], str) else target_kind(self.family)
        design, targets = point.encoder.labelled(data, options, kind, self.classes or (), allowance)
        allowance.memory.grow_by(_BYTES_PER_OUTPUT * design.n_rows * (self.family != "gaussian") * (self.n_outputs + 2))
        judge, answer = self.figures(point, design, targets)
        answer["lambda"] = point.lambda_
        allowance.memory.grow_by(self._bytes_to_encode(int(self.path.n_nonzero.max())))
        features, encoder = self._whole_path
        try:
            self.require_path("that")
            same = len(features) == len(point.coefficients)
            whole = design if same else encoder.labelled(data, options, kind, self.classes or (), allowance)[0]
        except Invalid as error:  # a column that only other points of the path use may be absent
            notice = solver.Notice("path_not_scored", f"The rest of the path was not scored: {error}")
            return answer | {"warnings": [*design.warnings, notice], "path": None, "best_lambda": None}
        cells = len(features) * self.n_outputs
        allowance.memory.grow_by(_BYTES_PER_CELL * min(cells * len(self.path.lambdas), max(cells, _BLOCK_CELLS)))
        deviances = np.concatenate(list(map(judge.deviances, self._along_path(whole, features))))
        path, best = {"lambdas": self.path.lambdas, **judge.figures(deviances)}, self.path.lambdas[deviances.argmin()]
        return answer | {"warnings": design.warnings, "path": path, "best_lambda": float(best)}

    def figures(self, point: Point, design: Design, targets: Targets) -> tuple[Scorer, dict[str, Any]]:
        """The fields of `Figures` at one point, and the scorer that gave them."""
        judge, eta = scorer(self, targets, design.offset), finite(point.eta(design)).T
        figures = judge.figures(float(judge.deviances(eta[None])[0])) | judge.measures(eta)
        return judge, {"n_samples": design.n_rows, **figures}

    def prepare(self) -> None:
        """Do now the work that its first prediction would wait for."""
        self._point(PointOptions(), Budget())

    @property
    def nbytes(self) -> int:
        """About the memory that it takes once it has predicted and scored."""
        stand_ins = sum(len(trust.stand_ins) for trust in self.selection.values())
        used = int(self.path.n_nonzero[self.index] + self.path.n_nonzero.max())
        described = BYTES_PER_COLUMN * (len(self.feature_names) + len(self.selection) + len(self.path.lambdas))
        held = 0 if self.path.is_packed else self.n_coefficients
        steps = len(self.baseline.times) if self.baseline else 0
        return 16 * (held + steps) + described + self._bytes_to_encode(used) + _BYTES_PER_NAME * stand_ins + 20_000

    def __repr__(self) -> str:
        kept = f"{len(self._features([self.index]))} of {len(self.feature_names)} features"
        return f"<Model of {self.inputs.target or 'y'!r} at λ = {self.lambda_:.4g}, with {kept}>"

    __str__ = __repr__

    @cached_property
    def own_point(self) -> Point:
        """The model at its own λ."""
        return self._blend(self.lambda_, {self.index: 1.0})

    @cached_property
    def _whole_path(self) -> tuple[Indices, Encoder]:
        features = self._features(range(len(self.path.lambdas)))
        return features, Encoder(self.inputs, features)

    def _point(self, options: PointChoice, memory: Budget) -> Point:
        """The point that the options ask for: by `select`, by `lambda`, or else the model's own."""
        if options.select is None:
            return self.own_point if options.lambda_ is None else self._at(options.lambda_, memory)
        if self.cv is None:
            raise Invalid("select needs a cross-validated model, and this one was fitted without folds")
        return self._at(self.cv.lambda_min if options.select == "min" else self.cv.lambda_1se, memory)

    def _at(self, lambda_: float, memory: Budget) -> Point:
        path, lambdas = self.path, self.path.lambdas
        nearest = int(np.argmin(np.abs(lambdas - lambda_)))
        on_path = abs(lambdas[nearest] - lambda_) <= _ON_PATH * lambdas[nearest]
        if on_path and nearest == self.index:
            return self.own_point
        self.require_path(f"a lambda other than {self.lambda_:.9g}")
        memory.grow_by(self._bytes_to_encode(int(path.n_nonzero[nearest])))
        if on_path:
            return self._blend(float(lambdas[nearest]), {nearest: 1.0})
        below = int(np.count_nonzero(lambdas > lambda_))  # the first point under λ
        if path.exact and 0 < below < len(lambdas):
            share = (lambdas[below - 1] - lambda_) / (lambdas[below - 1] - lambdas[below])
            return self._blend(lambda_, {below - 1: 1 - share, below: share})
        if path.exact and below == 0 and path.n_nonzero[0] == 0:  # above λmax the model stays empty
            return self._blend(lambda_, {0: 1.0})
        neighbours = " and ".join(f"{value:.9g}" for value in lambdas[max(below - 1, 0) : below + 1])
        advice = "" if path.exact or self.family != "gaussian" else ", or with exact_path"
        raise Invalid(
            f"lambda {lambda_:.9g} is not on the model's path; nearest to it: {neighbours}. "
            f"For another value, fit with that lambda{advice}."
        )

    def _blend(self, lambda_: float, share_of: dict[int, float]) -> Point:
        points, shares = list(share_of), np.array(list(share_of.values()))
        features = self._features(points)
        coefficients, intercepts = self._linear(points, features)
        linear = features, coefficients.transpose(0, 2, 1) @ shares, shares @ intercepts
        return Point(
            lambda_, *linear, Encoder(self.inputs, features), partial(Explainer, self.inputs, *linear, self.classes)
        )

    def _bytes_to_encode(self, n_coefficients: int) -> int:
        """The memory of a `Point` that has this many, with its encoder."""
        return _BYTES_PER_FEATURE * (len(self.feature_names) + n_coefficients)

    def _features(self, points: Sequence[int]) -> Indices:
        """Those that any output uses at some points."""
        return np.unique(self.path.features(points, self.width) % len(self.feature_names))

    def _linear(self, points: Sequence[int], features: Indices) -> tuple[Floats, Floats]:
        """The coefficients as features × points × outputs, and what is added to them as points × outputs."""
        path, positions = self.path, np.add.outer(len(self.feature_names) * np.arange(self.n_outputs), features)
        coefficients = path.dense(points, positions.ravel()).reshape(*positions.shape, len(points)).transpose(1, 2, 0)
        intercepts = (path.intercepts - (0 if path.centres is None else path.centres))[points, None]
        return coefficients, intercepts + ([path.class_intercepts[at] for at in points] if path.class_intercepts else 0)

    def _along_path(self, design: Design, features: Indices) -> Iterator[Floats]:
        """η as points × outputs × rows, a few points at a time, so that memory does not grow with rows × λ."""
        points = range(len(self.path.lambdas))
        step = max(1, _BLOCK_CELLS // (self.n_outputs * max(design.n_rows, len(features))))
        for first in points[::step]:
            coefficients, intercepts = self._linear(points[first : first + step], features)
            eta = finite(design.linear(coefficients.reshape(len(features), intercepts.size), intercepts.ravel()))
            yield eta.T.reshape(*intercepts.shape, -1)

    def _margins(self, coverage: float) -> Floats:
        """What to add to a prediction for the two ends of its interval; with `log_target`, what to multiply it by."""
        quantiles = self.residual_quantiles
        if len(quantiles) < 2:
            raise Invalid("interval needs out-of-fold residuals, and this model was fitted without cross-validation")
        ends = [(1 - coverage) / 2, (1 + coverage) / 2]
        margins = np.interp(ends, np.linspace(0, 1, len(quantiles)), quantiles)
        return np.asarray(np.exp(margins) if self.inputs.log_target else margins)
