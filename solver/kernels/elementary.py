"""exp and log as plain arithmetic, good to a few units in the last place, so that a loop over them vectorises."""

import math
from typing import Any

from numba.core import types
from numba.extending import intrinsic

from solver.kernels.jit import inline_kernel

LARGEST_EXPONENT = 300.0  # exp stops here, which leaves room to multiply its result by a weight and a target
_LN2_HIGH, _LN2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10  # an integer times the first is exact
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, which then stands in the low bits
_ROUNDER_BITS = 0x4338000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP = tuple(1 / math.factorial(k) for k in range(14))
_ATANH = tuple(2 / (2 * k + 1) for k in range(10))


def _reinterpretation(source: Any, result: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    def call(_context: Any, _value: Any) -> Any:
        return result(source), generate

    return intrinsic(call)


_to_bits = _reinterpretation(types.float64, types.int64)
_from_bits = _reinterpretation(types.int64, types.float64)


@inline_kernel
def _series(terms: tuple[float, ...], x: float) -> float:
    """Σ terms[k] xᵏ, for an even number of terms. They go in pairs, which halves the chain of dependent steps."""
    total, square = terms[-2] + terms[-1] * x, x * x
    for k in range(len(terms) - 4, -1, -2):
        total = total * square + (terms[k] + terms[k + 1] * x)
    return total


@inline_kernel
def exp(x: float) -> float:
    """eˣ = 2ᵏ eʳ, with x held within ±LARGEST_EXPONENT."""
    x = min(max(x, -LARGEST_EXPONENT), LARGEST_EXPONENT)
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    return float(_series(_EXP, x - k * _LN2_HIGH - k * _LN2_LOW) * _from_bits((_to_bits(rounded) + 1023) << 52))


@inline_kernel
def log(x: float) -> float:
    """log(2ᵏ m) = k log 2 + 2 atanh((m − 1) / (m + 1)), for a positive normal x."""
    k = (_to_bits(x) - _ROOT_HALF_BITS) >> 52
    m = _from_bits(_to_bits(x) - (k << 52))
    s = (m - 1) / (m + 1)
    return float((_from_bits(k + _ROUNDER_BITS) - _ROUNDER) * math.log(2) + s * _series(_ATANH, s * s))
