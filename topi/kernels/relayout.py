"""Moving a tensor from one layout to another, as a few strided copies."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from topi.core.arrays import Array
from topi.core.attributes import Shape, Sizes
from topi.core.encoding import own_type
from topi.core.layout import Layout
from topi.core.target import Target
from topi.core.tensor import Tensor
from topi.core.view import View
from topi.kernels.boxes import Box, boxes, whole
from topi.kernels.elementwise import Program, elementwise_job
from topi.kernels.transpose import transpose_job
from topi.runtime.memory import result_array
from topi.runtime.threads import Job

# NumPy moves this many cells in a few microseconds, which is not worth compiling a kernel for.
_SMALL = 4096
# It also copies runs of this many bytes at the speed of memory.
_LONG_RUN = 4096


def _cells(array: Array, box: Box, view: int) -> Array:
    """The box's cells, whose offsets count from the array's first."""
    size, loops = array.itemsize, box.loops[::-1]
    shape, strides = [loop[0] for loop in loops], [loop[1 + view] * size for loop in loops]
    if array.flags.c_contiguous and not array.dtype.hasobject:
        return np.ndarray(shape, array.dtype, array, box.starts[view] * size, strides)
    return as_strided(array, (2, *shape), (box.starts[view] * size, *strides))[1, ...]


def _bits_type(dtype: np.dtype) -> np.dtype | None:
    """What a kernel moves these elements as. x86 has the better shuffles for floats; no arithmetic touches them."""
    if dtype.hasobject or dtype.itemsize not in (1, 2, 4, 8):
        return None
    return np.dtype(f"f{dtype.itemsize}" if dtype.itemsize >= 4 else f"i{dtype.itemsize}")


class Relayout:
    """Copies boxes from one array to another, casting the elements if the types differ.

    With a `shift`, the source is bytes, the target is integers, and `shift` is added to each cell.
    """

    def __init__(self, moves: list[Box], isa: Target, shift: int | None = None) -> None:
        self._boxes, self._isa, self._shift = moves, isa, shift
        self._jobs: dict[tuple[np.dtype, np.dtype], list[tuple[Box, Job | None]]] = {}

    def __call__(self, source: Array, target: Array) -> None:
        key = source.dtype, target.dtype
        if key not in self._jobs:
            self._jobs[key] = [(box, self._job(box, *key)) for box in self._boxes]
        for box, job in self._jobs[key]:
            if job and source.flags.aligned:
                job.run(source, None, None, None, target)
                continue
            into = _cells(target, box, 1)
            np.copyto(into, _cells(source, box, 0), casting="unsafe")
            if self._shift:
                into += np.array(self._shift).astype(into.dtype)

    def only_job(self, source: np.dtype, target: np.dtype) -> Job | None:
        """The job that does it all for an aligned source, if there is one."""
        return self._job(self._boxes[0], source, target) if len(self._boxes) == 1 else None

    def _job(self, box: Box, source: np.dtype, target: np.dtype) -> Job | None:
        """None leaves the box to NumPy."""
        if box.cells <= _SMALL:
            return None
        run = box.loops[0][0] * target.itemsize * (box.loops[0][1:] == (1, 1))
        if self._shift is not None and (self._shift or target.itemsize > 1):
            source = own_type(source)
        elif source == target and run < _LONG_RUN and (bits := _bits_type(target)) is not None:
            source = target = bits
        else:
            return None
        if job := transpose_job(box, source, target, self._shift or 0, self._isa):
            return job
        program, numbers = ("add", [np.array(self._shift).astype(target)]) if self._shift else ("identity", [])
        return elementwise_job(box, Program(program, target), [source, target], numbers, self._isa)


class Margin:
    """The cells of an array that lie past the logical extents, in its partial blocks.

    With `inside`, it is instead the logical cells that lie outside that region.
    """

    def __init__(
        self, layout: Layout, extents: Mapping[str, int], isa: Target, inside: Mapping[str, range] | None = None
    ) -> None:
        tensor = Tensor.of(layout, extents)
        room: Any = extents if inside else layout.logical_shape(tensor.shape)
        region, moves = whole(room), []
        for axis, kept in (inside or whole(extents)).items():
            for side in filter(None, [range(kept.start), range(kept.stop, room[axis])]):
                moves += boxes([View(()), tensor.view], {**region, axis: side})
            region[axis] = kept
        self._spread = Relayout(moves, isa) if moves else None

    def __bool__(self) -> bool:
        return self._spread is not None

    def fill(self, array: Array, value: Any = 0) -> None:
        if self._spread:
            self._spread(np.asarray(value, array.dtype), array)


def place(array: Array, source: Tensor, out: Array, result: Tensor, origin: Mapping[str, int], isa: Target) -> None:
    """Copies a tensor of any strides to its origin in a dense one."""
    if array.itemsize == 0 or any(stride % array.itemsize for stride in array.strides):
        array = array.copy()
    strides = tuple([stride // (array.itemsize or 1) for stride in array.strides])
    _move(source, array.shape, strides, result, tuple(origin.items()), isa)(array, out)


@lru_cache(maxsize=256)
def _move(source: Tensor, shape: Shape, strides: Shape, result: Tensor, origin: Sizes, isa: Target) -> Relayout:
    views = [View.of(source.layout, shape, strides), result.view]
    return Relayout(boxes(views, whole(source.extents), dict(origin)), isa)


def relayout(
    array: Array,
    source: Layout,
    target: Layout,
    extents: Mapping[str, int],
    isa: Target,
    dtype: np.dtype | None = None,
    fill: Any = 0,
    out: Array | None = None,
) -> Array:
    """The logical tensor in the layout `target`, in a new array unless `out` is given."""
    tensor, result, shape, margin = _tensors(source, target, tuple(extents.items()), isa)
    out = result_array(shape, array.dtype if dtype is None else dtype) if out is None else out
    place(array, tensor, out, result, {}, isa)
    margin.fill(out, fill)
    return out


@lru_cache(maxsize=256)
def _tensors(source: Layout, target: Layout, sizes: Sizes, isa: Target) -> tuple[Tensor, Tensor, Shape, Margin]:
    extents = dict(sizes)
    result = Tensor.of(target, extents)
    return Tensor.of(source, extents), result, result.shape, Margin(target, extents, isa)
