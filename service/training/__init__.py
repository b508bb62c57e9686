"""From a table and the options of `/fit` to a `Model`. The library, the routes and jobs all come here."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

import solver
from service.data.columns.categories import Category
from service.data.columns.response import Label, class_name, response
from service.data.columns.rows import Rows
from service.data.columns.summary import Levels
from service.data.columns.survey import OneChunk, survey_columns
from service.data.columns.targets import Targets
from service.data.encoding.design import Design, Plan
from service.data.encoding.inputs import Inputs
from service.data.encoding.learning import learn_inputs, per_feature, with_named_terms
from service.data.formats.reading import Data, as_data, require_data
from service.errors import TableError
from service.limits import BYTES_PER_COLUMN, BYTES_PER_LABEL, Allowance, Run
from service.model import Model
from service.model.records import Figures
from service.options import ColumnOptions, FitOptions
from service.training.doubts import model_doubts
from service.training.provenance import provenance, sha256_of
from service.training.search import Found, find_terms
from service.validation import validate_arguments
from solver.arrays import Floats, Indices
from solver.folds import UNTESTED, untested
from solver.options import FamilyName

if TYPE_CHECKING:
    from service.data.sources.storage import File

_ANYWHERE = ("/", "s3://")  # a caller of the library may stream whatever it can read
_READER_BYTES = 24 << 20  # what the readers' allocators keep for themselves


def train(data: Any = None, **options: Any) -> Model:
    """Fit a model to a table: a path, a file's bytes, or a DataFrame. The options are those of `/fit`.

    In place of `data`, `source` names files to stream. Bad data or options raise a `ValueError` that names the cause.
    """
    if isinstance(options.get("source"), os.PathLike):
        options["source"] = os.fspath(options["source"])
    return fit_given(data, validate_arguments(FitOptions, options), solver.Control())


def fit_given(given: Any, options: FitOptions, control: solver.Control) -> Model:
    """As `train`, for options that have been validated."""
    data = None if given is None else as_data(given)
    file_name = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    digest = sha256_of(data, options) if isinstance(data, bytes) else None
    return fit_model(data, options, Run(control=control, source_roots=_ANYWHERE), Origin(0, file_name, digest))


class Origin(NamedTuple):
    """What some data was parsed from."""

    size: int = 0  # in bytes
    file_name: str | None = None
    sha256: str | None = None


def fit_model(data: Data | None, options: FitOptions, run: Run, origin: Origin) -> Model:
    """Fit a table, or else the options' `source`, and record how."""
    model = _fit(data, options, run, origin.size)
    record = provenance(options, origin.file_name, origin.sha256)
    return model.model_copy(update={"provenance": record, "metadata": options.metadata})


def _fit(data: Data | None, options: FitOptions, run: Run, data_bytes: int) -> Model:
    files = check_fit(data, options, run)
    run.lap("parse")
    try:
        if data is not None:
            return _fit_table(data, options, run, data_bytes)
        from service.training.streamed import fit_source  # only now, as it is slow to import

        return run.allowance.memory.giving_way(lambda: fit_source(files, options, run))
    except solver.InputError as error:
        raise options.in_own_terms(error) from None


def check_fit(data: Data | None, options: FitOptions, run: Run) -> list[File]:
    """Refuse what is wrong with a fit whatever its rows hold. Gives the files of any `source`."""
    try:
        parameters = options.checked()
    except solver.InputError as error:
        raise options.in_own_terms(error) from None
    n_lambdas = (parameters.n_lambdas or 0) if parameters.lambdas is None else parameters.n_points
    run.allowance.limits.check_counts(lambdas=n_lambdas, folds=parameters.cv_folds or 0)
    if options.source is None:
        require_data(data)
        return []
    from service.training.streamed import check_source

    return check_source(data, options, run)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that count, encoded."""

    X: Floats | csc_array
    y: Floats
    per_row: dict[str, NDArray[Any]]  # the solver's options that have a value for each row
    inputs: Inputs
    warnings: Sequence[solver.Notice]
    family: FamilyName
    classes: list[Label] | None
    levels: Mapping[str, Levels]
    held_out: Rows | None


def training_set(
    data: Data, options: ColumnOptions, allowance: Allowance, holdout: float = 0.0, seed: int = 0
) -> TrainingSet:
    """Read a table, learn its encoding and apply it."""
    chunk = OneChunk(data, options, allowance, holdout, seed)
    found = survey_columns(chunk)
    inputs, warnings = learn_inputs(chunk.interpreter, found)
    inputs = with_named_terms(inputs, chunk.interpreter, lambda name: _distinct(chunk.rows.cells.column(name)))
    target = response(chunk.rows.values["y"], options)
    per_row = {role: _codes(role, values) for role, values in chunk.rows.values.items() if role != "y"}
    y = np.column_stack((target.y, per_row.pop("events"))) if "events" in per_row else target.y
    y = np.log(y) if options.log_target else y
    if "exposure" in per_row:
        del per_row["exposure"]
        per_row["offset"] = np.sum(list(chunk.rows.added().values()), axis=0)
    held = chunk.held_out and chunk.interpreter.complete(chunk.held_out, found.unused)
    X = Plan(inputs).matrix(chunk.rows.cells, allowance)[0]
    return TrainingSet(
        X, y, per_row, inputs, [*target.warnings, *warnings], target.family, target.classes, found.summary.levels, held
    )


def _fit_table(data: Data, options: FitOptions, run: Run, size: int) -> Model:
    rows = training_set(
        data, options, run.allowance, options.holdout or 0.0, options.checked().seed if options.holdout else 0
    )
    X, inputs = rows.X, rows.inputs
    if "fold_ids" in rows.per_row:
        run.allowance.limits.check_counts(folds=len(np.unique(rows.per_row["fold_ids"])))
    run.lap("read")
    matrix = X.nbytes if isinstance(X, np.ndarray) else 16 * X.nnz
    labels = len(rows.y) * inputs.n_categories
    table = size + matrix + min(8 * size, _READER_BYTES) + BYTES_PER_LABEL * labels // 2  # what reading left behind
    control = run.solving_beside(table + matrix + BYTES_PER_COLUMN * X.shape[1])
    classes = rows.classes and list(map(class_name, rows.classes))
    asked = options.for_solver(family=rows.family, class_names=classes, **rows.per_row)

    def solve() -> tuple[solver.Fit, Inputs]:
        found = find_terms(Found(X, inputs), rows.y, options, asked, control)
        arrays: dict[str, Any] = per_feature(found.candidates, options)
        if found.wary:
            arrays["penalty_factors"] = found.factors * arrays.get("penalty_factors", 1)
        whole = replace(asked, feature_names=found.candidates.feature_names, searched=found.chosen, **arrays)
        return solver.fit(found.X, rows.y, whole, control), found.inputs

    fit, inputs = run.allowance.memory.giving_way(solve)
    run.lap("solve")
    warnings = [*rows.warnings, *model_doubts(fit, rows.family, inputs, rows.levels)]
    model = Model.of_fit(fit, asked, inputs, warnings, rows.classes)
    return model if rows.held_out is None else _with_holdout(model, rows.held_out, run.allowance)


def _with_holdout(model: Model, rows: Rows, allowance: Allowance) -> Model:
    if not rows.n_rows:
        raise TableError("holdout: missing=drop leaves none of its rows to score")
    matrix, unseen = Plan(model.inputs, model.own_point.features).matrix(rows.cells, allowance)
    everything = np.ones(rows.n_rows, np.bool_)
    targets = Targets(
        rows.table, everything, rows.values["y"], rows.numbers("weights"), rows.omitted, rows.numbers("events")
    )
    figures = model.figures(model.own_point, Design(matrix, rows.added(), unseen), targets)[1]
    defined: dict[str, Any] = {name: None if np.isnan(value) else value for name, value in figures.items()}
    return model.model_copy(update={"holdout": Figures.model_construct(None, **defined)})


def _distinct(values: Floats) -> tuple[Floats, Indices]:
    return np.unique(values[~np.isnan(values)], return_counts=True)


def _codes(role: str, values: NDArray[Any] | Category) -> NDArray[Any]:
    """Folds and groups become numbers, in the order of their labels."""
    if not isinstance(values, Category):
        return values
    return np.where(untested(values.levels)[values.codes] & (role == "fold_ids"), UNTESTED, values.ranks())
