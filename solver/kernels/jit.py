"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache

# Numba renews a cached function when its own file changes, but not when a callee's does. It names cache files after
# the function, so a digest of the whole package in that name renews them all together.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, except that a damaged file or a full disk costs a compilation and is no error."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def _compile[Function: Callable[..., Any]](function: Function, fastmath: set[str], inline: bool = False) -> Function:
    function.__qualname__ += f"_{_DIGEST}"
    # Without Numba's runtime (`_nrt`) a slice costs no atomic reference count.
    jit = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, forceinline=inline, _nrt=False)
    dispatcher = jit(function)
    dispatcher._cache = _Cache(function)  # as `cache=True` sets Numba's own
    return cast(Function, dispatcher)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with arithmetic in the order written, which centring depends on."""
    return _compile(function, {"contract"})


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with sums free to be reordered, so that they vectorise."""
    return _compile(function, {"contract", "reassoc", "nsz"})


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """As `kernel`, for a function whose call, with its many arguments, would cost as much as its work."""
    return _compile(function, {"contract"}, inline=True)
