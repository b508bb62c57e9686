"""The problems that the solver is timed on: data, grid and folds, the same for every library."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_diabetes

from benchmarks.accuracy import empty_gradient
from benchmarks.libraries.problem import Problem

SIGNAL_TO_NOISE = 3  # a ratio of variances
CLASSES = 5


@dataclass(frozen=True)
class Recipe:
    """Random data: Gaussian columns in an AR(1) chain, sparse uniform values, or words under Zipf's law."""

    rows: int
    columns: int
    true_features: int
    correlation: float = 0.0
    density: float | None = None
    family: str = "gaussian"
    words: int | None = None  # the mean length of a text, whose counts of words make a row
    numbers: int | None = None  # only this many columns are in the chain, and the rest are the levels of one category
    l1_ratio: float = 1.0

    def scaled(self, scale: float) -> Recipe:
        """The recipe with `scale` times the rows and `scale` times the columns."""
        columns = max(1, round(self.columns * scale))
        true_features = min(self.true_features, columns)
        return replace(self, rows=round(self.rows * scale), columns=columns, true_features=true_features)

    def draw(self, seed: int):
        """X and y."""
        rng = np.random.default_rng(seed)
        X = self._features(rng)
        if self.family == "multinomial":
            logits = np.column_stack([self._signal(X, rng) for _ in range(CLASSES)])
            return X, (logits / logits.std(axis=0) + rng.gumbel(size=logits.shape)).argmax(axis=1) * 1.0
        signal = self._signal(X, rng)
        if self.family == "gaussian":
            y = signal + signal.std() / np.sqrt(SIGNAL_TO_NOISE) * rng.standard_normal(self.rows)
            return X, y if self.l1_ratio == 1 else y / y.std()  # glmnet's ridge term is that of a y of variance 1
        signal = (signal - signal.mean()) / signal.std()
        if self.family == "binomial":
            return X, (2 * signal > rng.logistic(size=self.rows)) * 1.0
        if self.family == "poisson":
            return X, rng.poisson(np.exp(0.5 + 0.7 * signal)) * 1.0
        death, leaving = rng.exponential(np.exp(-signal)), rng.exponential(2, self.rows)
        return X, np.column_stack([np.ceil(365 * np.minimum(death, leaving)), death < leaving])  # in days, so with ties

    def _features(self, rng):
        if self.words is not None:
            frequencies = 1 / np.arange(10, 10 + self.columns)
            rows = np.repeat(np.arange(self.rows), rng.poisson(self.words, self.rows))
            words = rng.choice(self.columns, len(rows), p=frequencies / frequencies.sum())
            return sparse.csc_array((np.ones(len(rows)), (rows, words)), (self.rows, self.columns))
        if self.density is not None:
            return sparse.random_array((self.rows, self.columns), density=self.density, format="csc", rng=rng)
        if self.numbers is not None:
            levels = sparse.eye_array(self.columns - self.numbers, format="csr")
            indicators = levels[rng.integers(levels.shape[0], size=self.rows)]
            return sparse.hstack([sparse.csr_array(self._chain(rng, self.numbers)), indicators], format="csc")
        return self._chain(rng, self.columns)

    def _chain(self, rng, columns: int):
        transposed = rng.standard_normal((columns, self.rows))
        for j in range(1, columns):
            transposed[j] *= np.sqrt(1 - self.correlation**2)
            transposed[j] += self.correlation * transposed[j - 1]
        return transposed.T

    def _signal(self, X, rng):
        truth, candidates = np.zeros(self.columns), self.columns // (10 if self.words else 1)  # the commoner words
        truth[rng.choice(candidates, self.true_features, replace=False)] = rng.standard_normal(self.true_features)
        if self.numbers is not None:
            truth[: self.numbers] = rng.standard_normal(self.numbers) / np.sqrt(self.numbers)
        return X @ truth


RECIPES = {
    "collinear": Recipe(1_000, 300, 20, correlation=0.99),
    "tall": Recipe(200_000, 200, 20, correlation=0.5),
    "square": Recipe(5_000, 1_000, 50, correlation=0.8),
    "wide": Recipe(200, 20_000, 15, correlation=0.5),
    "wider": Recipe(1_000, 20_000, 50, correlation=0.5),
    "sparse": Recipe(10_000, 30_000, 300, density=0.002),
    "text": Recipe(12_000, 25_000, 300, words=60),
    "levels": Recipe(40_000, 4_516, 1_500, correlation=0.95, numbers=16),
    "ridge": Recipe(240, 16_000, 200, correlation=0.9, l1_ratio=0.0),
    "near-ridge": Recipe(400, 12_000, 50, correlation=0.9, l1_ratio=0.03),
    "even": Recipe(2_000, 2_000, 50, correlation=0.5),
    "large": Recipe(20_000, 5_000, 50, correlation=0.5),
    "leave-one-out": Recipe(500, 200, 20, correlation=0.5),
}
SYNTHETIC = ("tiny", *RECIPES)
FAMILY_RECIPES = {
    "logistic-tiny": Recipe(500, 12, 5, correlation=0.6, family="binomial"),
    "logistic-collinear": Recipe(1_000, 200, 20, correlation=0.95, family="binomial"),
    "logistic-tall": Recipe(100_000, 100, 20, correlation=0.5, family="binomial"),
    "logistic-square": Recipe(4_000, 500, 30, correlation=0.7, family="binomial"),
    "logistic-wide": Recipe(200, 20_000, 15, correlation=0.5, family="binomial"),
    "logistic-text": Recipe(10_000, 30_000, 300, words=60, family="binomial"),
    "poisson": Recipe(50_000, 80, 20, correlation=0.5, family="poisson"),
    "multinomial": Recipe(5_000, 60, 10, correlation=0.5, family="multinomial"),
    "cox": Recipe(5_000, 100, 20, correlation=0.5, family="cox"),
}
REAL = {  # name: the file, and the options of its fit
    "riboflavin": ("riboflavin.csv", {"target": "y"}),
    "leukemia_golub": ("leukemia_golub.csv", {"target": "aml", "family": "gaussian"}),
    "gasoline": ("gasoline.csv", {"target": "octane"}),
    "AmesHousing": ("AmesHousing.txt", {"target": "SalePrice"}),
    "diamonds": ("diamonds.parquet", {"target": "price"}),
    "a9a": ("a9a.libsvm", {"family": "gaussian"}),
}
FAMILY_REAL = {
    "logistic-a9a": ("a9a.libsvm", {"family": "binomial"}),
    "logistic-leukemia_golub": ("leukemia_golub.csv", {"target": "aml"}),
    "logistic-churn": ("churn.csv", {"target": "churn"}),
    "cox-rotterdam": (
        "rotterdam.csv",
        {"target": "dtime", "event_column": "death", "exclude": ["pid", "rtime", "recur"]},
    ),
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
    l1_ratio = 1.0
    if real := (REAL | FAMILY_REAL).get(name):
        X, y, family = _read(data, *real)
    elif name == "tiny":
        (X, y), family = load_diabetes(return_X_y=True, scaled=False), "gaussian"
    else:
        recipe = (RECIPES | FAMILY_RECIPES)[name]
        (X, y), family, l1_ratio = recipe.scaled(scale).draw(seed), recipe.family, recipe.l1_ratio
    return pose(X, y, seed, order, len(y) if name == "leave-one-out" else 10, family, l1_ratio)


def pose(
    X, y, seed: int = 0, order: str = "C", folds: int = 10, family: str = "gaussian", l1_ratio: float = 1.0
) -> Problem:
    """Add glmnet's default grid, which treats ridge as an L1 share of 0.001, and shuffled folds to data."""
    rows, columns = X.shape
    largest = np.abs(empty_gradient(X, y, family)).max() / max(l1_ratio, 1e-3)
    lambdas = np.geomspace(largest, largest * (1e-4 if rows > columns else 1e-2), 100)
    return Problem(
        in_order(X, order), y, lambdas, np.random.default_rng(seed).permutation(rows) % folds, l1_ratio, family
    )


def in_order(X, order: str):
    """X by rows (C) or by columns (F): CSR or CSC, if it is sparse."""
    return X.asformat({"C": "csr", "F": "csc"}[order]) if sparse.issparse(X) else np.asarray(X, order=order)


def _read(directory: Path, file: str, options: dict):
    """X, y and the family, as the service encodes them for an upload."""
    from service.limits import Allowance  # here, so that the generated shapes need only the solver
    from service.options import ColumnOptions
    from service.training import training_set

    training = training_set((directory / file).read_bytes(), ColumnOptions(**options), Allowance())
    return training.X, training.y, training.family
