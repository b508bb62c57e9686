"""Adding a model's terms to the design matrix of its columns."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np
from scipy import sparse

from service.data.encoding.indicators import Indicators, Unseen
from service.data.encoding.inputs import Inputs, features_of
from service.data.encoding.terms import Products
from service.limits import Allowance
from solver.arrays import Floats, Indices


class Expansion:
    """From the columns' own features to those that were chosen, terms included."""

    def __init__(self, inputs: Inputs, chosen: Indices) -> None:
        terms, names = inputs.terms or [], inputs.feature_names
        n_own = len(names) - len(terms)
        index = dict(zip(names, range(n_own), strict=False))
        own, self._products = chosen[chosen < n_own], Products([terms[at - n_own] for at in chosen[chosen >= n_own]])
        sources = np.array([index[name] for name in self._products.features], np.int64)
        wanted = {names[at] for at in (*own, *sources)}
        dated = [index[part["column"]] for part in inputs.calendar or () if wanted.intersection(features_of(part))]
        self.needed: Indices = np.unique([*own, *sources, *dated]).astype(np.int64)
        self._own, self._sources, self.width = (
            self.needed.searchsorted(own),
            self.needed.searchsorted(sources),
            len(chosen),
        )
        ranges = {
            c["name"]: (c["min"], c["max"])
            for c in inputs.columns
            if c["kind"] in ("number", "date") and c.get("clipped")
        }
        self._clipped = np.array([at for at, feature in enumerate(own) if names[feature] in ranges], np.int64)
        self._low, self._high = np.array([ranges[names[at]] for at in own[self._clipped]]).reshape(-1, 2).T

    def expand(
        self, matrix: Floats | sparse.csc_array, unseen: Sequence[Unseen], allowance: Allowance
    ) -> tuple[Floats | sparse.csc_array, list[Unseen]]:
        """`matrix` has the features that are `needed`. It stays sparse if it is."""
        n_rows, n_own, dense = matrix.shape[0], len(self._own), isinstance(matrix, np.ndarray)
        n_made = self.width - n_own
        stored = None if dense else matrix.size + 2 * n_rows * (n_made + len(self._sources))
        allowance.check_shape(n_rows, self.width, stored, "the table with its terms")
        sources = matrix[:, self._sources] if isinstance(matrix, np.ndarray) else matrix[:, self._sources].toarray()
        for column in unseen:
            rows, (places, means) = column.rows, _among(column.indicators, self._sources)
            sources[np.ix_(rows, places)] = means
        out = np.empty((n_rows, self.width if dense else n_made), order="F")
        self._products.write(sources, out[:, out.shape[1] - n_made :])
        own = matrix if n_own == matrix.shape[1] else matrix[:, self._own]
        moved = [replace(column, indicators=Indicators({}, *_among(column.indicators, self._own))) for column in unseen]
        if dense:
            out[:, :n_own] = own
            out[:, self._clipped] = out[:, self._clipped].clip(self._low, self._high)
            return out, moved
        return sparse.hstack([self._clip_sparse(own), sparse.csc_array(out)], "csc"), moved

    def _clip_sparse(self, own: sparse.csc_array) -> sparse.csc_array:
        low, high = np.full((2, own.shape[1]), [[-inf], [inf]])
        low[self._clipped], high[self._clipped] = self._low, self._high
        floors = np.flatnonzero((low > 0) | (high < 0))  # where an absent cell is out of range too
        columns = np.repeat(np.arange(own.shape[1]), np.diff(own.indptr))
        nearest = np.zeros(own.shape[1]).clip(low, high)
        clipped = sparse.csc_array(
            (own.data.clip(low[columns], high[columns]) - nearest[columns], own.indices, own.indptr), own.shape
        )
        if not floors.size:
            return clipped
        return clipped + sparse.csc_array(np.ones((own.shape[0], 1))) @ sparse.csc_array(nearest[None])


def _among(indicators: Indicators, positions: Indices) -> tuple[Indices, Floats]:
    """The places in `positions` of a category's indicators, and their means."""
    _, places, own = np.intersect1d(positions, indicators.positions, return_indices=True)
    return places, indicators.means[own]
