"""A problem, and its form as raw files, which every library's environment can read, R's included."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Problem:
    """One cross-validated job."""

    X: np.ndarray | sparse.sparray
    y: np.ndarray
    lambdas: np.ndarray
    fold_ids: np.ndarray  # from 0
    l1_ratio: float = 1.0
    family: str = "gaussian"  # classes are codes from 0; a Cox y has the columns time and event

    @property
    def n_outputs(self) -> int:
        return int(self.y.max()) + 1 if self.family == "multinomial" else 1

    def write(self, directory: Path) -> None:
        """Save one array to a file: indices as int32, the rest as float64."""
        arrays = {"y": self.y, "lambdas": self.lambdas, "fold_ids": self.fold_ids, "l1_ratio": [self.l1_ratio]}
        if sparse.issparse(self.X):
            layout, arrays["values"] = self.X.format, self.X.data
            self.X.indices.astype(np.int32).tofile(directory / "indices")
            self.X.indptr.astype(np.int32).tofile(directory / "indptr")
        else:
            layout = "F" if self.X.flags.f_contiguous else "C"
            arrays["values"] = self.X.ravel(layout)
        for name, array in arrays.items():
            np.asarray(array, dtype=float).tofile(directory / name)
        (directory / "shape").write_text(f"{self.X.shape[0]} {self.X.shape[1]} {layout} {self.family}\n")

    @classmethod
    def read(cls, directory: Path) -> "Problem":
        """The inverse of `write`."""
        rows, columns, layout, family = (directory / "shape").read_text().split()
        shape = int(rows), int(columns)
        values, y, lambdas, fold_ids, l1_ratio = (
            np.fromfile(directory / name) for name in ("values", "y", "lambdas", "fold_ids", "l1_ratio")
        )
        if layout in ("C", "F"):
            X = values.reshape(shape, order=layout)
        else:
            indices, indptr = (np.fromfile(directory / name, np.int32) for name in ("indices", "indptr"))
            X = {"csr": sparse.csr_array, "csc": sparse.csc_array}[layout]((values, indices, indptr), shape)
        y = y.reshape(-1, 2) if family == "cox" else y
        return cls(X, y, lambdas, fold_ids.astype(int), l1_ratio.item(), family)
