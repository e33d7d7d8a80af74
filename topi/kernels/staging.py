"""Passing images through the calling thread's scratch, in the layout and type that a kernel wants."""

import math

import numpy as np

from topi.core.arrays import Array
from topi.core.encoding import Encoding
from topi.core.layout import Layout
from topi.core.tensor import Tensor
from topi.core.view import View
from topi.core.window import Window
from topi.core.workload import Workload
from topi.kernels.boxes import boxes, whole
from topi.kernels.problem import SPACE
from topi.kernels.relayout import Relayout
from topi.runtime.memory import CACHE_LINE, scratch

# Small images are staged several at a time, up to this size, to spread the cost of a launch.
STAGE_BYTES = 256 << 10


class _Stage:
    def __init__(self, purpose: str, layout: Layout, extents: dict[str, int], dtype: np.dtype) -> None:
        shape = list(Tensor.of(layout, extents).shape)
        # Planes or pixels a multiple of 1 KB apart would crowd into a few sets of the cache.
        split = len(shape) - 1 if layout.primal_axes[-1] == "C" else 2
        count, size = math.prod(shape[:split]), math.prod(shape[split:])
        if size * dtype.itemsize % 1024 == 0 and count * CACHE_LINE <= STAGE_BYTES:
            size += CACHE_LINE // dtype.itemsize
        strides = [math.prod(shape[at + 1 : split]) * size for at in range(split)]
        strides += [math.prod(shape[at + 1 :]) for at in range(split, len(shape))]
        self.view = View.of(layout, shape, strides)
        self._purpose, self._cells, self._dtype = purpose, count * size, dtype

    def borrow(self) -> Array:
        return np.ndarray(self._cells, self._dtype, scratch.get(self._purpose, self._cells * self._dtype.itemsize))


class DataStage(_Stage):
    """It leaves out the pixels that a strided 1x1 kernel skips, and pads each group to whole words."""

    def __init__(self, workload: Workload, layout: Layout, images: int, encoding: Encoding, pad: bool) -> None:
        source, extents, origin = workload.data_view, {**workload.data_extents, "N": images}, {}
        windows = dict(zip(SPACE, workload.windows, strict=True))
        for axis in workload.space:
            window = windows[axis]
            if window.skips_cells and not source.block(axis):
                source, extents[axis] = source.sampled(axis, window.stride), window.out_size
                windows[axis] = Window(size=window.out_size, out_size=window.out_size)
            elif pad:
                origin[axis], windows[axis] = window.margins()[0], window.padded()
        self.windows = tuple(windows.values())
        inputs, room = workload.group_inputs, encoding.padded(workload.group_inputs)
        sizes = {axis: windows[axis].size for axis in workload.space}
        super().__init__("data", layout, {"N": images, "C": workload.groups * room, **sizes}, encoding.data)
        target = self.view.moved(origin)
        if room > inputs and workload.groups > 1:
            target = target.spread("C", inputs, room)
        shift = encoding.data_shift if workload.eight_bit else None
        self._copy = Relayout(boxes([source, target], whole(extents)), workload.target, shift)
        self._fill = encoding.data_zero if pad or room > inputs else None

    def load(self, data: Array) -> Array:
        staged = self.borrow()
        if self._fill is not None:
            staged.fill(self._fill)
        self._copy(data, staged)
        return staged


class OutStage(_Stage):
    def __init__(self, workload: Workload, layout: Layout, images: int) -> None:
        extents = {**workload.out_extents, "N": images}
        super().__init__("out", layout, extents, workload.stored_dtype)
        self.load = Relayout(boxes([workload.out_view, self.view], whole(extents)), workload.target)
        self.store = Relayout(boxes([self.view, workload.out_view], whole(extents)), workload.target)
