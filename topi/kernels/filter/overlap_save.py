"""The kernel that filters by FFT, one block of the data at a time.

A work item takes two blocks, as the real and the imaginary parts of one matrix, since real weights keep those apart. It
transforms the columns, and then the rows, a vector of them at a time. A block of one long row is folded into a matrix,
which takes one more twiddle factor between the two. The blocks share their rounding errors, so they are of one image.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from topi.core.attributes import round_up
from topi.kernels.filter.fft import Matrix, transform
from topi.kernels.filter.lines import CONSTANT_COUNT, AxisPlan, Constants, Types, read_row, write_row
from topi.kernels.movement.transpose import transposed
from topi.runtime.jit import variants
from topi.runtime.memory import CACHE_LINE
from topi.runtime.threads import UnaryCall, traced_kernel
from topi.simd.memory import read
from topi.simd.trace import Pointer, Variable, if_else, loop, when
from topi.simd.types import Address
from topi.simd.values import BOOL, UINT8, Values, any_lane, constant, smaller, where


class Plan(NamedTuple):
    axes: Address  # The axis of the rows comes first.
    cuts: Address  # a `Cut` for each axis
    axis_count: int
    image_blocks: int  # at one index of the axes that are not filtered
    rows: int
    columns: int
    pitch: int
    fold: int  # The elements from one row of the matrix to the next along a folded row, or else 0.
    fold_twiddles: Address
    column_passes: Address
    column_pass_count: int
    row_passes: Address
    row_pass_count: int
    matrix_at: int
    strip_at: int


class Cut(NamedTuple):
    """How the blocks divide one axis."""

    size: int
    outputs: int
    blocks: int


class _Call(NamedTuple):
    plan: Address
    data: Address
    weights: Address
    out: Address
    refused: Address  # A byte for each item, which it sets if it leaves its blocks to the direct kernel.


def spectrum_start(dtype: np.dtype) -> int:
    """Return the index of the spectrum in the packed weights, which is aligned."""
    return round_up(CONSTANT_COUNT, CACHE_LINE // dtype.itemsize)


class _Row(NamedTuple):
    target: Pointer
    data_at: Values
    out_at: Values
    first: Values  # the position of its first output along the row's axis
    outputs: Values


def _rows(plan: Any, matrix: Matrix, item: Values) -> Iterator[_Row]:
    """Loop over the rows of an item's two blocks. A missing last block repeats the one before, and has no outputs."""
    across, cut = read(AxisPlan, plan.axes, 0), read(Cut, plan.cuts, 0)
    image_items = (plan.image_blocks + 1) // 2
    for part in loop(0, 2):
        wanted = item % image_items * 2 + part
        block = item // image_items * plan.image_blocks + smaller(wanted, plan.image_blocks - 1)
        left = block % cut.blocks * cut.outputs
        width = where(wanted < plan.image_blocks, smaller(cut.outputs, across.out_size - left), 0)
        for row in loop(0, plan.rows):
            other_blocks, other_rows = Variable(block // cut.blocks), Variable(row)
            data_at, out_at, outputs = Variable(0), Variable(0), Variable(width - row * plan.fold)
            for number in loop(1, plan.axis_count):
                axis, own = read(AxisPlan, plan.axes, number), read(Cut, plan.cuts, number)
                within = other_rows.get() % own.size
                index = other_blocks.get() % own.blocks * own.outputs + within
                data_at.set(axis.offset(index - axis.before, data_at.get()))
                out_at.set(out_at.get() + index * axis.out_step)
                outputs.set(where((within < own.outputs) & (index < axis.out_size), outputs.get(), 0))
                other_rows.set(other_rows.get() // own.size)
                other_blocks.set(other_blocks.get() // own.blocks)
            target = matrix.start + (row * plan.pitch + part * plan.columns)
            first = left + row * plan.fold
            yield _Row(target, data_at.get(), out_at.get(), first, smaller(outputs.get(), plan.columns))


def _transpose(source: Pointer, source_pitch: Any, target: Pointer, target_pitch: Any, lanes: int) -> None:
    def load(row: int, column: int, count: int) -> Values:
        return (source + (row * source_pitch + column)).load(count)

    for row, values in enumerate(transposed(load, lanes, source.dtype.itemsize)):
        (target + row * target_pitch).store(values)


def _swap(matrix: Matrix, top: Values, strip: Matrix, *, is_back: bool = False) -> None:
    """Transpose a vector's count of the matrix's rows into the strip, or back."""
    for part in loop(0, 2):
        for column in loop(0, matrix.columns, matrix.lanes):
            wide = matrix.start + (top * matrix.pitch + part * matrix.columns + column), matrix.pitch
            tall = strip.start + (column * strip.pitch + part * strip.lanes), strip.pitch
            _transpose(*(tall if is_back else wide), *(wide if is_back else tall), matrix.lanes)


def _strip(start: Pointer, lanes: int) -> Matrix:
    return Matrix(start, 2 * lanes, lanes, lanes)


def _multiply(strip: Matrix, factors: Pointer, rows: Values, conjugated: bool) -> None:
    for row in loop(0, rows):
        strip.store(strip.load(row).times(_strip(factors, strip.lanes).load(row), conjugated), row)


def _transform_rows(plan: Any, matrix: Matrix, top: Values, strip: Matrix, *, is_inverse: bool = False) -> None:
    """Transform some of the matrix's rows into the strip, or back."""
    if is_inverse:
        transform(strip, plan.row_passes, plan.row_pass_count, is_inverse=True)
    else:
        _swap(matrix, top, strip)
    with when(plan.fold != 0):
        twiddles = Pointer(plan.fold_twiddles, strip.start.dtype) + 2 * top * plan.columns
        _multiply(strip, twiddles, plan.columns, is_inverse)
    if is_inverse:
        _swap(matrix, top, strip, is_back=True)
    else:
        transform(strip, plan.row_passes, plan.row_pass_count)


@variants()
def spectrum(dtype: np.dtype, lanes: int) -> Callable[..., None]:
    """Build the kernel that transforms a matrix of weights, which it overwrites, to a sequence of strips."""

    def transform_weights(call_address: Values, item: Values, scratch: Values) -> None:
        call = read(UnaryCall, call_address)
        plan = read(Plan, call.plan)
        matrix = Matrix(Pointer(call.data, dtype), plan.pitch, plan.columns, lanes)
        transform(matrix, plan.column_passes, plan.column_pass_count)
        for top in loop(0, plan.rows, lanes):
            _transform_rows(plan, matrix, top, _strip(Pointer(call.out, dtype) + 2 * top * plan.columns, lanes))

    return traced_kernel(transform_weights)


@variants()
def overlap_save(types: Types) -> Callable[..., None]:
    lanes = types.lanes

    def filter_blocks(call_address: Values, item: Values, scratch: Values) -> None:
        call = read(_Call, call_address)
        plan, weights = read(Plan, call.plan), Pointer(call.weights, types.sums)
        constants, across = Constants.read(weights), read(AxisPlan, plan.axes, 0)
        matrix = Matrix(Pointer(scratch + plan.matrix_at, types.sums), plan.pitch, plan.columns, lanes)
        strip = _strip(Pointer(scratch + plan.strip_at, types.sums), lanes)
        is_too_large = Variable(constant(False, BOOL, lanes))
        for row in _rows(plan, matrix, item):
            start = row.first - across.before
            positions = start, start + plan.columns
            read_row(types, across, call.data, row.data_at, row.target + -start, *positions, constants.fills[-1])
            for column in loop(0, plan.columns, lanes):  # A NaN would spread over the whole block.
                is_too_large.set(is_too_large.get() | ~(abs((row.target + column).load(lanes)) <= constants.limit))
        with if_else(any_lane(is_too_large.get())) as (refuses, accepts):
            with refuses:
                (Pointer(call.refused, UINT8) + item).store(constant(1))
            with accepts:
                transform(matrix, plan.column_passes, plan.column_pass_count)
                for top in loop(0, plan.rows, lanes):
                    _transform_rows(plan, matrix, top, strip)
                    factors = weights + (spectrum_start(types.sums) + 2 * top * plan.columns)
                    _multiply(strip, factors, plan.columns, conjugated=True)
                    _transform_rows(plan, matrix, top, strip, is_inverse=True)
                transform(matrix, plan.column_passes, plan.column_pass_count, is_inverse=True)
                for row in _rows(plan, matrix, item):
                    out = Pointer(call.out, types.out) + (row.out_at + row.first * across.out_step)
                    write_row(types, constants, row.target, out, across.out_step, row.outputs)

    return traced_kernel(filter_blocks)
