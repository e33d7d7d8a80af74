"""The gradient of a convolution by its weight, as matrix products that sum over the pixels.

One operand is the gradient. The other has a row for each input channel and tap, with what that weight multiplies.
It is gathered for one section of the pixels at a time.
"""

import itertools
import math
import operator
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import Shape, ceil_div
from topi.core.layout import Layout
from topi.core.target import Target
from topi.core.tensor import Tensor, TensorWorkload
from topi.core.view import View
from topi.kernels.common.boxes import Box, whole
from topi.kernels.common.launch import TensorRun
from topi.kernels.common.loops import merged
from topi.kernels.conv import depthwise_gradient
from topi.kernels.gemm.matmul_plan import matmul_job
from topi.kernels.movement.relayout import Margin, Relayout, place
from topi.kernels.reduce.plan import plan_total
from topi.runtime.memory import CACHE_LINE, scratch
from topi.schedules.cost import matmul
from topi.schedules.matrix_loops import Matrices, Stride
from topi.simd.trace import held_type

_SECTION_BYTES = 6 << 20  # On an AMD EPYC this was up to 8% faster than 2 MB, though only L3 holds it.
_LEAST_PIXELS = 512  # Each section reads and writes the whole result, which this many pixels repay.
_PARTS, _SMALL_RESULT = 4, 1 << 16
_LEAST_CHANNELS_LAST = 8  # Fewer channels in a group do not fill a vector, so their pixels are put side by side.
# A loop is its extent and its step. A list of them has the outermost first.
Loops = Sequence[tuple[int, int]]


class Forward(NamedTuple):
    """The attributes of the forward convolution, once they are checked."""

    space: str
    strides: Shape
    padding: Shape
    dilation: Shape
    groups: int
    multiplier_form: bool
    precision: str


def _one_step(loops: Loops) -> int | None:
    """Return the step of a nest that walks evenly through memory, or None."""
    real = [loop for loop in loops if loop[0] > 1]
    is_even = all(outer[1] == extent * step for outer, (extent, step) in itertools.pairwise(real))
    return (real[-1][1] if real else 1) if is_even else None


def _count(loops: Loops) -> int:
    return math.prod(extent for extent, _ in loops)


def _packed(loops: Loops, step: int) -> list[tuple[int, int, int]]:
    """Add to each loop its step in an array where the nest lies evenly."""
    return [(*loop, step * _count(loops[at + 1 :])) for at, loop in enumerate(loops)]


class _Matrix:
    """One operand of a section's product. It is read where it lies if it can be, and else copied to scratch."""

    def __init__(
        self, purpose: str, groups: Loops, rows: Loops, pixels: Loops, planar: bool, dtypes: Any, target: Target
    ) -> None:
        self._purpose, self._dtype, self._copy = purpose, dtypes[1], None
        self.steps: Any = [_one_step(loops) for loops in (groups, rows, pixels)]
        if None not in self.steps and self.steps[2 if planar else 1] == 1 and dtypes[0] == dtypes[1]:
            return
        pitch = _count(pixels) if planar else _count(groups) * _count(rows)
        if pitch * self._dtype.itemsize % 1024 == 0:  # Such rows would crowd into a few sets of the cache.
            pitch += CACHE_LINE // self._dtype.itemsize
        self.steps = [_count(rows) * pitch, pitch, 1] if planar else [_count(rows), 1, pitch]
        self._size = pitch * (_count(groups) * _count(rows) if planar else _count(pixels))
        nests = zip((groups, rows, pixels), self.steps, strict=True)
        loops = merged(loop for nest, step in nests for loop in _packed(nest, step))
        self._copy = Relayout([Box((0, 0), tuple(loops))], target)

    def load(self, source: Array) -> Array:
        if not self._copy:
            return source
        staged = np.ndarray(self._size, self._dtype, scratch.get(self._purpose, self._size * self._dtype.itemsize))
        self._copy(source, staged)
        return staged


class _Padded:
    """A tensor in a plain layout, with zeros around it. It is a copy, unless the tensor is already like that."""

    def __init__(self, tensor: Tensor, layout: Layout, space: str, padding: Shape, target: Target) -> None:
        self._source, self._target, self._origin = tensor, target, dict(zip(space, padding, strict=False))
        grown = {axis: tensor.extents[axis] + sum(padding[at :: len(space)]) for at, axis in enumerate(space)}
        self._tensor = Tensor.of(layout, tensor.extents | grown)
        inside = whole(tensor.extents) | {
            axis: range(at, at + tensor.extents[axis]) for axis, at in self._origin.items()
        }
        self._margin, self._shape = Margin(layout, self._tensor.extents, target, inside), self._tensor.shape
        self.view: View = self._tensor.view

    def load(self, array: Array) -> Array:
        if self._tensor == self._source:
            return array.ravel()
        copy = np.empty(self._shape, array.dtype)
        self._margin.fill(copy)
        place(array, self._source, copy, self._tensor, self._origin, self._target)
        return copy.ravel()


def _cuts(extents: dict[str, int], most_pixels: int) -> list[list[range]]:
    """Cut each axis into nearly equal ranges, so that a section has about this many pixels. Inner axes stay whole."""
    cuts = []
    for extent in reversed(extents.values()):
        length = ceil_div(extent, ceil_div(extent, max(1, most_pixels)))
        cuts.append([range(extent)[first : first + length] for first in range(0, extent, length)])
        most_pixels //= extent
    return cuts[::-1]


def _plan_depthwise(workload: TensorWorkload) -> TensorRun:
    (grad, data), weight, target, space = workload.inputs, workload.out, workload.target, workload.details.space
    layout, sums = Layout(f"N{space}C"), Tensor.of(Layout(space + "IO"), weight.extents)
    images, grads = (
        _Padded(data, layout, space, workload.details.padding, target),
        _Padded(grad, layout, space, (), target),
    )
    add_up = depthwise_gradient.plan(workload, grads.view, images.view, sums.shape[:-2])

    def run(grad: Array, data: Array, out: Array) -> None:
        total = np.empty(sums.shape, held_type(out.dtype))
        add_up(grads.load(grad), images.load(data), total)
        place(total, sums, out, weight, {}, target)

    return run


def _plan_products(workload: TensorWorkload) -> TensorRun:
    (grad, data), weight, target = workload.inputs, workload.out, workload.target
    space, strides, padding, dilation, groups, multiplier_form, _ = workload.details
    working, inputs, outputs = held_type(workload.out_dtype), data.extents["C"] // groups, grad.extents["C"] // groups
    is_wide = groups == 1 or min(inputs, outputs) >= _LEAST_CHANNELS_LAST
    planar = multiplier_form or not (data.layout == f"N{space}C" and is_wide)
    layout = Layout(f"NC{space}" if planar else f"N{space}C")
    images, grads = _Padded(data, layout, space, padding, target), _Padded(grad, layout, space, (), target)
    taps = [(weight.extents[x], images.view.step(x) * step) for x, step in zip(space, dilation, strict=True)]
    channel, grad_channel = images.view.step("C"), grads.view.step("C")
    terms = [(inputs, channel), *taps] if planar else [*taps, (inputs, channel)]
    pixel_steps = [images.view.step(x) * step for x, step in zip("N" + space, (1, *strides), strict=True)]
    grad_steps = [grads.view.step(axis) for axis in "N" + space]
    # The products write the rows of the windows in order, and the output channels either before or after them.
    outputs_last = not planar and weight.layout == space + "IO"
    sums = Tensor.of(Layout(f"OI{space}" if planar else space + "IO" if outputs_last else f"O{space}I"), weight.extents)
    output_step, term_step = (1, groups * outputs) if outputs_last else (_count(terms), 1)
    no_bias = np.zeros(max(outputs, _count(terms)), working)

    @cache
    def section_plan(*extents: int) -> tuple[_Matrix, _Matrix, Any]:
        pixels, grad_pixels = (list(zip(extents, steps, strict=True)) for steps in (pixel_steps, grad_steps))
        grad_types, data_types = ((dtype, working) for dtype in workload.dtypes)
        grad_rows = [(groups, outputs * grad_channel)], [(outputs, grad_channel)]
        a = _Matrix("out", *grad_rows, grad_pixels, planar, grad_types, target)
        b = _Matrix("data", [(groups, inputs * channel)], terms, pixels, planar, data_types, target)
        rows, columns = (
            Stride(outputs, a.steps[1], 0, 0, output_step),
            Stride(_count(terms), 0, b.steps[1], 0, term_step),
        )
        depth = Stride(math.prod(extents) // parts, a.steps[2], b.steps[2], 0, 0)
        shares = Stride(parts, depth.extent * depth.a, depth.extent * depth.b, 0, size)
        batch = Stride(groups, a.steps[0], b.steps[0], 0, outputs * output_step)
        matrices = Matrices(rows, columns, depth, (batch, shares), working, working, working, working, target)
        return a, b, matmul_job(matrices, matmul.fastest(matrices).schedule, is_dense=True)  # type: ignore[arg-type]

    most_pixels = max(_LEAST_PIXELS, _SECTION_BYTES // (groups * (_count(terms) + outputs) * working.itemsize))
    if _count(taps) == max(strides) == 1 and set(workload.dtypes) == {working} and not planar:
        most_pixels = math.prod(grad.logical)  # Nothing is gathered, so nothing needs to fit the cache.
    cuts = _cuts({axis: grad.extents[axis] for axis in "N" + space}, most_pixels)
    counts = [math.prod(map(len, section)) for section in itertools.product(*cuts)]
    sections, size, is_direct = len(counts), math.prod(sums.shape), (sums, working) == (weight, workload.out_dtype)
    # A small result has too few patches for the threads, so they also divide the pixels, into partial results.
    parts = math.gcd(_PARTS, *counts) if size <= _SMALL_RESULT and max(counts) >= _PARTS * _LEAST_PIXELS // 2 else 1
    add_up = plan_total(parts, size, working, target) if parts > 1 else None

    def run(grad: Array, data: Array, out: Array) -> None:
        grad, data = grads.load(grad), images.load(data)
        total, so_far = out if is_direct else np.empty(sums.shape, working), None
        last = np.empty((parts, size), working) if add_up else total
        # Tiles overlap at an edge, so a product cannot add in place. Two arrays take turns, ending with `last`.
        arrays = [last, np.empty_like(last) if sections > 1 else None]
        for left, section in zip(reversed(range(sections)), itertools.product(*cuts), strict=True):
            a, b, job = section_plan(*map(len, section))
            starts = [each.start for each in section]
            grad_at, at = (sum(map(operator.mul, starts, steps)) for steps in (grad_steps, pixel_steps))
            job.run(a.load(grad[grad_at:]), b.load(data[at:]), no_bias, so_far, arrays[left % 2])
            so_far = arrays[left % 2]
        if add_up:
            add_up(last, total)
        if not is_direct:
            place(total, sums, out, weight, {}, target)

    return run


def plan(workload: TensorWorkload) -> TensorRun:
    grad, data = (tensor.extents for tensor in workload.inputs)
    if not data["N"]:
        return lambda grad, data, out: out.fill(0)
    is_depthwise = grad["C"] == data["C"] == workload.details.groups >= _LEAST_CHANNELS_LAST
    return _plan_depthwise(workload) if is_depthwise else _plan_products(workload)
