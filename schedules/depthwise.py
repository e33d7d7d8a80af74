"""The schedules of the kernels that serve only depthwise layers."""

from dataclasses import dataclass

import numpy as np

from topi.core.window import Window
from topi.core.workload import Workload
from topi.schedules.conv import Schedule, cast_unsupported_reason
from topi.schedules.encoding import Encoding, encoding_of, has_weight_zeros, own_type

MOST_KERNEL = 7
_MOST_STAGED_WINDOW_BYTES = 256 << 10  # Whole rows are staged, so those under one window may take only this much.
_MOST_HELD_TAPS = 16  # This many weights stay in registers, beside the sums of three steps.
_MOST_BAND_PIXELS, _MOST_BANDS = 8192, 512  # These bound the tables of masks and of bands.
_MOST_WORDS = 1024  # A tile's window has at most this many words of each channel, which bounds the scratch.


@dataclass(frozen=True)
class DepthwiseRuns(Schedule):
    """The lanes of a vector are channels. The tile's rows are neighbouring pixels, which share their inputs."""

    item_rows: int = 4  # A work item has this many rows of the image.

    def unsupported_reason(self, workload: Workload) -> str | None:
        if self.stage_data or self.stage_out or self.tile.vectors > 1:
            return "this kernel stages only what its layouts require, and its tile must be one vector wide"
        if self.tile.lanes(workload.dtype) > workload.in_channels or self.tile.rows > workload.windows[2].out_size:
            return "the tile is larger than a row of the result"
        if workload.transposed and self.tile.rows % workload.windows[2].stride:
            return "the tile's rows are not a multiple of the stride"
        return unsupported_reason(workload)


@dataclass(frozen=True)
class DepthwisePlanes(Schedule):
    """The tile is one vector of a plane's pixels, which may run on from one row into the next."""

    band_rows: int = 8  # One table of masks covers this many rows of the result.
    item_bands: int = 16  # A work item has this many bands, which run on from one plane into the next.

    def unsupported_reason(self, workload: Workload) -> str | None:
        depth, height, width = workload.windows
        if self.stage_data or self.stage_out or self.tile.rows * self.tile.vectors > 1:
            return "this kernel stages nothing, and its tile must be one vector"
        if workload.group_inputs > 1 or not workload.data_layout == workload.out_layout == f"NC{workload.space}":
            return "a group has several input channels, or the data and the result are not both planar"
        if depth != Window(transposed=depth.transposed) or workload.repeats_borders:
            return "the image has depth, or the call has a padding_mode"
        if width.stride > 2 or (workload.transposed and max(workload.strides, default=1) > 1):
            return "the stride along a row is above 2, or a transposed layer is strided"
        reach = max(abs(width.before), abs(width.reach - 1 - width.before))
        if workload.taps > _MOST_HELD_TAPS or reach >= self.tile.lanes(workload.dtype):
            return f"the kernel has over {_MOST_HELD_TAPS} taps, or reaches a whole vector to one side"
        if min(self.band_rows, height.out_size) * max(width.size, width.out_size) > _MOST_BAND_PIXELS:
            return f"a band has over {_MOST_BAND_PIXELS} pixels"
        if height.out_size > _MOST_BANDS * self.band_rows:
            return f"a plane has over {_MOST_BANDS} bands"
        return super().unsupported_reason(workload) or cast_unsupported_reason(workload)


def rows_run_on(height: Window, width: Window) -> bool:
    """Return whether consecutive outputs of a plane read consecutive inputs, from one row to the next too."""
    return height.stride == width.stride == 1 and width.size == width.out_size


@dataclass(frozen=True)
class DepthwiseDots(Schedule):
    """The tile's rows are neighbouring pixels, and its four vectors hold the channels of one vector of bytes."""

    strip: int = 32  # The inputs of this many outputs are interleaved at a time.
    item_rows: int = 4  # A work item has this many rows of the image.

    def words(self, workload: Workload) -> Encoding:
        """Return the encoding of the words that the kernel makes from several rows."""
        return encoding_of(workload)

    def encoding(self, workload: Workload) -> Encoding:
        """The kernel reads single bytes. It makes them unsigned, unless its dot product takes signed ones."""
        words, data = self.words(workload), own_type(workload.data_dtype)
        shift = (-128 if words.data == np.int8 else 0) - np.iinfo(data).min
        return Encoding(None, data, words.weight, 0, workload.quantization.input_zero_point + shift)

    def unsupported_reason(self, workload: Workload) -> str | None:
        if workload.transposed or not (_is_depthwise(workload) and workload.eight_bit and workload.requantizes):
            return "it is not a requantised 8-bit 2-d depthwise layer with one output for each channel"
        if self.tile.vectors != 4 or self.tile.vector_bytes > min(workload.groups, workload.target.vector_bytes):
            return "the tile must have four vectors, each of no more bytes than the channels or the target's vectors"
        _, height, width = workload.windows
        if height.kernel * (self.tile.rows * width.stride + width.reach) > _MOST_WORDS:
            return "the window is too large"
        return "the weights have zero points" if has_weight_zeros(workload, self.words(workload)) else None


def _is_depthwise(workload: Workload) -> bool:
    return len(workload.space) == 2 and 1 < workload.groups == workload.in_channels == workload.out_channels


def _may_stage(workload: Workload) -> bool:
    """A staged residual is the result itself, so the kernel's overlapping runs would add it twice."""
    _, height, width = workload.windows
    row_bytes = workload.groups * max(width.size, width.out_size) * workload.dtype.itemsize
    is_planar = workload.data_layout == workload.out_layout == "NCHW"
    return is_planar and workload.residual_dtype is None and row_bytes * height.reach <= _MOST_STAGED_WINDOW_BYTES


def _has_whole_phases(width: Window) -> bool:
    return width.out_size % width.stride == 0 and width.stride <= width.kernel and 0 <= width.before < width.kernel


def unsupported_reason(workload: Workload) -> str | None:
    _, height, width = workload.windows
    if not _is_depthwise(workload):
        return "it is not a 2-d depthwise layer with one output for each channel"
    if not workload.data_layout == workload.out_layout == "NHWC" and not _may_stage(workload):
        return "the data and the result are not both NHWC, or both NCHW with short rows and no residual"
    if max(*workload.kernel_size, *width.margins()) > MOST_KERNEL or width.stride > 2 or width.dilation > 1:
        return f"the kernel or its padding is over {MOST_KERNEL} wide, or the width has dilation or a stride above 2"
    if workload.transposed and not (height.dilation == 1 and _has_whole_phases(width) and height.before >= 0):
        return "a transposed layer has dilation, or its rows are not whole strides that every tap reaches"
    return cast_unsupported_reason(workload)
