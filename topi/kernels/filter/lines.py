"""Reading one row of the data with its borders, and writing one row of the result. Every filter kernel does both."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import native
from topi.core.borders import repeated_indices
from topi.core.filtering import Axis, FilterWorkload
from topi.kernels.common.runs import cover
from topi.runtime.memory import Tables
from topi.simd.trace import Pointer, if_else, loop
from topi.simd.types import Address
from topi.simd.values import (
    FLOAT32,
    INT32,
    INT64,
    UINT8,
    UINT64,
    Values,
    copysign,
    is_below,
    larger,
    smaller,
    trunc,
    where,
)

# This is the offset of a row that lies in a constant border.
ABSENT = -(2**63)


class Call(NamedTuple):
    plan: Address
    data: Address
    weights: Address  # They start with `Constants`.
    out: Address


class Constants(NamedTuple):
    """The numbers before the packed weights. Those that come in threes are for the depth, the height and the width."""

    bias: Any
    nudge: Any  # It is added to a sum's magnitude before that is truncated to an integer.
    limit: Any  # The FFT leaves data that is larger than this to the direct kernel.
    fills: Any
    scales: Any  # of a box's sums
    shifts: Any

    @classmethod
    def read(cls, weights: Pointer) -> "Constants":
        return cls(*[weights[at] for at in range(3)], *[[weights[at + i] for i in range(3)] for at in (3, 6, 9)])


CONSTANT_COUNT = 12


class Types(NamedTuple):
    data: np.dtype  # in either byte order
    sums: np.dtype
    out: np.dtype
    integer: np.dtype | None  # Float sums pass through this type to an integer result.
    is_in_range: bool
    lanes: int

    @classmethod
    def of(cls, workload: FilterWorkload, sums: np.dtype, vector_bytes: int) -> "Types":
        out, integer = workload.out_dtype, None
        if sums.kind == "f" and out.kind != "f":  # AVX2 converts only to int32, so that serves where it can.
            is_short = sums == FLOAT32 or (workload.dtype.kind == "f" and np.can_cast(out, INT32))
            integer = INT32 if is_short else INT64
        return cls(workload.data_dtype, sums, out, integer, workload.is_in_range, vector_bytes // sums.itemsize)

    def load(self, source: Pointer, lanes: int) -> Values:
        values, size = source.load(lanes), self.data.itemsize
        if self.data.isnative:
            return values
        return values.view(UINT8).shuffle([at ^ (size - 1) for at in range(lanes * size)]).view(values.dtype)

    def rounded(self, sums: Values, constants: Constants) -> Values:
        """Return sums as the result holds them. As in C, they are truncated to integers, which then wrap."""
        if self.integer is None:
            return sums.to(self.out) if self.out.kind != "f" else sums
        sums = sums + (constants.nudge if self.is_in_range else copysign(constants.nudge, sums))
        integers = sums.to(self.integer).to(self.out)
        return where(sums < 0, integers, sums.to(UINT64)) if self.out == UINT64 else integers

    def as_stored(self, sums: Values, constants: Constants) -> Values:
        """Return sums as they would be read back from the result."""
        return trunc(sums + constants.nudge) if self.is_in_range else self.rounded(sums, constants).to(self.sums)

    def result(self, sums: Values, constants: Constants) -> Values:
        return sums + constants.bias if self.out.kind == "f" else self.rounded(sums, constants)


class AxisPlan(NamedTuple):
    """An axis, whose elements are the channels of its pixels. `border` lists the indices that its margins repeat."""

    size: Any
    out_size: Any
    step: Any
    out_step: Any
    taps: Any
    before: Any
    border: Any
    border_before: Any  # Both are 0 for a constant border.
    border_after: Any

    @classmethod
    def of(cls, axis: Axis, tables: Tables, channels: int = 1) -> "AxisPlan":
        before, after = (0, 0) if axis.border == "constant" else axis.margins
        indices: Any = [0]
        if before or after:
            outside = np.concatenate([np.arange(-before, 0), np.arange(axis.size, axis.size + after)])
            indices = np.add.outer(channels * repeated_indices(outside, axis.size, axis.border), np.arange(channels))
        sizes = axis.size * channels, axis.out_size * channels, axis.step // channels, axis.out_step // channels
        return cls(*sizes, axis.taps, axis.before * channels, tables.add(indices), before * channels, after * channels)

    def offset(self, position: Values, start: Values) -> Values:
        """Return `start` plus the offset of the input at a position, or `ABSENT` if either is in a constant border."""
        is_inside = is_below(position, self.size)
        entry = where(position < 0, position, position - self.size) + self.border_before
        repeats = ~is_inside & is_below(entry, self.border_before + self.border_after)
        index = where(is_inside, position, Pointer(self.border)[where(repeats, entry, 0)])
        return where((is_inside | repeats) & (start != ABSENT), start + index * self.step, ABSENT)


def fill_run(target: Pointer, count: Values, value: Values, lanes: int) -> None:
    cover(count, lanes, lambda at, width: (target + at).store(value.splat(width)))


def fill_margins(axis: AxisPlan, origin: Pointer, start: Values, stop: Values, fill: Values, lanes: int) -> None:
    """Fill `origin[start:stop]` wherever the index lies outside the axis."""
    for side in loop(0, 2):
        first, end = where(side == 0, start, larger(start, axis.size)), where(side == 0, smaller(stop, 0), stop)
        fill_run(origin + first, end - first, fill, lanes)


def repeat_margins(
    axis: AxisPlan, origin: Pointer, start: Values, stop: Values, load: Callable[[Values], Values]
) -> None:
    """Set the part of `origin[start:stop]` that lies in a repeating border. `load` gives the element at an index."""
    border = Pointer(axis.border) + axis.border_before
    for at in loop(larger(start, -axis.border_before), smaller(stop, 0)):
        (origin + at).store(load(border[at]))
    for at in loop(larger(start, axis.size), smaller(stop, axis.size + axis.border_after)):
        (origin + at).store(load(border[at - axis.size]))


def read_row(
    types: Types, axis: AxisPlan, data: Values, offset: Values, origin: Pointer, start: Values, stop: Values, fill: Any
) -> None:
    """Set `origin[start:stop]` to those elements of the row at `offset` in the data, which go on into its borders."""
    row, lanes = Pointer(data, native(types.data)) + offset, types.lanes
    with if_else(offset == ABSENT) as (is_absent, is_present):
        with is_absent:
            fill_run(origin + start, stop - start, fill, lanes)
        with is_present:
            fill_margins(axis, origin, start, stop, fill, lanes)
            first, end = larger(start, 0), smaller(stop, axis.size)
            with if_else(axis.step == 1) as (is_contiguous, is_strided):
                with is_contiguous:
                    source, target = row + first, origin + first
                    cover(end - first, lanes, lambda at, width: (target + at).store(types.load(source + at, width)))
                with is_strided:
                    for at in loop(first, end):
                        (origin + at).store(types.load(row + at * axis.step, 1))
            repeat_margins(axis, origin, start, stop, lambda index: types.load(row + index * axis.step, 1))


def write_row(types: Types, constants: Constants, sums: Pointer, out: Pointer, step: Values, count: Values) -> None:
    """Store some consecutive sums as results that are `step` apart."""

    def write(at: Values, lanes: int, target: Pointer) -> None:
        target.store(types.result((sums + at).load(lanes).to(types.sums), constants))

    with if_else(step == 1) as (is_contiguous, is_strided):
        with is_contiguous:
            cover(count, types.lanes, lambda at, lanes: write(at, lanes, out + at))
        with is_strided:
            for at in loop(0, count):
                write(at, 1, out + at * step)
