"""An exact, cross-validated lasso: arrays in, frozen records out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from solver.control import Control
from solver.errors import Cancelled, InputError
from solver.options import Options
from solver.results import CrossValidation, Fit, Notice, Path, Stability

if TYPE_CHECKING:
    from solver.fitting import fit, warm_up
    from solver.searching import Pilot, pilots

__all__ = [
    "Cancelled",
    "Control",
    "CrossValidation",
    "Fit",
    "InputError",
    "Notice",
    "Options",
    "Path",
    "Pilot",
    "Stability",
    "fit",
    "pilots",
    "warm_up",
]


def __getattr__(name: str) -> Any:
    """The functions are imported at first use, so that a program that only predicts does not load Numba."""
    if name not in __all__:
        raise AttributeError(f"module 'solver' has no attribute {name!r}")
    return getattr(import_module("solver.searching" if name in ("Pilot", "pilots") else "solver.fitting"), name)
