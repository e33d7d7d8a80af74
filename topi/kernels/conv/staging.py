"""Passing images through the calling thread's scratch, in the layout and type that a kernel wants."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from topi.core.arrays import Array
from topi.core.borders import repeated_indices
from topi.core.layout import Layout
from topi.core.tensor import Tensor
from topi.core.view import View
from topi.core.window import Window
from topi.core.workload import Workload
from topi.kernels.common.boxes import Box, boxes
from topi.kernels.conv.sections import Section, Windows
from topi.kernels.movement.relayout import Relayout, fill_array
from topi.runtime.memory import CACHE_LINE, scratch
from topi.schedules.encoding import Encoding

_MOST_GAP_BYTES = 256 << 10  # The gaps that keep planes or pixels apart may add this much.


class _Stage:
    def __init__(self, purpose: str, layout: Layout, extents: dict[str, int], dtype: np.dtype) -> None:
        shape = list(Tensor.of(layout, extents).shape)
        # Planes or pixels a multiple of 1 KB apart would crowd into a few sets of the cache.
        split = len(shape) - 1 if layout.primal_axes[-1] == "C" else 2
        count, size = math.prod(shape[:split]), math.prod(shape[split:])
        if size * dtype.itemsize % 1024 == 0 and count * CACHE_LINE <= _MOST_GAP_BYTES:
            size += CACHE_LINE // dtype.itemsize
        strides = [math.prod(shape[at + 1 : split]) * size for at in range(split)]
        strides += [math.prod(shape[at + 1 :]) for at in range(split, len(shape))]
        self.view = View.of(layout, shape, strides)
        self._purpose, self._size, self._dtype = purpose, count * size, dtype

    def borrow(self) -> Array:
        return np.ndarray(self._size, self._dtype, scratch.get(self._purpose, self._size * self._dtype.itemsize))


def _staged_window(workload: Workload, axis: str, window: Window, pad: bool) -> Window:
    """Return the window over the staged data, which leaves out the pixels that a strided 1x1 kernel skips."""
    if window.skips_inputs and not workload.data_view.block(axis):
        return Window(size=window.out_size, out_size=window.out_size)
    return window.padded() if pad else window


def data_stage_bytes(workload: Workload, windows: Windows, encoding: Encoding, pad: bool) -> int:
    pixels = math.prod(_staged_window(workload, axis, window, pad).size for axis, window in windows.items())
    return pixels * workload.groups * encoding.padded(workload.group_inputs) * encoding.data.itemsize


def out_stage_bytes(workload: Workload, windows: Windows) -> int:
    pixels = math.prod(window.out_size for window in windows.values())
    return pixels * workload.out_channels * workload.stored_dtype.itemsize


def _runs(positions: range, size: int, mode: str, is_blocked: bool) -> Iterator[tuple[int, int, int, int]]:
    """Yield (position, index, step, count) for each run of positions that repeats evenly spaced indices."""
    indices, at = repeated_indices(np.array(positions), size, mode).tolist(), 0
    while at < len(indices):
        step = 1 if is_blocked or at + 1 == len(indices) else indices[at + 1] - indices[at]
        count = 1
        while at + count < len(indices) and indices[at + count] == indices[at] + count * step:
            count += 1
        yield positions[at], indices[at], step, count
        at += count


def _with_borders(
    workload: Workload, source: View, target: View, section: Section, region: dict[str, range], origin: dict[str, int]
) -> list[Box]:
    """Return the boxes that copy a section's inputs, and those that its padding repeats."""
    choices = []
    for axis, size in zip(workload.space, workload.in_size, strict=True):
        (before, after), inside = section[axis].window.margins(), region[axis]
        runs = [(axis, inside.start, inside.start, 1, len(inside))]
        margins = range(inside.start - before, inside.start), range(inside.stop, inside.stop + after)
        for margin in filter(None, margins):
            runs += [(axis, *run) for run in _runs(margin, size, workload.padding_mode, bool(source.block(axis)))]
        choices.append(runs)
    moves = []
    for chosen in itertools.product(*choices):
        view, own_region, own_origin = source, dict(region), dict(origin)
        for axis, position, index, step, count in chosen:
            if step != 1:
                view, index = view.moved({axis: index}).sampled(axis, step), 0
            own_region[axis], own_origin[axis] = range(index, index + count), origin.get(axis, 0) + position - index
        moves += boxes([view, target.moved(own_origin)], own_region)
    return moves


class DataStage(_Stage):
    """Scratch for a section's inputs, with each group padded to whole words."""

    def __init__(self, workload: Workload, layout: Layout, section: Section, encoding: Encoding, pad: bool) -> None:
        source = workload.data_view
        region, origin = {"C": range(workload.in_channels)}, {}
        self.windows = {axis: _staged_window(workload, axis, side.window, pad) for axis, side in section.items()}
        for axis, (window, start, _) in section.items():
            if self.windows[axis].stride < window.stride:
                source, region[axis] = source.sampled(axis, window.stride), range(window.out_size)
            else:
                region[axis] = range(start, start + window.size)
                origin[axis] = (window.margins()[0] if pad else 0) - start
        inputs, room = workload.group_inputs, encoding.padded(workload.group_inputs)
        sizes = {axis: window.size for axis, window in self.windows.items()}
        super().__init__("data", layout, {"C": workload.groups * room, **sizes}, encoding.data)
        target = self.view.with_padded_blocks("C", inputs, room) if room > inputs and workload.groups > 1 else self.view
        shift = encoding.data_shift if workload.eight_bit else None
        if workload.repeats_borders:
            moves = _with_borders(workload, source, target, section, region, origin)
        else:
            moves = boxes([source, target.moved(origin)], region)
        self._copy, self._target = Relayout(moves, workload.target, shift), workload.target
        self._fill = encoding.data_zero if (pad and not workload.repeats_borders) or room > inputs else None

    def load(self, data: Array) -> Array:
        staged = self.borrow()
        if self._fill is not None:
            fill_array(staged, self._fill, self._target)
        self._copy(data, staged)
        return staged


class OutStage(_Stage):
    """Scratch for a section's outputs."""

    def __init__(self, workload: Workload, layout: Layout, section: Section) -> None:
        region = {axis: range(side.out_start, side.out_start + side.window.out_size) for axis, side in section.items()}
        region["C"] = range(workload.out_channels)
        super().__init__("out", layout, {axis: len(span) for axis, span in region.items()}, workload.stored_dtype)
        staged = self.view.moved({axis: -span.start for axis, span in region.items()})
        self.load = Relayout(boxes([workload.out_view, staged], region), workload.target)
        self.store = Relayout(boxes([staged, workload.out_view], region), workload.target)
