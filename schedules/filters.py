"""The schedules of the filter kernels. They also serve a convolution that has one filter for each channel."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from topi.core.filtering import Axis, FilterWorkload, in_memory_order
from topi.core.workload import Workload
from topi.schedules.conv import MOST_TERMS, Schedule

BOX_RADIX = 4  # A box's sums along the row grow by this factor from one level to the next.
MOST_SEPARATE_AXES = 3
# A layer with more channels and no more taps than these is a network's, and has faster kernels of its own.
FEW_CHANNELS, _MOST_DEPTHWISE_TAPS = 8, 49
NO_FILTER = (
    "it is not a float layer with one filter for each channel, no stride or dilation, no blocked layout, and at most "
    f"{FEW_CHANNELS} channels or over {_MOST_DEPTHWISE_TAPS} taps"
)
_ROW_VECTORS, _FEW_ROW_VECTORS = 8, 2
_MOST_WINDOWS = 32  # A transform of all the data is at most this many times the window's size, which bounds its memory.
_UNROLLED_SIDES = 3, 5
_FLOAT64 = np.dtype(np.float64)


def box_levels(width: int) -> int:
    """Return how many levels of longer runs repay their making. The last must fit the width a few times."""
    return max(0, int(math.log(width / (BOX_RADIX - 1), BOX_RADIX)))


def box_runs(width: int) -> list[tuple[int, int]]:
    """Return the level and the start of each run that a box of this width is made of."""
    runs, start = [], 0
    for level in range(box_levels(width), -1, -1):
        while start + BOX_RADIX**level <= width:
            runs.append((level, start))
            start += BOX_RADIX**level
    return runs


def lists_taps(workload: FilterWorkload) -> bool:
    """Return whether a table says which weights are taps. A 3x3 window's gaps are compiled into its kernel instead."""
    _, down, across, _ = roles = workload.roles
    return bool(workload.footprint) and (roles.planes, down.taps, across.taps) != (1, 3, 3)


@lru_cache(maxsize=256)
def as_filter(workload: Workload) -> FilterWorkload | None:
    """Return the filter that gives one channel of a convolution, or None if there is no such filter."""
    data, out, rank = workload.data_view, workload.out_view, len(workload.space)
    is_one_to_one = (
        workload.group_inputs == workload.group_outputs == 1 and workload.taps > 1 and not workload.transposed
    )
    is_plain = not any(each.subordinate_axes for each in (workload.data_layout, workload.out_layout))
    has_floats = workload.dtype.kind == "f" and workload.dtype == workload.out_dtype
    is_image = workload.batch and (workload.groups <= FEW_CHANNELS or workload.taps > _MOST_DEPTHWISE_TAPS)
    if not (is_one_to_one and is_plain and has_floats and is_image) or max(*workload.strides, *workload.dilation) > 1:
        return None
    axes = [Axis(-1, workload.batch, workload.batch, data.step("N"), out.step("N"))]
    for name, (axis, window) in enumerate(zip(workload.space, workload.windows[-rank:], strict=True)):
        sizes = window.size, window.out_size, data.step(axis), out.step(axis)
        axes.append(Axis(name, *sizes, window.kernel, window.before, workload.padding_mode))
    types = workload.data_dtype, workload.dtype, workload.out_dtype
    precision = "high" if workload.precision == "high" else "default"
    return FilterWorkload(in_memory_order(axes), *types, workload.target, workload.structure, precision=precision)


@dataclass(frozen=True)
class FilterSchedule(Schedule):
    """The base of the filters' schedules. Their kernels stage what they need, whatever `stage_data` says."""

    def unsupported_reason(self, workload: Workload) -> str | None:
        if found := as_filter(workload):
            return self.filter_unsupported_reason(found)
        return NO_FILTER

    def filter_unsupported_reason(self, workload: FilterWorkload) -> str | None:
        return "an axis is resampled" if workload.roles.across.is_resampled else None


@dataclass(frozen=True)
class FilterRows(FilterSchedule):
    """The lanes of a vector are neighbours in a row, and the tile's rows are rows of the result."""

    band_height: int = 32
    band_width: int = 2048  # in elements

    def _longest_sum(self, workload: FilterWorkload) -> int:
        return workload.terms

    def unrolled_side(self, workload: FilterWorkload) -> int:
        """Return the side of the window if that is a small square, which gets a kernel of its own; or else 0."""
        _, down, across, _ = roles = workload.roles
        if isinstance(self, RunningSums) or lists_taps(workload) or (roles.planes > 1 and type(self) is FilterRows):
            return 0
        return down.taps if down.taps == across.taps and down.taps in _UNROLLED_SIDES else 0

    def sums_type(self, workload: FilterWorkload) -> np.dtype:
        """Return the workload's type, unless a sum is too long to keep the error bound in float32."""
        return _FLOAT64 if workload.dtype.kind == "f" and self._longest_sum(workload) > MOST_TERMS else workload.dtype

    def filter_unsupported_reason(self, workload: FilterWorkload) -> str | None:
        if self.tile.rows > (1 if lists_taps(workload) else workload.roles.down.taps + 1):
            return "the tile has too many rows for the window"
        if type(self) is FilterRows and (workload.is_sequential or workload.dtype.kind == "u"):
            return "each axis must have a pass of its own"
        return super().filter_unsupported_reason(workload)


@dataclass(frozen=True)
class SeparableFilter(FilterRows):
    """One pass for each axis, with the rows between them in scratch. The tile is that of the pass down the height."""

    def _longest_sum(self, workload: FilterWorkload) -> int:
        return max(axis.taps for axis in workload.axes)

    def row_vectors(self, workload: FilterWorkload) -> int:
        """Return the vectors in a tile of the other passes."""
        return _FEW_ROW_VECTORS if self.tile.vectors <= _FEW_ROW_VECTORS else _ROW_VECTORS

    def filter_unsupported_reason(self, workload: FilterWorkload) -> str | None:
        if workload.structure == "dense" or sum(axis.taps > 1 for axis in workload.roles.outer) > 1:
            return "the weights are not an outer product along at most three axes"
        return super().filter_unsupported_reason(workload)


@dataclass(frozen=True)
class RunningSums(SeparableFilter):
    """A box's passes, whose cost hardly grows with its height or its width."""

    def _longest_sum(self, workload: FilterWorkload) -> int:
        return max(workload.roles.planes, workload.roles.down.taps)

    def filter_unsupported_reason(self, workload: FilterWorkload) -> str | None:
        if workload.structure != "box" or self.tile.rows > 1:
            return "the weights are not all equal, or the tile has several rows"
        return super().filter_unsupported_reason(workload)


@dataclass(frozen=True)
class DotProducts(FilterSchedule):
    """The lanes of a vector are neighbouring taps of one output. It uses no tile."""

    def filter_unsupported_reason(self, workload: FilterWorkload) -> str | None:
        outer, down, across, channels = workload.roles
        if channels > 1 or across.taps == 1 or not all(axis.is_plain for axis in (*outer, down)):
            return "the window does not lie along the rows alone"
        if workload.dtype.kind != "f" or workload.is_sequential or workload.footprint:
            return "the sums are not floats, or are a mean of integers, or the window has gaps"
        return super().filter_unsupported_reason(workload)


@dataclass(frozen=True)
class _Transform(FilterSchedule):
    def sums_type(self, workload: FilterWorkload) -> np.dtype:
        return workload.dtype if workload.dtype.kind == "f" else _FLOAT64

    def filter_unsupported_reason(self, workload: FilterWorkload) -> str | None:
        if workload.precision == "high" or workload.is_sequential or workload.dtype.kind == "u":
            return "the sums must be direct"
        if not 0 < len(workload.roles.filtered) <= MOST_SEPARATE_AXES:
            return "the window does not have one to three axes"
        return super().filter_unsupported_reason(workload)


@dataclass(frozen=True)
class WholeTransform(_Transform):
    """One FFT of all the data, by SciPy. It uses no tile."""

    def length(self, axis: Axis) -> int:
        """Return the shortest transform in which no output wraps around into another that is kept."""
        return max(axis.size + axis.before, axis.taps - 1 - axis.before + axis.out_size, axis.taps)

    def filter_unsupported_reason(self, workload: FilterWorkload) -> str | None:
        is_rounded = workload.dtype.kind == "f" and workload.out_dtype.kind != "f"
        if is_rounded or workload.has_fill or any(axis.border != "constant" for axis in workload.axes):
            return "the border is not zeros, or the sums are truncated"
        is_within = all(0 <= axis.before < axis.taps and axis.margins[1] < axis.taps for axis in workload.axes)
        elements, taps = (math.prod(map(size, workload.axes)) for size in (self.length, lambda axis: axis.taps))
        if not is_within or elements > _MOST_WINDOWS * taps or not all(axis.size for axis in workload.axes):
            return "the data is far larger than the window, or an output lies beyond it"
        return super().filter_unsupported_reason(workload)


@dataclass(frozen=True)
class OverlapSave(_Transform):
    """The FFT of overlapping blocks, with these sizes along the filtered axes. Of the tile it uses only a vector."""

    depth: int = 1
    height: int = 1
    width: int = 1024

    def block(self, workload: FilterWorkload) -> list[tuple[Axis, int]]:
        """Return each axis and the block's size along it. The axis of the block's rows comes last."""
        filtered = workload.roles.filtered
        others = [(axis, 1) for axis in workload.axes if axis not in filtered]
        return [*others, *zip(filtered, [self.depth, self.height, self.width][-len(filtered) :], strict=True)]

    def filter_unsupported_reason(self, workload: FilterWorkload) -> str | None:
        if reason := super().filter_unsupported_reason(workload):
            return reason
        block, lanes = self.block(workload), self.tile.lanes(self.sums_type(workload))
        if any(size & (size - 1) or size == 2 or size < axis.taps for axis, size in block):
            return "each size must be a power of two from 4 up, and cover the window"
        rows, least = math.prod(size for _, size in block[:-1]), max(4, lanes)
        if (self.width < least**2) if rows == 1 else (min(rows, self.width) < least):
            return "the block is too small to fill the vectors"
        return None
