"""A row's η as a baseline plus an amount for each raw column, or pair of them. For a linear model that is exact."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from service.data.columns.response import Label, class_name
from service.data.encoding.design import Design
from service.data.encoding.inputs import ADDED, Inputs
from solver.arrays import Floats, Indices

_FEW = 32  # amounts for each row, up to which a dense product is the faster


class Contributions(NamedTuple):
    """Each row's amounts."""

    names: list[str]
    amounts: Floats  # rows × names

    def rows(self) -> list[dict[str, float]]:
        """As the API gives them."""
        return [dict(zip(self.names, row, strict=True)) for row in self.amounts.tolist()]


class Explainer:
    """For one point of a path. A feature contributes its coefficient times its distance from the training mean."""

    def __init__(
        self,
        inputs: Inputs,
        features: Indices,
        coefficients: Floats,
        intercepts: Floats,
        classes: Sequence[Label] | None,
    ) -> None:
        """`coefficients` are features × outputs. With several outputs, each amount is named after its class too."""
        rows, outputs = coefficients.nonzero()
        owners = [
            (output, inputs.owners[feature]) for output, feature in zip(outputs.tolist(), features[rows], strict=True)
        ]
        places = {owner: at for at, owner in enumerate(sorted(dict.fromkeys(owners), key=lambda owner: owner[0]))}
        labels = [f"{class_name(label)}: " for label in classes or ()] if len(intercepts) > 1 else [""]
        entries = coefficients[rows, outputs], (rows, np.array([places[owner] for owner in owners], np.int64))
        weights = sparse.csr_array(entries, (len(features), len(places)))
        self._weights = weights.toarray() if len(places) <= _FEW else weights
        self._centres = inputs.means[features] @ weights
        self._added = {
            role: (inputs.added_means or {}).get(name, 0.0) for role in ADDED if (name := getattr(inputs, role))
        }
        self.names = [labels[output] + "*".join(names) for output, names in places]
        self.names += [getattr(inputs, role) for role in self._added]
        baselines = (intercepts + inputs.means[features] @ coefficients + sum(self._added.values())).tolist()
        self.baseline: float | list[float] = baselines if len(baselines) > 1 else baselines[0]

    @np.errstate(over="ignore", invalid="ignore")
    def contributions(self, design: Design) -> Contributions:
        """Of some rows."""
        amounts = design.matrix @ self._weights
        amounts = (amounts if isinstance(amounts, np.ndarray) else amounts.toarray()) - self._centres
        for column in design.unseen:
            amounts[column.rows] += column.indicators.means @ self._weights[column.indicators.positions]
        added = [design.added[role] - mean for role, mean in self._added.items()]
        return Contributions(self.names, np.column_stack([amounts, *added]) if added else amounts)
