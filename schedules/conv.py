"""How a convolution is cut into tiles and work items. A schedule changes the speed, but not what is summed."""

from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from topi.core.attributes import flag, integer
from topi.core.workload import Workload
from topi.schedules.encoding import Encoding, encoding_of
from topi.schedules.tiles import Tile

# Adding this many equal float32 terms one by one errs by up to 1.7e-5 of the total. Longer sums go in parts.
MOST_TERMS = 1152


def can_store(workload: Workload) -> bool:
    """Return whether a kernel that converts float16 can write the result. It reads the residual in the same type."""
    if (workload.dtype, workload.out_dtype) == (np.float32, np.float16):
        return workload.residual_dtype is None or workload.residual_dtype == np.float16
    return workload.dtype == workload.out_dtype


def cast_unsupported_reason(workload: Workload) -> str | None:
    """Return why a kernel that converts only float16 rejects this workload, or None."""
    can_load = workload.data_dtype == workload.dtype or workload.converts_half
    if workload.dtype.kind != "f" or not (can_load and can_store(workload)):
        return "the sums are not floats, or the data or the result needs a cast other than float16's"
    return None


@dataclass(frozen=True)
class Schedule:
    """The base of all schedules. `stage_data` and `stage_out` copy images through scratch, in the kernel's own layout.

    A layout or a type that the kernel cannot address is staged whatever they say.
    """

    tile: Tile
    stage_data: bool = False
    stage_out: bool = False
    fills_spare_lanes: ClassVar[bool] = False  # Otherwise a pass after the kernel clears them.

    def __post_init__(self) -> None:
        if not isinstance(self.tile, Tile):
            raise TypeError(f"a schedule's tile must be a topi.schedules.Tile, not {self.tile!r}")
        for field in fields(self):
            if field.type is bool:
                object.__setattr__(self, field.name, flag(field.name, getattr(self, field.name)))
            if field.type is int:
                object.__setattr__(self, field.name, integer(field.name, getattr(self, field.name), 1))

    @property
    def pads(self) -> bool:
        return False

    def unsupported_reason(self, workload: Workload) -> str | None:
        """Return why this schedule cannot run the workload, or None if it can."""
        if workload.eight_bit or workload.requantizes or not workload.space:
            return "8-bit operands and dense layers need a schedule whose lanes are channels"
        return None

    def encoding(self, workload: Workload) -> Encoding:
        return encoding_of(workload)


@dataclass(frozen=True)
class PixelRows(Schedule):
    """The base of schedules whose tile has a pixel in each row. A panel is one tile's width of channels."""

    pad: bool = False  # Stage the data with its padding, instead of skipping the taps that fall on the padding.
    strip: int = 8  # This many tiles use one panel's weights before the next panel's are read.
    item_tiles: int = 32  # A work item is this many tiles of pixels by `item_panels` panels.
    item_panels: int = 4
    panels_outermost: bool = False  # Divide the weights among the threads, instead of the image.
    prefetch: bool = False  # Prefetch the next rows of a channels-last image, whose cache lines a panel reads sparsely.

    @property
    def pads(self) -> bool:
        return self.pad

    def unsupported_reason(self, workload: Workload) -> str | None:
        return None


@dataclass(frozen=True)
class ChannelLanes(PixelRows):
    """The lanes of a vector are output channels of one group."""

    chunk_channels: int = 256  # The partial sums are stored after this many input channels.


@dataclass(frozen=True)
class GroupLanes(PixelRows):
    """The lanes of a vector are the output channels of one or more whole groups."""

    def encoding(self, workload: Workload) -> Encoding:
        return encoding_of(workload, whole_words=False)

    def unsupported_reason(self, workload: Workload) -> str | None:
        lanes, outputs = self.tile.lanes(workload.dtype), workload.group_outputs
        inputs = workload.group_inputs // self.encoding(workload).pack
        if lanes % outputs or workload.out_channels < lanes:
            return f"groups of {outputs} out of {workload.out_channels} output channels do not fill {lanes} lanes"
        if inputs > (4 * lanes if outputs == lanes else min(8, 2 * outputs)):
            return f"groups of {workload.group_inputs} input channels are too large"
        return None

    def reads_in_place(self, workload: Workload) -> bool:
        """Return whether the input channels of each vector's groups are consecutive in the data."""
        groups = self.tile.lanes(workload.dtype) // workload.group_outputs
        if groups == 1 and workload.converts_half:  # Each element would be converted alone.
            return False
        return workload.data_view.is_consecutive("C", groups * workload.group_inputs)


@dataclass(frozen=True)
class PixelLanes(Schedule):
    """The lanes of a vector are pixels, and the tile's rows are output channels. The output is cut into bands."""

    band_height: int = 4
    band_width: int = 256
    item_filters: int = 16  # A work item has this many tiles of output channels.
    unfold_height: bool = False  # Stage a copy of the band for each kernel row, instead of one copy with a halo.
    unfold_width: bool = False


@dataclass(frozen=True)
class SlidingRows(Schedule):
    """The lanes of a vector are pixels, and the tile's rows are image rows of one output channel."""

    item_planes: int = 8  # A work item has this many output channels.
    item_tiles: int = 16  # A work item goes this many tiles down the image.
    prefetch: bool = False  # Prefetch the input and output rows of the next tiles.

    def unsupported_reason(self, workload: Workload) -> str | None:
        depth, height, width = workload.windows
        if self.tile.vectors > 1:
            return "the tile must be one vector wide"
        if depth.kernel > 1 or depth.size > 1 or depth.out_size > 1 or depth.before:
            return "the image has depth, or is padded in depth"
        if max(height.stride, width.stride) > (1 if workload.transposed else 2):
            return "a stride is above 2, or above 1 in a transposed convolution"
        if height.kernel > 15 or (height.kernel > 1 and height.dilation > 1 and height.stride > 1):
            return "the kernel is over 15 elements high, or is both dilated and strided down the image"
        if workload.group_inputs * workload.taps > MOST_TERMS:
            return f"an output has over {MOST_TERMS} terms"
        return super().unsupported_reason(workload)
