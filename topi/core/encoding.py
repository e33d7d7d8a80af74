"""How a kernel holds its operands in memory.

An 8-bit dot product takes a 32-bit word of neighbouring channels from each side, so a kernel treats
such data as int32 words, and is otherwise the float one.
"""

from typing import NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import round_up
from topi.core.target import INSTRUCTION_SETS
from topi.core.workload import Workload

_U8, _I8, _I16 = np.dtype(np.uint8), np.dtype(np.int8), np.dtype(np.int16)

# The types of the data and of the weights in a word. vpmaddubsw is absent because it saturates.
DOT_OPERANDS: dict[str, tuple[np.dtype, np.dtype]] = {
    "vpdpbusd": (_U8, _I8),
    "sdot": (_I8, _I8),
    "portable": (_U8, _I8),
    "vpmaddwd": (_I16, _I16),
    "widening": (_I16, _I16),
}


class Encoding(NamedTuple):
    dot: str | None  # None multiplies single channels, widened to the sums' type
    data: np.dtype
    weight: np.dtype
    data_shift: int = 0  # added to the data on its way to scratch
    data_zero: int = 0  # the held value that stands for 0

    @property
    def pack(self) -> int:
        """The channels in a word."""
        return 4 // self.data.itemsize if self.dot else 1

    def padded(self, channels: int) -> int:
        return round_up(channels, self.pack)


def own_type(dtype: np.dtype) -> np.dtype:
    return _U8 if dtype.kind == "b" else dtype


def encoding_of(workload: Workload, whole_words: bool = True) -> Encoding:
    """With `whole_words` false, groups that do not fill words are multiplied channel by channel."""
    if not workload.eight_bit:
        return Encoding(None, workload.dtype, workload.dtype)
    dot, data = INSTRUCTION_SETS[workload.target.name].dot, own_type(workload.data_dtype)
    zero, encoding = workload.quantization.input_zero_point, Encoding(dot, *DOT_OPERANDS[dot])
    if not whole_words and workload.group_inputs % encoding.pack:
        # Channel by channel, nothing can make up for a weight's zero point later.
        return Encoding(None, data, _I16 if weight_zeros(workload, _I8).any() else _I8, 0, zero)
    shift = -zero if encoding.data == _I16 else int(np.iinfo(encoding.data).min - np.iinfo(data).min)
    return encoding._replace(data_shift=shift, data_zero=zero + shift)


def weight_shifts(workload: Workload, held: np.dtype) -> Array:
    """What each output channel's 8-bit weights gain when they are held in this type."""
    to_signed = -128 * (workload.weight_dtype != _I8)
    shifts = np.negative(workload.quantization.kernel_zero_point) if held == _I16 else to_signed
    return np.broadcast_to(shifts, workload.out_channels)


def weight_zeros(workload: Workload, held: np.dtype) -> Array:
    """The held value that stands for 0, for each output channel."""
    return weight_shifts(workload, held) + workload.quantization.kernel_zero_point


def is_encoded(workload: Workload, encoding: Encoding) -> bool:
    """Whether the data already is what the kernel reads."""
    if own_type(workload.data_dtype) != encoding.data or workload.group_inputs % encoding.pack:
        return False
    return workload.data_view.in_words("C", encoding.pack) is not None
