"""SciPy's BLAS and LAPACK, callable from kernels with Fortran's own arguments.

Unlike `np.dot`, these accumulate in place and take a leading dimension. Fortran reads a C-ordered array as its
transpose, so the lower triangle of one is UPPER here.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import get_cython_function_address, intrinsic

UPPER, LOWER, LEFT, PLAIN, TRANSPOSED, NON_UNIT = (np.uint8(ord(letter)) for letter in "ULLNTN")


def _routine(name: str, library: str = "blas") -> Any:
    # Linked by name and not by address, so that cached kernels stay valid in the next process.
    symbol = f"lasso_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = []
        for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            elif value.type == ir.IntType(64):
                pointer = cgutils.alloca_once_value(builder, builder.trunc(value, ir.IntType(32)))
            else:
                pointer = cgutils.alloca_once_value(builder, value)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), pointers)
        return context.get_dummy_value()

    def call(_context: Any, arguments: Any) -> Any:
        return types.void(arguments), generate

    return intrinsic(call)


dpotrf = _routine("dpotrf", "lapack")
dsymv = _routine("dsymv")
dsyrk = _routine("dsyrk")
dtrmm = _routine("dtrmm")
dtrsm = _routine("dtrsm")
dtrsv = _routine("dtrsv")
