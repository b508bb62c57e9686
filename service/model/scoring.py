"""How far a model's η is from known targets, in the terms of its family and under the names that `/score` gives."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from service.data.columns.response import class_codes, class_name
from service.data.columns.targets import Targets
from service.errors import Invalid
from service.model.document import ModelDocument
from solver.arrays import Floats
from solver.errors import InputError
from solver.options import Parameters


class Scorer(ABC):
    """One set of weighted targets. η comes as models × outputs × rows."""

    null: float  # the deviance of the best model without features on these rows; NaN, which is sent as null, if it is 0

    def __init__(self, targets: Targets) -> None:
        weights = np.ones(targets.table.n_rows) if targets.weights is None else targets.weights / targets.weights.max()
        self.weights = weights / weights.sum()

    @abstractmethod
    def deviances(self, eta: Floats) -> Floats:
        """Of each model."""

    @abstractmethod
    def measures(self, eta: Floats) -> dict[str, float]:
        """The family's other figures, for one model's outputs × rows."""

    def figures(self, deviance: Any) -> dict[str, Any]:
        """Of one model, or of many."""
        return {"deviance": deviance, "r2": 1 - deviance / self.null}


def scorer(model: ModelDocument, targets: Targets, offset: Floats | None) -> Scorer:
    """The one for a model's family."""
    return _Squares(model, targets) if model.family == "gaussian" else _Deviances(model, targets, offset)


class _Squares(Scorer):
    def __init__(self, model: ModelDocument, targets: Targets) -> None:
        super().__init__(targets)
        self._y, self._logged = np.asarray(targets.y), model.inputs.log_target
        shifted = self._y - self._y[0]  # so that a constant target has no variance at all
        self.null = float(self._mean_square(shifted - self.weights @ shifted)) or np.nan

    def deviances(self, eta: Floats) -> Floats:
        return self._mean_square(self._residuals(eta[:, 0]))

    def measures(self, eta: Floats) -> dict[str, float]:
        return {"mae": float(self.weights @ np.abs(self._residuals(eta[0])))}

    def figures(self, deviance: Any) -> dict[str, Any]:
        return super().figures(deviance) | {"mse": deviance}

    @np.errstate(over="ignore")
    def _residuals(self, eta: Floats) -> Floats:
        return np.asarray(self._y - (np.exp(eta) if self._logged else eta))

    def _mean_square(self, residuals: Floats) -> Floats:
        with np.errstate(over="ignore"):
            result = np.asarray(np.square(residuals) @ self.weights)
        if not np.isfinite(result).all():
            raise Invalid("the squared errors overflow: the target or the predictions are too large")
        return result


class _Deviances(Scorer):
    def __init__(self, model: ModelDocument, targets: Targets, offset: Floats | None) -> None:
        from solver.families import FAMILIES  # only now, so that predicting does not load Numba

        super().__init__(targets)
        names = list(map(class_name, model.classes or ()))
        y = np.asarray(targets.y) if model.classes is None else class_codes(targets.y, model.classes)
        y = y if targets.events is None else np.column_stack((y, targets.events))
        try:
            parameters = Parameters(family=model.family, tweedie_power=model.tweedie_power, class_names=names)
            self._family = FAMILIES[model.family](y, parameters)
        except InputError as error:
            raise Invalid(str(error)) from None
        self.null = self._family.empty_model(self.weights, offset)[1] or np.nan

    def deviances(self, eta: Floats) -> Floats:
        return self._family.deviances(np.array(eta, order="C"), self.weights)

    def measures(self, eta: Floats) -> dict[str, float]:
        measures = self._family.measures(eta, self.weights)
        return {name: value for name, value in measures.items() if name != "calibration"}
