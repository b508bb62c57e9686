"""Where Numba keeps compiled kernels. It needs a writable directory, and decides when the kernels are imported."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_SOLVER = Path(__file__).parents[1] / "solver"


def choose_kernel_cache(data_dir: Path) -> None:
    """Keep kernels beside the code; failing that with the store; failing that for this run alone."""
    if "NUMBA_CACHE_DIR" in os.environ or _writable(_SOLVER / "__pycache__"):
        return
    if _writable(data_dir) and _writable(data_dir / "kernels"):
        os.environ["NUMBA_CACHE_DIR"] = str(data_dir / "kernels")
        return
    for parent in (None, "/dev/shm"):  # a container with a read-only root still has the second
        with suppress(OSError):
            os.environ["NUMBA_CACHE_DIR"] = scratch = tempfile.mkdtemp(prefix="lasso-kernels-", dir=parent)
            atexit.register(shutil.rmtree, scratch, ignore_errors=True)
            return


def _writable(directory: Path) -> bool:
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return False
    return True
