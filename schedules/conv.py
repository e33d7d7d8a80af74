"""How a convolution is cut into tiles and work items. A schedule changes speed, never which sums are formed."""

from dataclasses import dataclass, fields

from topi.core.attributes import flag, integer
from topi.core.encoding import Encoding, encoding_of
from topi.core.workload import Workload
from topi.schedules.tiles import Tile

# Adding this many equal float32 terms one by one errs by up to 1.7e-5 of the total. Longer sums go in parts.
MOST_TERMS = 1152


def cast_objection(workload: Workload) -> str | None:
    """Of a kernel that stages nothing, and so converts nothing."""
    if workload.dtype.kind != "f" or not workload.data_dtype == workload.dtype == workload.out_dtype:
        return "the data and the result are not both float32 or both float64"
    return None


@dataclass(frozen=True)
class Schedule:
    """`stage_data` and `stage_out` pass each image through scratch in the kernel's favourite layout.

    That happens anyway for a layout or a type that the kernel cannot address.
    """

    tile: Tile
    stage_data: bool = False
    stage_out: bool = False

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

    def objection(self, workload: Workload) -> str | None:
        """Why this schedule cannot run the workload, if it cannot."""
        if workload.eight_bit or workload.requantizes or not workload.space:
            return "8-bit operands, and dense layers, need lanes along the channels"
        return None

    def encoding(self, workload: Workload) -> Encoding:
        return encoding_of(workload)


@dataclass(frozen=True)
class PixelRows(Schedule):
    """The base of schedules whose tile has a pixel in each row. A panel is one tile's width of channels."""

    pad: bool = False  # stage the data with its padding, in place of skipping the taps that fall there
    strip: int = 8  # tiles that use a panel's weights before the next are read
    item_tiles: int = 32
    item_panels: int = 4
    panels_outermost: bool = False  # threads divide the weights, not the image
    prefetch: bool = False  # the next rows of a channels-last image, which a panel reads a line a pixel

    @property
    def pads(self) -> bool:
        return self.pad

    def objection(self, workload: Workload) -> str | None:
        return None


@dataclass(frozen=True)
class ChannelLanes(PixelRows):
    """Lanes are output channels of one group."""

    chunk_channels: int = 256  # input channels summed before the partial sums are put aside


@dataclass(frozen=True)
class GroupLanes(PixelRows):
    """Lanes are the output channels of one or more whole groups."""

    def encoding(self, workload: Workload) -> Encoding:
        return encoding_of(workload, whole_words=False)

    def objection(self, workload: Workload) -> str | None:
        lanes, outputs = self.tile.lanes(workload.dtype), workload.group_outputs
        inputs = workload.group_inputs // self.encoding(workload).pack
        if lanes % outputs or workload.out_channels < lanes:
            return f"groups of {outputs} out of {workload.out_channels} output channels do not fill {lanes} lanes"
        if inputs > (4 * lanes if outputs == lanes else min(8, 2 * outputs)):
            return f"{workload.group_inputs} input channels a group are too many"
        return None

    def reads_in_place(self, workload: Workload) -> bool:
        """Whether the input channels of each vector's groups are consecutive in the data."""
        data, span = (
            workload.data_view,
            self.tile.lanes(workload.dtype) // workload.group_outputs * workload.group_inputs,
        )
        return data.step("C") == 1 and (data.block("C") or span) % span == 0


@dataclass(frozen=True)
class PixelLanes(Schedule):
    """Lanes are pixels and rows are output channels. The output is cut into bands."""

    band_height: int = 4
    band_width: int = 256
    item_filters: int = 16  # tiles' worth of output channels in a work item
    unfold_height: bool = False  # stage a plane for each kernel row, in place of a halo
    unfold_width: bool = False


@dataclass(frozen=True)
class SlidingRows(Schedule):
    """Lanes are pixels and rows are image rows, of one output channel. The tile is one vector wide."""

    item_planes: int = 8  # output channels in a work item
    item_tiles: int = 16  # tiles down the image in a work item
    prefetch: bool = False  # the next tiles' input and output rows

    def objection(self, workload: Workload) -> str | None:
        depth, height, width = workload.windows
        if self.tile.vectors > 1:
            return "the tile must be one vector wide"
        if depth.kernel > 1 or depth.size > 1 or depth.out_size > 1 or depth.before:
            return "the image has depth, or is padded in depth"
        if max(height.stride, width.stride) > (1 if workload.transposed else 2):
            return "a stride is above 2, or above 1 in a transposed convolution"
        if height.kernel > 15 or (height.kernel > 1 and height.dilation > 1 and height.stride > 1):
            return "the kernel is over 15 cells high, or is both dilated and strided down the image"
        if workload.group_inputs * workload.taps > MOST_TERMS:
            return f"an output has over {MOST_TERMS} terms"
        return super().objection(workload)
