"""From a request to a model document."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

import solver
from service.errors import Oversized
from service.models.document import FORMAT_VERSION, seal
from service.models.options import check_options, in_request_terms, solver_options
from service.parsing import Body, FitRequest, Parsed, parse
from service.settings import Settings
from service.store import NewModel
from service.tables import Inputs, TrainingSet, training_set
from service.telemetry import metrics
from service.work.pool import Run
from solver.results import CrossValidation, Notice, Path

_BYTES_PER_COEFFICIENT = 28  # an index and a value, as JSON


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
    request = parse(body, FitRequest, run.allowance)
    check_fit(request, run.settings)
    run.timings.lap("parse")
    options = request.options
    try:
        fit, inputs, warnings = _fit_table(request, run) if options.source is None else _fit_source(options, run)
    except solver.InputError as error:
        raise in_request_terms(error, options) from None
    run.timings.lap("solve")
    metrics.fits_unconverged.inc(not fit.converged)
    if fit.path.coefficients.nnz * _BYTES_PER_COEFFICIENT > run.settings.max_body_bytes:
        raise Oversized(
            f"the model's path holds {fit.path.coefficients.nnz:,} coefficients, which is past the limit on a "
            "body's size (LASSO_MAX_BODY_BYTES); ask for fewer lambdas"
        )
    model = seal(_document(fit, inputs, warnings, options), store=options.store is not False)
    run.timings.lap("write")
    return model


def _fit_table(request: Parsed[FitRequest], run: Run) -> tuple[solver.Fit, Inputs, Sequence[Notice]]:
    """Fit the table that came with the request, once there is memory for it."""
    asked = request.options
    y = None if asked.y is None else np.asarray(asked.y, dtype=float)
    data = training_set(request.require_table(), asked, asked, y, asked.weights, asked.fold_ids, run.allowance)
    options = solver_options(asked, data, run.settings)
    run.timings.lap("read")
    run.allowance.memory.wait_for(_memory_needed(data, options), run.control.check)
    return solver.fit(data.X, data.y, options, run.control), data.inputs, data.warnings


def _fit_source(request: FitRequest, run: Run) -> tuple[solver.Fit, Inputs, Sequence[Notice]]:
    from service.streaming import fit_source

    return fit_source(request, run)


def _memory_needed(data: TrainingSet, options: solver.Options) -> int:
    """The design matrix, the table it was made from, and the solver's work."""
    stored = None if isinstance(data.X, np.ndarray) else data.X.nnz
    matrix = 8 * data.X.size if stored is None else 16 * stored
    return int(2 * matrix + solver.estimate_memory(data.X.shape[0], data.X.shape[1], stored, options))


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
