"""How a convolution is cut into tiles and work items. A schedule changes speed, never which sums are formed."""

from dataclasses import dataclass, fields

from topi.core.attributes import integer
from topi.schedules.tiles import Tile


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
            if field.type is int:
                object.__setattr__(self, field.name, integer(field.name, getattr(self, field.name), 1))


@dataclass(frozen=True)
class ChannelLanes(Schedule):
    """Lanes are output channels and rows are pixels. A panel is one tile's width of channels."""

    pad: bool = False  # stage the data with its padding, in place of skipping the taps that fall there
    chunk_channels: int = 256  # input channels summed before the partial sums are put aside
    strip: int = 8  # tiles that use a chunk of weights before the next is read
    item_tiles: int = 32
    item_panels: int = 4
    panels_outermost: bool = False  # threads divide the weights, not the image


@dataclass(frozen=True)
class PixelLanes(Schedule):
    """Lanes are pixels and rows are output channels. The output is cut into bands."""

    band_height: int = 4
    band_width: int = 256
    item_filters: int = 16  # tiles' worth of output channels in a work item
    unfold_height: bool = False  # stage a plane for each kernel row, in place of a halo
    unfold_width: bool = False
