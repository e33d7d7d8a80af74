"""Moving a tensor from one layout to another, as a few strided copies."""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from topi.core.arrays import Array
from topi.core.attributes import Shape, Sizes
from topi.core.encoding import own_type
from topi.core.layout import Layout
from topi.core.target import Target
from topi.core.view import View
from topi.kernels.loops import Loop, simplified
from topi.kernels.strided_copy import copy_job
from topi.runtime.memory import result_array
from topi.runtime.threads import Job

# NumPy moves this many cells in a few microseconds, which is not worth compiling a kernel for.
_SMALL = 4096


class Box(NamedTuple):
    """Cells that are evenly spaced in both the source and the target."""

    source_at: int
    target_at: int
    loops: tuple[Loop, ...]


def _axis_boxes(source: View, target: View, axis: str, indices: range) -> Iterator[Box]:
    """Covers a range of one axis. Each box repeats a pattern at a period that both views share."""
    places = sorted({digit.place for view in (source, target) for digit in view.along(axis)})
    periods = sorted({*places, math.lcm(*places)})
    # A period can be a loop only if every smaller block divides it and it divides every larger one.
    periods = [p for p in periods if all(p % place == 0 or place % p == 0 for place in places)]

    def cover(start: int, stop: int, level: int) -> Iterator[tuple[int, tuple[tuple[int, int], ...]]]:
        period = periods[level]
        if level == 0:
            cuts = {cut for place in places[1:] for cut in range(start - start % place + place, stop, place)}
            for first, end in itertools.pairwise(sorted({start, stop} | cuts)):
                yield first, ((end - first, 1),)
            return
        head = min(stop, start + -start % period)
        count = (stop - head) // period
        yield from cover(start, head, level - 1)
        cuts = {cut for place in places if place > period for cut in range(head - head % place + place, stop, place)}
        for first, end in itertools.pairwise(sorted({head, head + count * period} | cuts)):
            for at, inner in cover(first, first + period, level - 1):
                yield at, (((end - first) // period, period), *inner)
        yield from cover(head + count * period, stop, level - 1)

    def steps(view: View, at: int, period: int) -> int:
        return view.offset(axis, at + period) - view.offset(axis, at)

    for at, nest in cover(indices.start, indices.stop, len(periods) - 1):
        loops = tuple(Loop(count, steps(source, at, period), steps(target, at, period)) for count, period in nest)
        yield Box(source.offset(axis, at), target.offset(axis, at), loops)


def boxes(source: View, target: View, region: Mapping[str, range]) -> list[Box]:
    per_axis = [list(_axis_boxes(source, target, axis, indices)) for axis, indices in region.items()]
    return [
        Box(
            source.start + sum(part.source_at for part in parts),
            target.start + sum(part.target_at for part in parts),
            tuple(simplified(loop for part in parts for loop in part.loops)),
        )
        for parts in itertools.product(*per_axis)
    ]


def _cells(array: Array, at: int, shape: Shape, steps: Shape) -> Array:
    """The cells at these offsets from the array's first."""
    size = array.itemsize
    strides = [step * size for step in steps]
    if array.flags.c_contiguous and not array.dtype.hasobject:
        return np.ndarray(shape, array.dtype, array, at * size, strides)
    return as_strided(array, (2, *shape), (at * size, *strides))[1, ...]


class Relayout:
    """Copies a logical tensor between two views, casting it if the arrays' types differ.

    With a `shift`, the source is bytes, the target is integers, and `shift` is added to each cell.
    """

    def __init__(
        self, source: View, target: View, extents: Mapping[str, int], isa: Target, shift: int | None = None
    ) -> None:
        self._boxes = boxes(source, target, {axis: range(extent) for axis, extent in extents.items()})
        self._isa, self._shift = isa, shift
        self._jobs: dict[tuple[np.dtype, np.dtype], list[Job | None]] = {}

    def __call__(self, source: Array, target: Array) -> None:
        key = source.dtype, target.dtype
        if key not in self._jobs:
            self._jobs[key] = [self._job(box, *key) for box in self._boxes]
        for box, job in zip(self._boxes, self._jobs[key], strict=True):
            if job and source.flags.aligned:
                job.run(source, None, None, None, target)
                continue
            shape, source_steps, target_steps = zip(*box.loops[::-1], strict=True) if box.loops else ((), (), ())
            into = _cells(target, box.target_at, shape, target_steps)
            np.copyto(into, _cells(source, box.source_at, shape, source_steps), casting="unsafe")
            if self._shift:
                into += np.array(self._shift).astype(into.dtype)

    def _job(self, box: Box, source: np.dtype, target: np.dtype) -> Job | None:
        """None leaves the box to NumPy."""
        if math.prod(loop.extent for loop in box.loops) <= _SMALL:
            return None
        arguments = box.loops, box.source_at, box.target_at, target.itemsize, self._isa
        if self._shift is not None and (self._shift or target.itemsize > 1):
            return copy_job(*arguments, own_type(source), self._shift)
        moves_bits = source == target and target.itemsize in (1, 2, 4, 8) and not target.hasobject
        return copy_job(*arguments) if moves_bits else None


class Margin:
    """The cells of an array that lie past the logical extents, in its partial blocks."""

    def __init__(self, layout: Layout, extents: Mapping[str, int]) -> None:
        shape = physical_shape(layout, extents)
        view = View.of(layout, shape)
        room = {axis: range(extent or 0) for axis, extent in layout.logical_shape(shape).items()}
        self._boxes = [
            box
            for axis, extent in extents.items()
            if extent < room[axis].stop
            for box in boxes(view, view, {**room, axis: range(extent, room[axis].stop)})
        ]

    def __bool__(self) -> bool:
        return bool(self._boxes)

    def fill(self, array: Array, value: Any = 0) -> None:
        for box in self._boxes:
            shape, steps = tuple(loop.extent for loop in box.loops), tuple(loop.target_step for loop in box.loops)
            _cells(array, box.target_at, shape, steps)[...] = value


def physical_shape(layout: Layout, extents: Mapping[str, int]) -> Shape:
    return tuple(extent or 0 for extent in layout.physical_shape(extents))


def relayout(
    array: Array,
    source: Layout,
    target: Layout,
    extents: Mapping[str, int],
    isa: Target,
    dtype: np.dtype | None = None,
    fill: Any = 0,
) -> Array:
    """A new array that holds the logical tensor in the layout `target`."""
    if array.itemsize == 0 or any(stride % array.itemsize for stride in array.strides):
        array = array.copy()
    strides = tuple([stride // (array.itemsize or 1) for stride in array.strides])
    shape, move, margin = _plan(source, array.shape, strides, target, tuple(extents.items()), isa)
    out = result_array(shape, array.dtype if dtype is None else dtype)
    move(array, out)
    margin.fill(out, fill)
    return out


@lru_cache(maxsize=256)
def _plan(
    source: Layout, shape: Shape, strides: Shape, target: Layout, sizes: Sizes, isa: Target
) -> tuple[Shape, Relayout, Margin]:
    extents = dict(sizes)
    out_shape = physical_shape(target, extents)
    move = Relayout(View.of(source, shape, strides), View.of(target, out_shape), extents, isa)
    return out_shape, move, Margin(target, extents)
