"""Running a filter in stages and in slabs, where one kernel cannot do it all. Scratch memory stays bounded."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from topi.core.arrays import Array, native
from topi.core.attributes import round_up
from topi.core.filtering import SHORT_AXIS
from topi.filters.description import Filter, Slide, axes_of, describe, is_sequential
from topi.kernels.filter.plan import plan
from topi.kernels.filter.weights import Run
from topi.schedules.filters import MOST_SEPARATE_AXES
from topi.strategy.selection import select

_SLAB_BYTES = 8 << 20
_MOST_JOINED_TAPS = 1 << 16  # Scratch grows with the product of two passes' taps, which is held to this.
_SMALL_ARRAY = 1 << 12  # Up to this many elements, one more launch costs more than rows that are nearly empty.

# It is called as combine(out, term, out), as NumPy's `add` is.
Combine = Callable[[Array, Array, Array], Any]


def _can_join(filter: Filter, data: Array, out: Array) -> bool:
    """Return whether one kernel can run all the passes, and does so well. The answer holds for any slab too."""
    axes, taps = axes_of(filter, data, out), sorted(filter.taps)
    filters_rows = axes[-1].taps > 1
    # A short last axis would make the other passes read their rows one element at a time.
    has_short_rows = filters_rows and axes[-1].size < SHORT_AXIS and data.size > _SMALL_ARRAY
    most = MOST_SEPARATE_AXES if filters_rows else MOST_SEPARATE_AXES - 1
    if len(taps) > most or taps[0] == 1 or math.prod(taps[-2:]) > _MOST_JOINED_TAPS or has_short_rows:
        return False
    is_in_order = [axis.name for axis in axes if axis.taps > 1] == [slide.axis for slide in filter.slides]
    return is_in_order or not is_sequential(filter, native(data.dtype), native(out.dtype))


def stages_of(filter: Filter, data: Array, out: Array) -> Iterator[Filter]:
    """Yield as few filters as will do. The first reads the data, and each of the others the result so far."""
    if not filter.has_passes:
        yield filter
        return

    def passes(start: int, stop: int) -> Filter:
        return filter._replace(slides=filter.slides[start:stop], weights=filter.weights[start:stop])

    start = 0
    for stop in range(1, len(filter.slides) + 1):
        if stop == len(filter.slides) or not _can_join(passes(start, stop + 1), out if start else data, out):
            yield passes(start, stop)
            start = stop


def bound(filter: Filter, data: Array, out: Array) -> Run:
    """Choose and plan the kernel of one stage, for arrays like these."""
    workload, weights = describe(filter, data, out)
    schedule: Any = select(workload).schedule
    return plan(workload, schedule)(weights)


class Slabs:
    """Runs a stage one slab at a time, through scratch. So its result may be its data, or be added to another."""

    def __init__(self, filter: Filter, out: Array, combine: Combine | None = None) -> None:
        self._filter, self._combine = filter, combine
        self._runs: dict[int, Run] = {}
        taps = {slide.axis: count for slide, count in zip(filter.slides, filter.taps, strict=False)}
        # A slab is at least as thick as the window, so only its two neighbours read it, or the last if the axis wraps.
        thinnest = [out.nbytes // size * taps.get(axis, 1) for axis, size in enumerate(out.shape)]
        by_step = sorted(range(out.ndim), key=lambda axis: -abs(out.strides[axis]))
        self._axis = axis = min(by_step, key=lambda axis: max(thinnest[axis], _SLAB_BYTES))
        phases = next((slide.up for slide in filter.slides if slide.axis == axis), 1)  # A slab starts at the first.
        self._thickness = round_up(max(taps.get(axis, 1), _SLAB_BYTES * out.shape[axis] // out.nbytes), phases)

    def _compute(self, data: Array, index: tuple[slice, ...], shape: tuple[int, ...], dtype: np.dtype) -> Array:
        filter, start, slab = self._filter, index[-1].start, np.empty(shape, native(dtype))
        if all(slide.axis != self._axis for slide in filter.slides):
            data = data[index]
        if start not in self._runs:
            slides = [_shifted(slide, start) if slide.axis == self._axis else slide for slide in filter.slides]
            self._runs[start] = bound(filter._replace(slides=slides), data, slab)
        self._runs[start](data, slab)
        return slab

    def _write(self, out: Array, slab: Array) -> None:
        if self._combine:
            with np.errstate(all="ignore"):
                self._combine(out, slab, out)
        else:
            out[...] = slab

    def __call__(self, data: Array, out: Array) -> None:
        waiting: list[tuple[Array, Array]] = []
        for start in range(0, out.shape[self._axis], self._thickness):
            index = (*[slice(None)] * self._axis, slice(start, start + self._thickness))
            waiting.append((out[index], self._compute(data, index, out[index].shape, out.dtype)))
            if len(waiting) > 2:
                self._write(*waiting.pop(1))
        for each in waiting:
            self._write(*each)


def _shifted(slide: Slide, outputs: int) -> Slide:
    return slide._replace(before=slide.before - outputs // slide.up * slide.down)
