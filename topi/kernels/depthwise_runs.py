"""Depthwise convolution of channels-last images, with the whole window unrolled over a run of pixels.

Padding is read from a row of zeros. The last run and the last vector overlap the ones before.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import ceil_div
from topi.core.workload import Workload
from topi.kernels.epilogue import activation_parameters
from topi.kernels.formulas import activator
from topi.kernels.packing import by_group
from topi.kernels.patches import cover
from topi.kernels.problem import Planned, Problem
from topi.runtime.jit import variants
from topi.runtime.memory import Tables, aligned_empty
from topi.runtime.threads import Job, traced_kernel
from topi.schedules.depthwise import DepthwiseRuns
from topi.simd.trace import Cells, Variable, read, steps, when
from topi.simd.types import Address
from topi.simd.values import Values, multiply_add, smaller


class Variant(NamedTuple):
    dtype: np.dtype
    lanes: int
    pixels: int
    kernel_height: int
    kernel_width: int
    stride: int  # along a row
    left: int  # the most columns that a run reads before the image
    right: int
    activation: str

    def __str__(self) -> str:
        return "_".join(map(str, self))

    @property
    def span(self) -> int:
        """The input columns of a run."""
        return (self.pixels - 1) * self.stride + self.kernel_width


class Plan(NamedTuple):
    channels: int
    height: int
    width: int
    out_height: int
    out_width: int
    top: int
    row_stride: int
    row_dilation: int
    rows: int  # of all the results
    item_rows: int
    zeros: Address  # for as many columns as a run reads
    parameters: Address  # of the activation


def _inputs(variant: Variant, plan: Any, image: Cells, y: Values, x: Values) -> list[list[Cells]]:
    """The pixels that the run of outputs from (y, x) reads."""
    zeros, first, pixels = Cells(plan.zeros, variant.dtype), x * variant.stride - variant.left, []
    for tap in range(variant.kernel_height):
        row = y * plan.row_stride + tap * plan.row_dilation - plan.top
        start = (image + (row * plan.width + first) * plan.channels).unless((row < 0) | (row >= plan.height), zeros)
        pixels.append([start + column * plan.channels for column in range(variant.span)])
        for column in range(variant.span):
            if not variant.left <= column < variant.span - variant.right:
                outside = (first + column < 0) | (first + column >= plan.width)
                pixels[-1][column] = pixels[-1][column].unless(outside, zeros)
    return pixels


def _sums(variant: Variant, call: Any, plan: Any, inputs: list[list[Cells]], channel: Values) -> list[Values]:
    lanes, weights = variant.lanes, Cells(call.weight, variant.dtype) + channel
    sums = [(Cells(call.bias, variant.dtype) + channel).load(lanes)] * variant.pixels
    for y, row in enumerate(inputs):
        taps = [
            (weights + (y * variant.kernel_width + x) * plan.channels).load(lanes) for x in range(variant.kernel_width)
        ]
        for column, pixel in enumerate(row):
            values = (pixel + channel).load(lanes)
            for output in range(variant.pixels):
                if 0 <= (tap := column - output * variant.stride) < variant.kernel_width:
                    sums[output] = multiply_add(values, taps[tap], sums[output])
    return sums


@variants()
def depthwise_runs(variant: Variant) -> Callable[..., None]:
    dtype, lanes = variant.dtype, variant.lanes

    def convolve(call: Any, item: Values, scratch: Values) -> None:
        plan = read(Plan, call.plan)
        activate = activator(variant.activation, plan.parameters, dtype)
        for row in steps(item * plan.item_rows, smaller((item + 1) * plan.item_rows, plan.rows)):
            image = Cells(call.data, dtype) + row // plan.out_height * plan.height * plan.width * plan.channels
            for x in cover(plan.out_width, variant.pixels):
                inputs, start = (
                    _inputs(variant, plan, image, row % plan.out_height, x),
                    (row * plan.out_width + x) * plan.channels,
                )
                for channel in cover(plan.channels, lanes):
                    sums = [Variable(total) for total in _sums(variant, call, plan, inputs, channel)]
                    places = [start + channel + pixel * plan.channels for pixel in range(variant.pixels)]
                    with when(call.residual != 0):
                        for total, at in zip(sums, places, strict=True):
                            total.set(total.get() + (Cells(call.residual, dtype) + at).load(lanes))
                    for total, at in zip(sums, places, strict=True):
                        (Cells(call.out, dtype) + at).store(activate(total.get()))

    return traced_kernel(convolve)


@dataclass(frozen=True)
class _TapPacking:
    """(taps, channels)"""

    def __call__(self, workload: Workload, weight: Array) -> Array:
        packed = aligned_empty((workload.taps, workload.groups), workload.dtype)
        packed[...] = by_group(workload, weight).reshape(workload.groups, -1).T
        return packed


def plan(problem: Problem, schedule: DepthwiseRuns) -> Planned:
    (_, height, width), dtype, activation, tables = (
        problem.windows,
        problem.dtype,
        problem.workload.activation,
        Tables(),
    )
    sizes = schedule.tile.lanes(dtype), schedule.tile.rows, height.kernel, width.kernel, width.stride
    variant = Variant._make((dtype, *sizes, *width.margins(), activation.kind if activation else ""))
    table = Plan(
        channels=problem.groups,
        height=height.size,
        width=width.size,
        out_height=height.out_size,
        out_width=width.out_size,
        top=height.before,
        row_stride=height.stride,
        row_dilation=height.dilation,
        rows=problem.batch * height.out_size,
        item_rows=schedule.item_rows,
        zeros=tables.add(np.zeros(variant.span * problem.groups), dtype),
        parameters=activation_parameters(activation, dtype, tables),
    )
    cycles = table.rows * width.out_size * problem.groups * problem.taps / variant.lanes
    return Planned(
        _TapPacking(), [Job(depthwise_runs(variant), table, tables, ceil_div(table.rows, table.item_rows), cycles)]
    )
