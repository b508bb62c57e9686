"""The solver's result, as the fields of a model's document."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

import solver
from service.data.columns.response import Label
from service.data.encoding.inputs import Inputs
from service.model import records
from service.model.document import coefficient_name, named_coefficients
from service.model.path import ModelPath
from service.model.points import PathPoint
from solver import results
from solver.options import Parameters

_MOST_STEPS = 10_000  # of a baseline hazard; one with more keeps these, evenly spread over its events


def document_fields(
    fit: solver.Fit, asked: Parameters, inputs: Inputs, notices: Sequence[solver.Notice], classes: list[Label] | None
) -> dict[str, Any]:
    """They need no checking."""
    if inputs.terms:
        means = fit.means[-len(inputs.terms) :].tolist()
        inputs = inputs.with_terms([term | {"mean": mean} for term, mean in zip(inputs.terms, means, strict=True)])
    features, path = inputs.feature_names, _path(fit)
    name = partial(coefficient_name, features, classes if asked.family == "multinomial" else None)
    warnings = sorted((*notices, *fit.warnings), key=lambda notice: notice.level != "doubt")
    own = path.coefficients[fit.index]
    standardized = PathPoint(indices=own["indices"], values=own["values"] * fit.scales[own["indices"]])
    return {
        "format_version": 1 if asked.family == "gaussian" and not inputs.has_terms else 2,
        "family": asked.family,
        "tweedie_power": asked.power if asked.family == "tweedie" else None,
        "classes": classes,
        "lambda_": fit.lambda_,
        "chosen_by": asked.chosen_by,
        "l1_ratio": fit.l1_ratio,
        "relax_gamma": fit.relax_gamma,
        "intercept": float(path.intercepts[fit.index]),
        "class_intercepts": path.class_intercepts and path.class_intercepts[fit.index],
        "coefficients": named_coefficients(own, name),
        "standardized_coefficients": named_coefficients(standardized, name),
        "r2": _defined(fit.path.r2[fit.index]),
        "n_samples": int(fit.n_samples),
        "converged": fit.converged,
        "kkt_violation": fit.kkt_violation,
        "warnings": [records.Notice(**vars(notice)) for notice in warnings],
        "feature_names": features,
        "scales": np.ascontiguousarray(fit.scales[: len(features)]),
        "cv": fit.cv and _cross_validation(fit.cv, "mse" if asked.family == "gaussian" else "deviance"),
        "path": path,
        "inputs": inputs,
        "selection": {
            name(index): records.Stability(
                **vars(trust) | {"stand_ins": [features[other % len(features)] for other in trust.stand_ins]}
            )
            for index, trust in fit.selection.items()
        },
        "stable_features": fit.stable and list(map(name, fit.stable.features)),
        "false_stable_bound": fit.stable and fit.stable.false_bound,
        "residual_quantiles": fit.residual_quantiles,
        "baseline": fit.survival and _baseline(fit.survival.baseline),
    }


def _defined(figure: float | None) -> float | None:
    return None if figure is None or math.isnan(figure) else float(figure)


def _path(fit: solver.Fit) -> ModelPath:
    path, matrix = fit.path, fit.path.coefficients
    indices, values = np.ascontiguousarray(matrix.indices), np.ascontiguousarray(matrix.data)
    spans, intercepts = pairwise(matrix.indptr.tolist()), np.ascontiguousarray(path.intercepts)
    return ModelPath.model_construct(
        exact=bool(path.exact),
        lambdas=np.ascontiguousarray(path.lambdas),
        intercepts=intercepts if intercepts.ndim == 1 else np.zeros(len(intercepts)),
        class_intercepts=None if intercepts.ndim == 1 else list(intercepts),
        centres=fit.survival.centres if fit.survival else None,
        r2=np.ascontiguousarray(path.r2),
        n_nonzero=np.diff(matrix.indptr),
        coefficients=[PathPoint(indices=indices[start:end], values=values[start:end]) for start, end in spans],
    )


def _cross_validation(cv: solver.CrossValidation, error: str) -> records.CrossValidation:
    fields = dict(vars(cv))
    curve = {error: fields.pop("deviance"), f"{error}_se": fields.pop("deviance_se")}
    figures = {name: _defined(fields[name]) for name in ("r2", "auc", "accuracy", "concordance", "mae")}
    calibration = cv.calibration and records.Calibration(**vars(cv.calibration))
    return records.CrossValidation(**fields | curve | figures | {"calibration": calibration})


def _baseline(baseline: results.Baseline) -> records.Baseline:
    steps = np.unique(np.linspace(0, len(baseline.times) - 1, _MOST_STEPS).round().astype(np.int64))
    return records.Baseline(times=baseline.times[steps], hazards=baseline.hazards[steps], end=baseline.end)
