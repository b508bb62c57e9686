"""An exact, cross-validated lasso: arrays in, frozen records out."""

from solver.control import Control
from solver.errors import Cancelled, InputError
from solver.fitting import fit
from solver.options import Options
from solver.results import CrossValidation, Fit, Notice, Path, Stability
from solver.warm_up import warm_up

__all__ = [
    "Cancelled",
    "Control",
    "CrossValidation",
    "Fit",
    "InputError",
    "Notice",
    "Options",
    "Path",
    "Stability",
    "fit",
    "warm_up",
]
