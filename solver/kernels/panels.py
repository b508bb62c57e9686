"""A dense matrix times a few vectors at once, read in place in either memory order.

BLAS repacks the matrix for each product, which with a dozen vectors costs as much as multiplying. Here the vectors are
packed instead, side by side in a panel, and each entry of the matrix multiplies a whole row of that panel.
"""

from itertools import chain
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from solver.arrays import Floats, Indices
from solver.kernels.jit import inline_kernel, kernel
from solver.kernels.vectors import total

PANEL = 12  # vectors side by side
_ROWS = 4  # of the matrix at a time: with a full panel, their sums fill the registers of AVX2


class Strided(NamedTuple):
    """The matrix whose entry (i, j) is values[i · row_step + j · column_step]."""

    values: Floats
    row_step: int
    column_step: int


def strided(x: Floats, first_row: int = 0) -> Strided:
    """A matrix in either memory order, from one of its rows on."""
    row_step, column_step = (x.shape[1], 1) if x.flags.c_contiguous else (1, len(x))
    values = x.ravel("K")[first_row * row_step :]
    values.flags.writeable = False  # so that the kernels are compiled for one type
    return Strided(values, row_step, column_step)


def _block_product(quads: int) -> Any:
    """sums[r] += Σ_k values[starts[r] + offsets[k]] · panel[k], over the first 4 · `quads` entries of those rows.

    Meanwhile it prefetches values[ahead[0] + offsets[k] · ahead[1]]. It is in LLVM's terms, as Numba has no vectors.
    """
    index, small, quad = ir.IntType(64), ir.IntType(32), ir.VectorType(ir.DoubleType(), 4)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, panel, sums, offsets = (
            context.make_array(signature.args[k])(context, builder, arguments[k]) for k in range(4)
        )
        starts = cgutils.unpack_tuple(builder, arguments[4])
        ahead, pace = cgutils.unpack_tuple(builder, arguments[5])
        hint = ir.FunctionType(ir.VoidType(), [values.data.type, small, small, small])
        prefetch = cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0")

        def at(array: Any, start: Any, count: Any, stride: Any) -> Any:
            return builder.gep(array.data, [builder.add(start, builder.mul(count, stride))])

        def row(array: Any, number: Any) -> list[Any]:
            places = (at(array, index(4 * q), number, index(PANEL)) for q in range(quads))
            return [builder.bitcast(place, quad.as_pointer()) for place in places]

        places = [row(sums, index(r)) for r in range(_ROWS)]
        totals = [[cgutils.alloca_once_value(builder, builder.load(q, align=8)) for q in place] for place in places]
        with cgutils.for_range(builder, builder.extract_value(panel.shape, 0)) as loop:
            offset = builder.load(builder.gep(offsets.data, [loop.index]))
            builder.call(prefetch, [at(values, ahead, offset, pace), small(0), small(2), small(1)])
            factors = [builder.load(q, align=8) for q in row(panel, loop.index)]
            for start, running in zip(starts, totals, strict=True):
                entry = builder.insert_element(quad(None), builder.load(at(values, start, offset, index(1))), index(0))
                entry = builder.shuffle_vector(entry, entry, ir.VectorType(small, 4)(None))
                for factor, sum_ in zip(factors, running, strict=True):
                    product = builder.fmul(entry, factor, flags=["contract"])
                    builder.store(builder.fadd(builder.load(sum_), product, flags=["contract"]), sum_)
        for place, sum_ in zip(chain(*places), chain(*totals), strict=True):
            builder.store(builder.load(sum_), place, align=8)
        return context.get_dummy_value()

    def call(_context: Any, values: Any, panel: Any, sums: Any, offsets: Any, starts: Any, ahead: Any) -> Any:
        return types.void(values, panel, sums, offsets, starts, ahead), generate

    return intrinsic(call)


_eight, _twelve = _block_product(2), _block_product(3)  # with fewer sums, each would wait for its last addition


@kernel
def dense_linear(x: Strided, coefficients: Floats, scratch: Floats, offsets: Indices, eta: Floats) -> None:
    """Each row of `eta` becomes b + xβ, for the row [b β] of `coefficients`. Columns that none uses are not read.

    `scratch` has n + p + 4 rows of a panel, and `offsets` as many entries.
    """
    p, n = coefficients.shape[1] - 1, eta.shape[1]
    panel, sums = scratch[:p], scratch[p : p + n + _ROWS]
    for first in range(0, len(eta), PANEL):
        count, used = min(PANEL, len(eta) - first), 0
        _clear(panel)
        for j in range(p):
            wanted, offsets[used] = False, j * x.column_step
            for v in range(count):
                panel[used, v] = coefficients[first + v, j + 1]
                wanted |= panel[used, v] != 0
            used += wanted
        _multiply(x, panel[:used], offsets, count, sums)
        for v in range(count):
            into, intercept = eta[first + v], coefficients[first + v, 0]
            for i in range(n):
                into[i] = intercept + sums[i, v]


@kernel
def dense_gradient(x: Strided, residuals: Floats, scratch: Floats, offsets: Indices, gradients: Floats) -> None:
    """Each row of `gradients` becomes [1 x]ᵀr, for the row r of `residuals`."""
    p, n = gradients.shape[1] - 1, residuals.shape[1]
    panel, sums = scratch[:n], scratch[n : n + p + _ROWS]
    for i in range(n):
        offsets[i] = i * x.row_step
    for first in range(0, len(residuals), PANEL):
        count = min(PANEL, len(residuals) - first)
        if count < PANEL:
            _clear(panel)
        for v in range(count):
            residual = residuals[first + v]
            for i in range(n):
                panel[i, v] = residual[i]
        _multiply(Strided(x.values, x.column_step, x.row_step), panel, offsets, count, sums)
        for v in range(count):
            gradients[first + v, 0] = total(residuals[first + v])
            for j in range(p):
                gradients[first + v, j + 1] = sums[j, v]


@inline_kernel
def _clear(rows: Floats) -> None:
    flat = rows.reshape(rows.size)
    for i in range(len(flat)):
        flat[i] = 0.0


@kernel
def _multiply(x: Strided, panel: Floats, offsets: Indices, count: int, sums: Floats) -> None:
    """sums = x's columns at `offsets` · panel[:, :count]. It has `_ROWS` spare rows, which repeat the last."""
    last, along_rows = len(sums) - _ROWS - 1, x.column_step == 1
    run = 256 if along_rows else 32  # columns at a time, so that what is read stays in the nearest cache
    lead, pace = (2 * _ROWS * x.row_step, _ROWS) if along_rows and x.row_step <= run else (32, 1)
    _clear(sums)
    for k in range(0, len(panel), run):
        part, places = panel[k : k + run], offsets[k:]
        for i in range(0, last + 1, _ROWS):
            step = x.row_step
            starts = (i * step, min(i + 1, last) * step, min(i + 2, last) * step, min(i + 3, last) * step)
            if count > 8:
                _twelve(x.values, part, sums[i:], places, starts, (starts[0] + lead, pace))
            else:
                _eight(x.values, part, sums[i:], places, starts, (starts[0] + lead, pace))
