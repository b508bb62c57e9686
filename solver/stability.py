"""How far to trust each selected feature."""

import numpy as np
from scipy.sparse import csr_array

from solver.paths import Paths
from solver.results import Stability
from solver.routes.route import Route

STAND_IN = 0.95  # the absolute correlation above which one feature could replace another
MOST_STAND_INS = 100  # listed for one feature


def stability(route: Route, paths: Paths, coefficients: csr_array, index: int) -> dict[int, Stability]:
    """For each feature of the model at `index`."""
    p, selected = route.n_features, np.sort(paths.whole.model(index).columns)
    votes, first = np.zeros(p), np.full(p, len(paths.lambdas))
    for fold in paths.folds:
        votes[fold.model(index).columns] += 1
    points = np.repeat(np.arange(len(paths.lambdas)), np.diff(coefficients.indptr))
    np.minimum.at(first, coefficients.indices, points)
    shares = (votes[selected] / len(paths.folds)).tolist() if paths.folds else [None] * len(selected)
    entries = paths.lambdas[np.maximum(first[selected] - 1, 0)].tolist()  # the last λ before it was in

    unselected = route.scaling.inverse[:-1] > 0
    unselected[selected] = False
    stand_ins: list[tuple[int, ...]] = [()] * len(selected)
    for k, (others, strengths) in enumerate(route.correlated(selected, STAND_IN) if unselected.any() else ()):
        route.control.check()
        if len(others) > 1:  # one is the feature itself
            others = others[np.lexsort((others, -strengths))]
            stand_ins[k] = tuple(others[unselected[others]][:MOST_STAND_INS].tolist())
            route.control.memory.keep(5 * len(stand_ins[k]), coefficients)
    return dict(zip(selected.tolist(), map(Stability, shares, entries, stand_ins), strict=True))
