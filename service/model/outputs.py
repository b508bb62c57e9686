"""From a model's η to what `/predict` answers in its family. Nothing here needs the solver's kernels."""

from typing import Any

import numpy as np
from scipy.special import expit, softmax

from service.errors import Invalid
from service.model.document import ModelDocument
from service.model.records import Baseline
from service.options import PredictOptions
from solver.arrays import Floats
from solver.results import Notice

_ONLY_FOR = {"interval": "gaussian", "threshold": "binomial", "times": "cox"}


def check_options(model: ModelDocument, options: PredictOptions) -> None:
    """Refuse an option that belongs to another family."""
    for option, family in _ONLY_FOR.items():
        if getattr(options, option) is not None and model.family != family:
            raise Invalid(f"{option} is only for family={family}, and this model is {model.family}")


def outputs(model: ModelDocument, eta: Floats, options: PredictOptions) -> dict[str, Any]:
    """`predictions`, and for classes `labels` and `probabilities`. η has a column for each class, or else just one."""
    if model.family == "gaussian" and not model.inputs.log_target:
        return {"predictions": finite(eta[:, 0])}
    if model.classes is None:
        with np.errstate(over="ignore"):
            return {"predictions": finite(np.exp(eta[:, 0]))}
    if model.family == "binomial":
        probabilities = expit(finite(eta) * [-1, 1])
        predictions = probabilities[:, 1].copy()
        chosen = (predictions >= (0.5 if options.threshold is None else options.threshold)).astype(np.int64)
    else:
        probabilities = softmax(finite(eta), axis=1)
        predictions, chosen = probabilities.max(axis=1), probabilities.argmax(axis=1)
    labels = np.array(model.classes, dtype=object)[chosen].tolist()
    return {"predictions": predictions, "labels": labels, "probabilities": np.ascontiguousarray(probabilities)}


def survival(baseline: Baseline, risks: Floats, times: list[float]) -> tuple[Floats, list[Notice]]:
    """Each row's chance to pass each time without an event."""
    hazards = np.append(0.0, baseline.hazards)[baseline.times.searchsorted(times, "right")]
    message = (
        f"The training rows were followed only until {baseline.end:.9g}. Later times get the survival at that time, "
        "which is too high; ask for earlier times."
    )
    with np.errstate(over="ignore"):
        return np.exp(-np.outer(risks, hazards)), [Notice("beyond_follow_up", message, "doubt")] * (
            max(times) > baseline.end
        )


def finite(values: Floats) -> Floats:
    """Refuse the first row whose prediction is not."""
    if np.count_nonzero(usable := np.isfinite(values)) < values.size:
        raise Invalid(f"the prediction for row {np.argwhere(~usable)[0, 0] + 1} overflows: its values are too large")
    return values
