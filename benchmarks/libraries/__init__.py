"""The libraries that are compared: how each is installed and started, and how it can use the cores."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
ENVIRONMENTS = ROOT / "benchmarks/.peers"
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Cores:
    """One way to use the machine: `workers` folds at a time, each with `threads` threads."""

    workers: int
    threads: int


FOLDS_AT_ONCE, THREADED, ONE_CORE = Cores(CORES, 1), Cores(1, CORES), Cores(1, 1)


@dataclass(frozen=True)
class Library:
    """A lasso library, run by `worker.py` in its own environment."""

    name: str
    packages: tuple[str, ...]
    ways: tuple[Cores, ...]  # the likely fastest first

    @property
    def home(self) -> Path:
        return ENVIRONMENTS / self.name

    @property
    def command(self) -> list[str]:
        python = self.home / "bin/python" if self.packages else sys.executable
        return [str(python), "-m", "benchmarks.libraries.worker", self.name]

    def ways_for(self, dense_bytes: int) -> tuple[Cores, ...]:
        """The ways to try on an X of this size, 0 if it is sparse."""
        return self.ways

    def install(self) -> None:
        """Make the environment, unless it is there with these packages."""
        stamp, wanted = self.home / "packages.txt", "\n".join(self.packages)
        if not self.packages or (stamp.exists() and stamp.read_text() == wanted):
            return
        print(f"Installing {', '.join(self.packages)}", file=sys.stderr)
        shutil.rmtree(self.home, ignore_errors=True)
        self._create()
        stamp.write_text(wanted)

    def _create(self) -> None:
        self._from_conda_forge("python=3.12", "pip")  # the newest for which adelie and celer have wheels
        subprocess.run([self.home / "bin/pip", "install", "--quiet", *self.packages], check=True)

    def _from_conda_forge(self, *packages: str) -> None:
        if not shutil.which("micromamba"):
            sys.exit("Installing the peers needs micromamba on the PATH.")
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", self.home, "--channel", "conda-forge"]
        subprocess.run([*create, *packages], check=True, stdout=sys.stderr)


class Glmnet(Library):
    """R's glmnet from conda-forge, run by `worker.R`."""

    @property
    def command(self) -> list[str]:
        return [str(self.home / "bin/Rscript"), str(HERE / "worker.R")]

    def _create(self) -> None:
        self._from_conda_forge(*self.packages)


class Adelie(Library):
    """Its folds slow each other once X outgrows the cache; its threads then pay better."""

    def ways_for(self, dense_bytes: int) -> tuple[Cores, ...]:
        return (THREADED, FOLDS_AT_ONCE, ONE_CORE) if dense_bytes > 16e6 else self.ways


class RidgeCV(Library):
    """It shares scikit-learn's environment."""

    @property
    def home(self) -> Path:
        return ENVIRONMENTS / "scikit-learn"


OURS = Library("lasso-service", (), (THREADED,))
PEERS = {
    peer.name: peer
    for peer in (
        Glmnet("glmnet", ("r-glmnet=5.0", "r-base=4.5", "r-doparallel=1.0.17"), (FOLDS_AT_ONCE, ONE_CORE)),
        Library("scikit-learn", ("scikit-learn==1.10.0", "numpy==2.5.5"), (FOLDS_AT_ONCE, THREADED, ONE_CORE)),
        Adelie("adelie", ("adelie==1.1.52", "numpy==1.26.4"), (FOLDS_AT_ONCE, THREADED, ONE_CORE)),
        Library("celer", ("celer==0.7.4", "scikit-learn==1.6.1", "numpy==2.4.6"), (FOLDS_AT_ONCE, ONE_CORE)),
    )
}
RIDGE_CV = RidgeCV("RidgeCV", PEERS["scikit-learn"].packages, (THREADED, ONE_CORE))
