"""Every loss but squared error, by proximal Newton steps. Three algorithms hold X in the ways that suit its shape."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from solver.arrays import Floats, Indices
from solver.control import Control
from solver.errors import InputError
from solver.families.family import Family
from solver.folds import WHOLE, Folds
from solver.newton import relaxing
from solver.newton.iteration import Lane
from solver.newton.objective import Objective
from solver.newton.regression import Regression
from solver.newton.tracing import Tracer, choose_algorithm
from solver.options import Algorithm, Parameters
from solver.path_solver import PathSolver
from solver.penalty import Penalty
from solver.results import Survival
from solver.sample import Sample, check_variances
from solver.scaling import scaling
from solver.trace import EMPTY, Coefficients, Trace

_FAINT = np.array([0.1, 0.001])  # two λ, as shares of the floor
_REFIT_FLOOR = 100  # times the usual one: a refit is not certified, and one without an optimum should end early


class NewtonSolver(PathSolver):
    """A feature is one column in one output, with the outputs one after another."""

    saturation = 0.999

    def __init__(
        self,
        sample: Sample,
        family: Family,
        folds: Folds,
        parameters: Parameters,
        control: Control,
        algorithm: Algorithm | None,
    ) -> None:
        n, p, outputs = len(sample.rows), sample.x.shape[1], family.n_outputs
        algorithm = algorithm or choose_algorithm(n, p, outputs, sample.x.nnz if sample.is_sparse else None, parameters)
        algorithm = "sweeps" if algorithm == "wide" and sample.is_sparse else algorithm
        self._data = data = Regression(sample, family, folds, parameters, control, in_place=algorithm == "tall")
        self._tracer, self._family = Tracer(data, algorithm, control), family
        median, self._mean, self._variance = columns = np.zeros((3, p))
        columns[:, data.design.order] = data.design.median, *data.summary(WHOLE)[:2]
        check_variances(sample, median + self._mean, self._variance, parameters)
        slopes, curvatures = family.derivatives(data.empty_eta(), data.rows.weights)
        constant = data.null_deviance == 0 and (data.has_intercept or not family.has_intercept)
        super().__init__(
            parameters=parameters,
            control=control,
            splits=folds.splits,
            block_weights=folds.block_weights(sample.weights),
            n_rows=n,
            scaling=scaling(np.tile(median + self._mean, outputs), np.tile(self._variance, outputs), data.parameters),
            means=median + self._mean,
            null_deviance=data.null_deviance,
            residual_spread=0.0 if constant else float(np.sqrt((slopes**2 / data.rows.weights).sum(axis=1).max())),
        )
        self.n_outputs, self.n_nuisance, self.widest_hessian = outputs, family.n_nuisance, 4096 // outputs
        self.may_probe = algorithm != "sweeps" or n > p
        self.curvature = float(curvatures.sum(axis=1).mean())

    def trace(self, penalty: Penalty, lambdas: Floats, starts: Mapping[int, Coefficients]) -> list[Trace]:
        lanes = [Lane(split, penalty.of_split(split), start) for split, start in starts.items()]
        return self._tracer.trace(lanes, lambdas, self.floor)

    def gradient(self, at: Coefficients) -> Floats:
        objective, gradient = Objective(self._data, [WHOLE], None, self.control), np.zeros(self.n_features)
        own = objective.gradient(0, objective.standardised(0, at))
        gradient[objective.features[0]] = own.reshape(objective.shape)[:, 1:]
        return gradient * (self.residual_spread > 0)

    def hessians(self, columns: Indices, points: Iterable[Coefficients]) -> Iterator[Floats]:
        """The intercepts follow the coefficients, which takes their share from the Hessian."""
        objective = Objective.covering(self._data, WHOLE, columns, self.control)
        size, places = objective.spreads.size, np.zeros(self.n_features, np.int64)
        self.control.memory.keep(4 * size**2, objective)
        coordinates, full = np.arange(size).reshape(objective.shape), np.empty((size, size))
        places[objective.features[0]], free = coordinates[:, 1:], coordinates[:, 0]
        for point in points:
            objective.hessian(0, objective.standardised(0, point), WHOLE, full)
            cross = full[np.ix_(places[columns], free)]
            share = cross @ np.linalg.pinv(full[np.ix_(free, free)], 1e-12, hermitian=True) @ cross.T
            yield full[np.ix_(places[columns], places[columns])] - share

    def correlated(self, columns: Indices, least: float) -> Iterator[tuple[Indices, Floats]]:
        p = self.n_columns
        found = self._data.design.correlated(columns % p, least, self._mean, self._variance, self.control)
        return ((others + j // p * p, strengths) for j, (others, strengths) in zip(columns, found, strict=True))

    def blends(self, penalty: Penalty, traces: Sequence[Trace], gammas: Sequence[float]) -> list[Sequence[Trace]]:
        def blend(at: int) -> list[Trace]:
            objective = Objective.covering(self._data, self.splits.all[at], used[at], self.control.serial())
            return relaxing.blends(objective, used[at], traces[at], refits[at], gammas)

        used = [self.used_columns(trace, "relax") for trace in traces]
        refits = relaxing.refits(self._tracer, penalty, traces, _REFIT_FLOOR * self.floor)
        return list(zip(*self.control.map(blend, range(len(traces)), 1e3 * self.n_rows * len(used[0])), strict=True))

    def require_optimum(self, penalty: Penalty) -> None:
        """There is none if, as a faint lasso penalty fades, η runs off in a direction where the loss stays low."""
        faint, point, etas = replace(penalty.of_split(WHOLE), factors=self.spreads, ratio=1.0), EMPTY, []
        self.control.begin(0.0)
        for lam in self.floor * _FAINT:
            floor = 0.01 * lam / self.parameters.tol  # a violation of 0.01 is near enough
            point = self._tracer.trace([Lane(WHOLE, faint, point)], np.array([lam]), floor)[0].solution(0)
            etas.append(self._data.eta(point))
        close, run = etas[1], etas[1] - etas[0]
        here, beyond = self._family.deviances(np.array([close, close + 300 * run]), self._data.rows.weights)
        if np.abs(run).max() > 1 and beyond <= here + 1e-5 * self.null_deviance:
            raise InputError(
                f"without a penalty there is no finite optimum, as {self._family.unbounded}; give a lambda above 0, "
                "and no penalty factor of 0 to such features"
            )

    def held_out_null(self) -> float:
        if self._family.by_row:
            return self.null_deviance
        splits = list(self.splits.held_out)
        objectives = (Objective.covering(self._data, split, EMPTY.columns, self.control) for split in splits)
        return float(
            np.average([own.deviances([EMPTY])[0, 1] for own in objectives], weights=self.block_weights[splits])
        )

    def measures(self, folds: Sequence[Trace], index: int) -> dict[str, Any]:
        """Each row is predicted by the fold that held it out."""
        eta, (weights, blocks) = np.zeros((self.n_outputs, self.n_rows)), self._data.rows
        for split, trace in zip(self.splits.held_out, folds, strict=True):
            rows = np.flatnonzero(blocks == split)
            eta[:, rows] = self._data.eta(trace.solution(index), rows)
        return self._family.measures(eta, weights * (blocks >= self.splits.held_out.start))

    def survival(self, whole: Trace, index: int) -> Survival | None:
        if self._family.has_intercept:
            return None
        weights, offset = self._data.rows.weights, self._data.offset
        level = 0.0 if offset is None else weights @ offset
        baseline = self._family.baseline(self._data.eta(whole.solution(index)) - level, weights)
        return Survival(whole.matrix(self.n_features) @ self.scaling.centre + level, baseline)
