"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba renews a cached function when its own file changes, but not when a callee's does. It names cache files after
# the function, so a digest of the whole package in that name renews them all together.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]


def _compile(function: Function, fastmath: set[str], inline: bool = False) -> Function:
    function.__qualname__ += f"_{_DIGEST}"
    # Without Numba's runtime (`_nrt`) a slice costs no atomic reference count.
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath, forceinline=inline, _nrt=False)
    return cast(Function, jit(function))


def kernel(function: Function) -> Function:
    """Compile with arithmetic in the order written, which centring depends on."""
    return _compile(function, {"contract"})


def summing_kernel(function: Function) -> Function:
    """Compile with sums free to be reordered, so that they vectorise."""
    return _compile(function, {"contract", "reassoc", "nsz"})


def inline_kernel(function: Function) -> Function:
    """As `kernel`, for a function so short that a call would cost as much as its work."""
    return _compile(function, {"contract"}, inline=True)
