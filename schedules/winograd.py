"""The schedules of the Winograd kernels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from topi.core.attributes import ceil_div, integer, round_up
from topi.core.target import INSTRUCTION_SETS
from topi.core.view import View
from topi.core.window import Window
from topi.core.workload import Workload
from topi.schedules.conv import MOST_TERMS, ChannelLanes, Schedule
from topi.schedules.cook_toom import MOST_POINTS, error_growth
from topi.schedules.encoding import Encoding, own_type, weight_zeros
from topi.schedules.scaled import keeps_fast_bound, rounding_unsupported_reason
from topi.schedules.winograd_cuts import Cut, cut_window, has_empty_phase

# The transforms magnify rounding errors, so sums go in shorter chunks than a direct kernel's.
MOST_CHUNK = 256
# On random operands, the largest error over the largest result was at most this for each unit of `error_growth` and
# of the root of the terms. The transforms' own roundings count as some more terms.
_ERROR_A_TERM, _TRANSFORM_TERMS = 2.7e-8, 16
_MOST_ERROR = 1.1e-5  # This leaves room under the bound of 2e-5 for less lucky operands.
_MOST_TAPS = 1024
# The integer kernel finds four times a sum, modulo 2**32, which is exact up to 3,640 channels. A thread's scratch
# holds the transformed inputs of a tile of eight squares only up to this many.
_MOST_EXACT_CHANNELS = 3072
_INT8 = np.dtype(np.int8)


@dataclass(frozen=True)
class Winograd(Schedule):
    """Winograd's convolution of any window. The tile's rows are squares of outputs, and its lanes are output channels.

    A square is one output long along an axis on which it would save nothing, such as a kernel's of one tap.
    """

    size: int = 4  # A square is this many outputs wide.
    block_groups: int = 4  # The squares of this many tiles are transformed together.
    item_panels: int = 4
    chunk_channels: int = 128
    height: int | None = None  # A square is this many outputs high, if that is not `size`.
    piece_taps: int = 3  # A longer run of taps is cut into pieces.

    def __post_init__(self) -> None:
        super().__post_init__()
        height = self.size if self.height is None else integer("height", self.height, 1)
        object.__setattr__(self, "height", None if height == self.size else height)

    def cuts(self, windows: Sequence[Window]) -> tuple[Cut, ...]:
        """Return the cuts along D, H and W. Along D, each tap is a piece."""
        sizes = 1, self.height or self.size, self.size
        return tuple(cut_window(window, size, self.piece_taps) for window, size in zip(windows, sizes, strict=True))

    def unsupported_reason(self, workload: Workload) -> str | None:
        if workload.precision == "high":
            return "precision='high' asks for direct sums"
        if reason := unsupported_reason(workload, self.tile.lanes(workload.dtype)):
            return reason
        cuts, chunk = self.cuts(workload.windows), self.chunk_channels
        if max(cut.points for cut in cuts) > MOST_POINTS or chunk > MOST_CHUNK:
            return f"a side of a square may have at most {MOST_POINTS} inputs, and a chunk {MOST_CHUNK} channels"
        if not self.keeps_error_bound(workload, cuts, chunk):
            return "the squares are too large, or the chunks too long, to keep the error bound"
        return None

    def keeps_error_bound(self, workload: Workload, cuts: Sequence[Cut], chunk: int) -> bool:
        """The transforms magnify the sums' error, whose variance grows with the length and the number of the chunks."""
        depth = workload.group_inputs * math.prod(cut.pieces for cut in cuts)
        terms = min(chunk, depth) + depth // chunk + _TRANSFORM_TERMS
        return _ERROR_A_TERM * _error_growth(cuts) * math.sqrt(terms) <= _MOST_ERROR

    def read_lanes(self, workload: Workload) -> int:
        """Return how many input channels are transformed at a time."""
        return self.tile.lanes(workload.dtype)

    def input_pitch(self, workload: Workload) -> int:
        """Return the room for a square's transformed inputs at one point, in the elements that the tile multiplies."""
        lanes, pieces = self.tile.lanes(workload.dtype), math.prod(cut.pieces for cut in self.cuts(workload.windows))
        last_piece = ceil_div(workload.group_inputs, self.read_lanes(workload)) * lanes
        return round_up((pieces - 1) * workload.group_inputs + last_piece, lanes)

    def reads_in_place(self, workload: Workload) -> bool:
        return _has_vectors(workload.data_view, workload.groups, workload.group_inputs, self.read_lanes(workload))

    def writes_in_place(self, workload: Workload) -> bool:
        lanes = self.tile.lanes(workload.dtype)
        return _has_vectors(workload.out_view, workload.groups, workload.group_outputs, lanes)


@dataclass(frozen=True, kw_only=True)
class DirectOnWinograd(ChannelLanes):
    """Direct sums over the original weights, which Winograd's packed ones include.

    A layer that was packed for a large image can then run a tiny one, whose squares would be mostly empty.
    """

    packed_for: Winograd


@dataclass(frozen=True)
class WinogradInt16(Winograd):
    """The same with its products in scaled 16-bit integers. The channels of a chunk share their scales."""

    def unsupported_reason(self, workload: Workload) -> str | None:
        if self.chunk_channels % (2 * self.tile.lanes(workload.dtype)):
            return "a chunk must be whole pairs of vectors"
        return rounding_unsupported_reason(workload) or super().unsupported_reason(workload)

    def keeps_error_bound(self, workload: Workload, cuts: Sequence[Cut], chunk: int) -> bool:
        depth = workload.group_inputs * math.prod(cut.pieces for cut in cuts)
        return keeps_fast_bound(min(chunk, depth), _error_growth(cuts))

    def input_pitch(self, workload: Workload) -> int:
        """A row also has room for its padding, and then for its scales."""
        floats, lanes = super().input_pitch(workload), self.tile.lanes(workload.dtype)
        return round_up(floats + 2 * lanes + ceil_div(floats, self.chunk_channels), lanes)


@dataclass(frozen=True)
class WinogradInt8(Winograd):
    """The same in integers, with words of two int16 channels. It is exact, so any `precision` may use it."""

    def keeps_error_bound(self, workload: Workload, cuts: Sequence[Cut], chunk: int) -> bool:
        return True

    def encoding(self, workload: Workload) -> Encoding:
        """The kernel reads single bytes, and makes them signed."""
        data = own_type(workload.data_dtype)
        return Encoding(None, data, _INT8, 0, workload.quantization.input_zero_point - 128 - np.iinfo(data).min)

    def read_lanes(self, workload: Workload) -> int:
        return 2 * self.tile.lanes(workload.dtype)

    def unsupported_reason(self, workload: Workload) -> str | None:
        isa = INSTRUCTION_SETS[workload.target.name]
        if self.size not in (2, 4) or "avx2" not in isa.features or self.tile.vector_bytes > isa.vector_bytes:
            return "the size must be 2 or 4, and the target an x86 whose vectors are as wide as the tile's"
        if not (workload.eight_bit and workload.requantizes) or weight_zeros(workload, _INT8).any():
            return "it is not a requantised 8-bit layer, or the weights have zero points"
        if not self.read_lanes(workload) <= workload.in_channels <= _MOST_EXACT_CHANNELS:
            return f"the input channels do not fill a vector of int16, or are over {_MOST_EXACT_CHANNELS}"
        if not is_three_by_three(workload) or self.height or self.piece_taps < 3:
            return "it is not a 3x3 convolution with stride 1, dilation 1 and one group, in whole and equal squares"
        return None


def _has_vectors(view: View, groups: int, channels: int, lanes: int) -> bool:
    """Return whether each vector of a group's channels is consecutive in memory."""
    return view.is_whole("C") or (view.is_consecutive("C", lanes) and (groups == 1 or channels % lanes == 0))


def is_three_by_three(workload: Workload) -> bool:
    geometry = workload.transposed, workload.kernel_size, workload.strides, workload.dilation, workload.groups
    return geometry == (False, (3, 3), (1, 1), (1, 1), 1) and not workload.multiplier_form


def unsupported_reason(workload: Workload, lanes: int = 0) -> str | None:
    if workload.dtype != np.float32 or workload.out_dtype not in (np.float32, np.float16):
        return "the sums are not float32, or the result is neither float32 nor float16"
    if not (lanes or workload.target.vector_bytes // 4) <= workload.group_inputs <= MOST_TERMS:
        return f"a group's input channels do not fill a vector, or are over {MOST_TERMS}"
    if not 1 < workload.taps <= _MOST_TAPS or any(map(has_empty_phase, workload.windows)):
        return f"the kernel has one tap or over {_MOST_TAPS}, or some outputs have no tap"
    return None


def _error_growth(cuts: Sequence[Cut]) -> float:
    return math.prod(error_growth(cut.outputs, cut.taps) for cut in cuts)
