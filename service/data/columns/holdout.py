"""Which rows to keep from a fit, so that they can judge it as new rows would."""

import numpy as np

from service.data.columns.categories import Category
from service.data.columns.response import few_values
from service.data.columns.rows import Rows
from service.errors import TableError, counted
from solver.arrays import Indices, Mask


def held_out(rows: Rows, share: float, seed: int) -> Mask:
    """As near to this share as can be: the latest times, or whole groups, or else random rows of every class."""
    if "times" in rows.values:
        held = _first(np.unique(-rows.numbers("times"), return_inverse=True)[1], share)
    elif isinstance(groups := rows.values.get("groups"), Category):
        ranks = groups.ranks()
        held = _first(_shuffled(int(ranks.max()) + 1, seed)[ranks], share)
    else:
        y = rows.values.get("events", rows.values["y"])
        strata = y.ranks() if isinstance(y, Category) else y if len(few_values(y)) <= 2 else np.zeros(len(y))
        held = np.zeros(rows.n_rows, np.bool_)
        # Along the rows in this order, one is taken each time the share reaches another whole row.
        held[np.lexsort((_shuffled(rows.n_rows, seed), strata))] = np.diff(np.round(share * np.arange(len(y) + 1))) > 0
    if held.all() or not held.any():
        outcome = "no row to fit" if held.all() else "no row to score"
        raise TableError(f"holdout: a share of {share:g} of {counted(rows.n_rows, 'row')} leaves {outcome}")
    return held


def _shuffled(count: int, seed: int) -> Indices:
    """From a stream of its own, so that it has nothing in common with the folds."""
    return np.random.default_rng([seed, 1]).permutation(count)


def _first(ranks: Indices, share: float) -> Mask:
    """The rows of the lowest ranks. A rank is never divided, and if there are two, one is taken and one is left."""
    reached = np.bincount(ranks).cumsum()
    return np.asarray(ranks <= np.abs(reached[: max(1, len(reached) - 1)] - share * len(ranks)).argmin())
