"""From a request to a model document."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

import solver
from service.errors import Oversized
from service.models.document import FORMAT_VERSION, seal
from service.models.options import check_options, in_request_terms, solver_options
from service.models.stored import bytes_to_load
from service.parsing import Body, FitRequest, Parsed, parse
from service.settings import Settings
from service.store import NewModel
from service.tables import Inputs, training_set
from service.telemetry import metrics
from service.work.memory import BYTES_PER_COLUMN, BYTES_PER_LABEL
from service.work.pool import Run
from solver.results import CrossValidation, Notice, Path

_BYTES_PER_COEFFICIENT = 28  # an index and a value, as JSON
_READER_BYTES = 24 << 20  # what the readers' allocators keep for themselves
_BYTES_PER_FEATURE = 80  # its figures as JSON, and as many again if it is selected


def check_fit(request: Parsed[FitRequest], settings: Settings) -> None:
    """Refuse what is wrong with a request whatever its data holds."""
    check_options(request.options, settings)
    if request.options.source is None:
        request.require_table()
    else:
        from service.streaming import check_source  # only now, as it is slow to import

        check_source(request, settings)


def fit_model(body: Body, run: Run) -> NewModel:
    """Parse a request, fit its data, and write the document. `/fit` and jobs both come here."""
    size = len(body.content)
    request = parse(body, FitRequest, run.allowance)
    check_fit(request, run.settings)
    run.timings.lap("parse")
    options = request.options
    try:
        fit, inputs, warnings = _fit_table(request, size, run) if options.source is None else _fit_source(options, run)
    except solver.InputError as error:
        raise in_request_terms(error, options) from None
    run.timings.lap("solve")
    metrics.fits_unconverged.inc(not fit.converged)
    _reserve_for_document(fit, inputs.feature_names, run)
    model = seal(_document(fit, inputs, warnings, options), store=options.store is not False)
    run.timings.lap("write")
    return model


def _fit_table(request: Parsed[FitRequest], size: int, run: Run) -> tuple[solver.Fit, Inputs, Sequence[Notice]]:
    """Fit the table that came in a request of `size` bytes."""
    asked = request.options
    y = None if asked.y is None else np.asarray(asked.y, dtype=float)
    data = training_set(request.require_table(), asked, asked, y, asked.weights, asked.fold_ids, run.allowance)
    options = solver_options(asked, data, run.settings)
    run.timings.lap("read")
    matrix = data.X.nbytes if isinstance(data.X, np.ndarray) else 16 * data.X.nnz
    labels = len(data.y) * data.inputs.n_categories
    table = size + matrix + min(8 * size, _READER_BYTES) + BYTES_PER_LABEL * labels // 2  # what reading left behind
    control = run.solving_beside(table + matrix + BYTES_PER_COLUMN * data.X.shape[1])
    fit = run.allowance.memory.giving_way(lambda: solver.fit(data.X, data.y, options, control))
    return fit, data.inputs, data.warnings


def _fit_source(request: FitRequest, run: Run) -> tuple[solver.Fit, Inputs, Sequence[Notice]]:
    from service.streaming import fit_source

    return run.allowance.memory.giving_way(lambda: fit_source(request, run))


def _reserve_for_document(fit: solver.Fit, names: list[str], run: Run) -> None:
    """Writing it takes no more than loading it will, so no model is stored that is too large to use."""
    mentions = (feature for own, trust in fit.selection.items() for feature in (own, own, own, *trust.stand_ins))
    size = _BYTES_PER_COEFFICIENT * fit.path.coefficients.nnz + _BYTES_PER_FEATURE * (len(names) + len(fit.selection))
    size += 2 * len("".join(names).encode()) + sum(len(names[feature]) + 4 for feature in mentions)
    if size > run.settings.max_body_bytes:
        raise Oversized(
            f"the model, with {fit.path.coefficients.nnz:,} coefficients on its path, is past the limit on a "
            "body's size (LASSO_MAX_BODY_BYTES); ask for fewer lambdas"
        )
    run.allowance.memory.grow_to(bytes_to_load(size, len(names)))


def _document(fit: solver.Fit, inputs: Inputs, warnings: Sequence[Notice], request: FitRequest) -> dict[str, Any]:
    """A `ModelDocument` without its id, as plain data and arrays: these serialise far faster than its classes."""
    names, path = inputs.feature_names, _path(fit.path)
    own = path["coefficients"][fit.index]
    selected = [names[feature] for feature in own["indices"]]
    standardized = own["values"] * fit.scales[own["indices"]]
    return {
        "format_version": FORMAT_VERSION,
        "lambda": fit.lambda_,
        "chosen_by": _chosen_by(request),
        "l1_ratio": fit.l1_ratio,
        "relax_gamma": fit.relax_gamma,
        "intercept": fit.intercept,
        "coefficients": dict(zip(selected, own["values"].tolist(), strict=True)),
        "standardized_coefficients": dict(zip(selected, standardized.tolist(), strict=True)),
        "r2": fit.path.r2[fit.index],
        "n_samples": fit.n_samples,
        "converged": fit.converged,
        "kkt_violation": fit.kkt_violation,
        "warnings": [*warnings, *fit.warnings],
        "selection": {
            names[feature]: {**vars(stability), "stand_ins": [names[other] for other in stability.stand_ins]}
            for feature, stability in fit.selection.items()
        },
        "feature_names": names,
        "scales": np.ascontiguousarray(fit.scales),
        "cv": fit.cv and _cross_validation(fit.cv),
        "path": path,
        "inputs": {name: getattr(inputs, name) for name in Inputs.model_fields},
        "residual_quantiles": fit.residual_quantiles.tolist(),
    }


def _chosen_by(request: FitRequest) -> str:
    if request.lambda_ is not None:
        return "lambda"
    return "l1_budget" if request.l1_budget is not None else request.select or "min"


def _cross_validation(cv: CrossValidation) -> dict[str, Any]:
    return {**vars(cv), "mse": cv.mse.tolist(), "mse_se": cv.mse_se.tolist()}


def _path(path: Path) -> dict[str, Any]:
    matrix = path.coefficients
    indices, values = np.ascontiguousarray(matrix.indices), np.ascontiguousarray(matrix.data)
    return {
        "exact": path.exact,
        "lambdas": path.lambdas.tolist(),
        "intercepts": path.intercepts.tolist(),
        "r2": path.r2.tolist(),
        "n_nonzero": np.diff(matrix.indptr).tolist(),
        "coefficients": [
            {"indices": indices[start:end], "values": values[start:end]}
            for start, end in pairwise(matrix.indptr.tolist())
        ],
    }
