"""The per-channel numbers that a kernel reads beside its weights, as the rows of one array.

There is a row of biases. For 8-bit operands a row of multipliers and one of the weights' zero
points come first. A kernel sums held values, so each bias also takes off what the data's zero point
adds; since padded taps are skipped, that needs a row of biases for each region.
"""

from collections.abc import Sequence

import numpy as np

from topi.core.arrays import Array
from topi.core.encoding import Encoding, weight_zeros
from topi.core.workload import Workload
from topi.kernels.packing import by_group

MULTIPLIERS, WEIGHT_ZEROS, BIASES = range(3)
# Kernels load a row a whole tile at a time, and no tile is wider than this.
_SLACK = 256


def row_pitch(channels: int) -> int:
    return channels + _SLACK


def plain_parameters(workload: Workload, bias: Array | None) -> Array:
    """`pack_parameters` for floats, which a one-shot call pays for every time."""
    row = np.zeros(row_pitch(workload.out_channels), workload.dtype)
    if bias is not None:
        row[: len(bias)] = bias
    return row


def pack_parameters(
    workload: Workload, encoding: Encoding, region_taps: Sequence[Sequence[int]], weight: Array, bias: Array | None
) -> Array:
    """The result starts at the first row of biases; the rows before it are there only for integer sums."""
    channels, before = workload.out_channels, BIASES * (workload.dtype == np.int32)
    rows = np.zeros((before + (len(region_taps) if encoding.data_zero else 1), row_pitch(channels)), workload.dtype)
    if bias is not None:
        rows[before:, :channels] = bias
    if workload.requantizes:
        rows[MULTIPLIERS].view(np.float32)[:channels] = workload.quantization.multipliers()
    if workload.eight_bit:
        zeros = weight_zeros(workload, encoding.weight)
        rows[WEIGHT_ZEROS, :channels] = -zeros
        if encoding.data_zero:
            taps = by_group(workload, weight).sum(axis=2, dtype=np.int64).reshape(channels, -1).T
            taps -= workload.group_inputs * np.array(workload.quantization.kernel_zero_point)
            taps -= (encoding.padded(workload.group_inputs) - workload.group_inputs) * zeros  # spare lanes hold 0
            for row, region in zip(rows[before:], region_taps, strict=True):
                # This may wrap, as may the sums; the total does not, so it comes out right.
                row[:channels] -= (encoding.data_zero * taps[list(region)].sum(axis=0)).astype(np.int32)
    return rows[before:]
