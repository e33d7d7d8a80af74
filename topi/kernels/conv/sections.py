"""Cutting a convolution into sections, so that what is staged or planned for one does not grow with the data.

A section is a box of outputs, with the inputs that they read. Most sections of a large image have
the same shape, and share a plan.
"""

import bisect
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from topi.core.attributes import ceil_div, round_up
from topi.core.window import Window
from topi.core.workload import Workload
from topi.schedules.cost.common import balanced

# A large image, or a batch of small ones, is staged in sections of this size.
SECTION_BYTES = 1536 << 10
# An image of up to this many sections is staged whole. Cutting it in two would cost a tenth of its time.
_MOST_WHOLE_SECTIONS = 2.5
# Sections start at multiples of this, which keeps the vectors along a row whole, unless the kernel has squares.
_ALIGNMENT = 8
# Neighbouring sections both stage the inputs between them. A section is at least the first figure
# times that overlap, or the second if it is then still too large.
_OVERLAPS = (8, 1)

Windows = Mapping[str, Window]


class Side(NamedTuple):
    """A section's extent along one axis. Each start is the index of its first element within a block of the layout."""

    window: Window
    data_start: int
    out_start: int


class Placed(NamedTuple):
    """A side, with the offsets of its first block in the data and in the result."""

    side: Side
    data_at: int
    out_at: int


Section = Mapping[str, Side]


def axis_windows(workload: Workload) -> dict[str, Window]:
    """Return a window for the batch axis, and then the window of each spatial axis."""
    spatial = workload.windows[len(workload.windows) - len(workload.space) :]
    batch = Window(size=workload.batch, out_size=workload.batch)
    return {"N": batch, **dict(zip(workload.space, spatial, strict=True))}


def _overlap(window: Window) -> int:
    """Return about how many outputs read the inputs that two neighbouring sections share."""
    return window.reach - 1 if window.transposed else (window.reach - 1) // window.stride


def _alignment(workload: Workload, axis: str, window: Window, square: int | None) -> int:
    phases = window.stride if window.transposed else 1
    unit = square * phases if square else math.lcm(_ALIGNMENT, phases)
    return math.lcm(unit, workload.data_view.period(axis), workload.out_view.period(axis))


def section_lengths(
    workload: Workload, staged_bytes: Callable[[Windows], int], axes: str, longest: int, squares: Mapping[str, int]
) -> dict[str, int]:
    """Return how many outputs a section has along each axis. Only `axes` are cut, each to at most `longest`.

    `squares` is empty, or has the outputs of a phase that Winograd's squares cover together along each axis.
    """
    windows = axis_windows(workload)
    block = math.lcm(workload.data_layout.factor_of("N"), workload.out_layout.factor_of("N"))
    lengths = {axis: min(window.out_size, block if axis == "N" else longest) for axis, window in windows.items()}

    def bytes_with(**changes: int) -> int:
        return staged_bytes({axis: windows[axis].inner(length) for axis, length in (lengths | changes).items()})

    # Every section reads all the weights, so it is never made smaller than they are.
    budget = max(SECTION_BYTES, math.prod(workload.weight_shape) * workload.dtype.itemsize)
    most = max(budget, _MOST_WHOLE_SECTIONS * SECTION_BYTES)
    if squares:  # Each section ends in a partly empty tile of squares, which costs more than leaving L2 does.
        budget = int(most)
    if (whole := bytes_with()) <= most:
        blocks = balanced(ceil_div(workload.batch, block), budget / whole) if whole else workload.batch
        return lengths | {"N": min(workload.batch, blocks * block)}
    for overlaps in _OVERLAPS:
        for axis in axes:
            sizes = range(1, lengths[axis] + 1)
            fitting = bisect.bisect_right(sizes, budget, key=lambda length, axis=axis: bytes_with(**{axis: length}))  # type: ignore[misc]
            lengths[axis] = min(lengths[axis], max(fitting, 1, overlaps * _overlap(windows[axis])))
    for axis in workload.space:
        total, unit = windows[axis].out_size, _alignment(workload, axis, windows[axis], squares.get(axis))
        if unit <= lengths[axis] < total:
            count = ceil_div(total, lengths[axis] // unit * unit)
            lengths[axis] = round_up(ceil_div(total, count), unit)
    return lengths


def cut_axis(workload: Workload, axis: str, window: Window, length: int) -> list[Placed]:
    """Return the sides that cover an axis with `length` outputs each."""
    if length >= window.out_size:
        return [Placed(Side(window, 0, 0), 0, 0)]
    data, out = workload.data_view, workload.out_view
    data_period, out_period = data.period(axis), out.period(axis)
    sides = []
    for start in range(0, window.out_size, length):
        first_input, cropped = window.cropped(start, min(start + length, window.out_size))
        # A section whose padding repeats the data may read any part of the axis, so it counts from the start.
        reads_anywhere = workload.repeats_borders and any(cropped.margins())
        side = Side(cropped, first_input if reads_anywhere else first_input % data_period, start % out_period)
        offsets = data.offset(axis, first_input - side.data_start), out.offset(axis, start - side.out_start)
        sides.append(Placed(side, *offsets))
    return sides
