"""From a request's options, which name columns, to the solver's, which hold arrays."""

import re
from dataclasses import fields
from typing import Any

import numpy as np

import solver
from service.errors import Invalid
from service.parsing import FitRequest
from service.settings import Settings
from service.tables import Inputs, TrainingSet
from service.tables.training import per_feature

# The solver's per-row options, held by a `TrainingSet` under the same names, and the options that name their columns.
_FROM_COLUMNS = {
    "weights": "weight_column",
    "offset": "offset_column",
    "fold_ids": "fold_column",
    "groups": "group_column",
    "times": "time_column",
}
_PER_FEATURE = {"penalty_factors": 1.0, "lower_bounds": -np.inf, "upper_bounds": np.inf}  # with their defaults
_SHARED = [field.name for field in fields(solver.Options) if field.name in FitRequest.model_fields]


def check_options(request: FitRequest, settings: Settings) -> None:
    """Refuse options that are out of range, contradictory or past a limit, before any data is read."""
    given = _given(request)
    for option, column in _FROM_COLUMNS.items():
        if getattr(request, column) is not None:
            if option in given:
                raise Invalid(f"{option} cannot be combined with {column}")
            given[option] = ()
    try:
        solver.Options(**given)
    except solver.InputError as error:
        raise in_request_terms(error, request) from None
    n_lambdas = (request.n_lambdas or 0) if request.lambdas is None else len(request.lambdas)
    _check_count(n_lambdas, "values of λ", settings.max_lambdas, "LASSO_MAX_LAMBDAS")
    check_folds(request.cv_folds or 0, settings)


def solver_options(request: FitRequest, data: TrainingSet, settings: Settings) -> solver.Options:
    """The options of a fit to `data`."""
    if data.fold_ids is not None:
        check_folds(len(np.unique(data.fold_ids)), settings)
    return options_for(request, data.inputs, **{option: getattr(data, option) for option in _FROM_COLUMNS})


def options_for(request: FitRequest, inputs: Inputs, **per_row: Any) -> solver.Options:
    """The options of a fit to these inputs."""
    spread = {name: per_feature(inputs, name, getattr(request, name), usual) for name, usual in _PER_FEATURE.items()}
    return solver.Options(**{**_given(request), **per_row, **spread, "feature_names": inputs.feature_names})


def check_folds(count: int, settings: Settings) -> None:
    """Refuse more folds than the limit."""
    _check_count(count, "folds", settings.max_folds, "LASSO_MAX_FOLDS")


def in_request_terms(error: solver.InputError, request: FitRequest) -> Invalid:
    """The solver's complaint, with each option named as the caller named it."""
    message = str(error)
    for option, column in _FROM_COLUMNS.items():
        if getattr(request, column) is not None:
            message = re.sub(rf"(^|(?<=combined with )){option}\b", column, message)
    return Invalid(message)


def _given(request: FitRequest) -> dict[str, Any]:
    return {name: value for name in _SHARED if (value := getattr(request, name)) is not None}


def _check_count(count: int, what: str, limit: int, setting: str) -> None:
    if count > limit:
        raise Invalid(f"the request asks for {count:,} {what}; the limit is {limit:,} ({setting})")
