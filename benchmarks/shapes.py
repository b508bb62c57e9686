"""The problems that the solver is timed on: data, grid and folds, the same for every library."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import StandardScaler

from benchmarks.libraries.problem import Problem

SIGNAL_TO_NOISE = 3  # a ratio of variances


@dataclass(frozen=True)
class Recipe:
    """Random data: Gaussian columns in an AR(1) chain or, given a density, sparse uniform values."""

    rows: int
    columns: int
    true_features: int
    correlation: float = 0.0
    density: float | None = None

    def scaled(self, scale: float) -> Recipe:
        """The recipe with `scale` times the rows and `scale` times the columns."""
        columns = max(1, round(self.columns * scale))
        true_features = min(self.true_features, columns)
        return replace(self, rows=round(self.rows * scale), columns=columns, true_features=true_features)

    def draw(self, seed: int):
        """X and y."""
        rng = np.random.default_rng(seed)
        if self.density is None:
            transposed = rng.standard_normal((self.columns, self.rows))
            for j in range(1, self.columns):
                transposed[j] *= np.sqrt(1 - self.correlation**2)
                transposed[j] += self.correlation * transposed[j - 1]
            X = transposed.T
        else:
            X = sparse.random_array((self.rows, self.columns), density=self.density, format="csc", rng=rng)
        truth = np.zeros(self.columns)
        truth[rng.choice(self.columns, self.true_features, replace=False)] = rng.standard_normal(self.true_features)
        signal = X @ truth
        return X, signal + signal.std() / np.sqrt(SIGNAL_TO_NOISE) * rng.standard_normal(self.rows)


RECIPES = {
    "collinear": Recipe(1_000, 300, 20, correlation=0.99),
    "tall": Recipe(200_000, 200, 20, correlation=0.5),
    "square": Recipe(5_000, 1_000, 50, correlation=0.8),
    "wide": Recipe(200, 20_000, 15, correlation=0.5),
    "wider": Recipe(1_000, 20_000, 50, correlation=0.5),
    "sparse": Recipe(10_000, 30_000, 300, density=0.002),
    "even": Recipe(2_000, 2_000, 50, correlation=0.5),
    "large": Recipe(20_000, 5_000, 50, correlation=0.5),
    "leave-one-out": Recipe(500, 200, 20, correlation=0.5),
}
SYNTHETIC = ("tiny", *RECIPES)
REAL = {  # name: file, target
    "riboflavin": ("riboflavin.csv", "y"),
    "leukemia_golub": ("leukemia_golub.csv", "aml"),
    "gasoline": ("gasoline.csv", "octane"),
    "AmesHousing": ("AmesHousing.txt", "SalePrice"),
    "diamonds": ("diamonds.parquet", "price"),
    "a9a": ("a9a.libsvm", None),
}


def arguments() -> argparse.ArgumentParser:
    """A parent parser with the options of `load` that every benchmark takes."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--seed", type=int, default=0, help="for the generated data and the folds")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows and columns of generated data")
    parser.add_argument("--order", choices="CF", default="C", help="of our X (CSR or CSC); peers always get F")
    return parser


def load(name: str, seed: int = 0, scale: float = 1.0, order: str = "C", data: Path | None = None) -> Problem:
    """A problem by name. `scale` resizes generated data only; `data` is the directory of the real sets."""
    if name in REAL:
        X, y = _read(data, *REAL[name])
    elif name == "tiny":
        X, y = load_diabetes(return_X_y=True, scaled=False)
    else:
        X, y = RECIPES[name].scaled(scale).draw(seed)
    return pose(X, y, seed, order, folds=len(y) if name == "leave-one-out" else 10)


def pose(X, y, seed: int = 0, order: str = "C", folds: int = 10) -> Problem:
    """Add the default grid and shuffled folds to data."""
    rows, columns = X.shape
    largest = np.abs(X.T @ (y - y.mean()) / rows / column_scales(X)).max()
    lambdas = np.geomspace(largest, largest * (1e-4 if rows > columns else 1e-2), 100)
    return Problem(in_order(X, order), y, lambdas, np.random.default_rng(seed).permutation(rows) % folds)


def in_order(X, order: str):
    """X by rows (C) or by columns (F): CSR or CSC, if it is sparse."""
    return X.asformat({"C": "csr", "F": "csc"}[order]) if sparse.issparse(X) else np.asarray(X, order=order)


def column_scales(X) -> np.ndarray:
    """Standard deviations in the 1/n form; 1 for a constant column."""
    return StandardScaler(with_mean=False).fit(X).scale_


def _read(directory: Path, file: str, target: str | None):
    """X and y as the service encodes them for an upload."""
    from service.limits import Allowance  # here, so that the generated shapes need only the solver
    from service.options import ColumnOptions
    from service.training import training_set

    training = training_set((directory / file).read_bytes(), ColumnOptions(target=target), Allowance())
    return training.X, training.y
