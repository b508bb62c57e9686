"""Sparse linear models from raw tables: `train` gives a `Model`, and `service.server` offers both over HTTP."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from service.model import Model
    from service.training import train

__all__ = ["Model", "train"]


def __getattr__(name: str) -> Any:
    """Import at first use: the command must set up its libraries before they are loaded."""
    if name not in __all__:
        raise AttributeError(f"module 'service' has no attribute {name!r}")
    return getattr(import_module("service.model" if name == "Model" else "service.training"), name)
