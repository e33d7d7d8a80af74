"""The elementwise kernel behind quantize, dequantize and requantize."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import ceil_div
from topi.core.dtypes import type_range
from topi.core.quantization import ROUNDINGS
from topi.runtime.inline import helper
from topi.runtime.jit import variants
from topi.runtime.memory import Tables, result_array
from topi.runtime.pool import Call
from topi.runtime.threads import Job
from topi.simd.memory import elements, read, shift, words
from topi.simd.types import Address, TileType

ITEM_CELLS = 16384
# Runs shorter than this would not vectorise, so their channels' numbers are listed cell by cell.
_SHORT_RUN = 32
_EVEN, _UPWARD = ROUNDINGS.index("even"), ROUNDINGS.index("upward")


class Rescaling(NamedTuple):
    """(x - input_zero) * factor, or / factor; for integers then rounded, moved by output_zero and saturated."""

    input_zero: Any
    factor: Any
    output_zero: Any = 0
    rounding: str = "even"
    divide: bool = False


class Plan(NamedTuple):
    cells: int
    run: int  # the cells that share an entry of the tables
    entries: int
    input_zeros: Address
    factors: Address
    output_zeros: Address
    rounding: int


@helper
def _round(value: Any, rounding: int) -> Any:
    nearest = np.rint(value)
    wanted = np.float32(0.5) if (rounding == _UPWARD) | (value > 0) else np.float32(-0.5)
    return value + wanted if (rounding != _EVEN) & (value - nearest == wanted) else nearest


@variants()
def rescaling(source: np.dtype, target: np.dtype, divide: bool) -> Callable[..., None]:
    source_type, target_type, floats = (TileType(dtype, 1) for dtype in (source, target, np.dtype(np.float32)))
    rounds = target.kind != "f"
    low, high = map(float, type_range(target)) if rounds else (0.0, 0.0)
    # The narrowest types that hold a difference and a result exactly.
    exact = np.float32 if source.kind == "f" or source.itemsize < 4 else np.float64
    wide = np.float32 if target.itemsize < 4 else np.float64

    @helper
    def convert(x: Any, plan: Plan, entry: int) -> Any:
        centred = np.float32(exact(x) - exact(words(plan.input_zeros)[entry]))
        factor = elements(floats, plan.factors)[entry]
        value = centred / factor if divide else centred * factor
        if not rounds:
            return wide(value)
        moved = wide(_round(value if value == value else np.float32(0), plan.rounding)) + wide(
            words(plan.output_zeros)[entry]
        )
        return min(max(moved, wide(low)), wide(high))

    def rescale_item(call_address: Address, item: int, scratch: Address) -> None:
        call = read(Call, call_address, 0)
        plan = read(Plan, call.plan, 0)
        at, end = item * ITEM_CELLS, min((item + 1) * ITEM_CELLS, plan.cells)
        while at < end:
            data, out = shift(elements(source_type, call.data), at), shift(elements(target_type, call.out), at)
            entry = at // plan.run % plan.entries
            if plan.run == 1:
                count = min(end - at, plan.entries - entry)
                for i in range(count):
                    out[i] = convert(data[i], plan, entry + i)
            else:
                count = min(end - at, plan.run - at % plan.run)
                for i in range(count):
                    out[i] = convert(data[i], plan, entry)
            at += count

    return rescale_item


def rescale(data: Array, run: int, how: Rescaling, dtype: np.dtype) -> Array:
    """`data` is dense, and each `run` of its cells takes the next of the per-channel numbers."""
    out = result_array(data.shape, dtype)
    if not data.size:
        return out
    numbers = [np.ravel(each) for each in np.broadcast_arrays(how.input_zero, how.factor, how.output_zero)]
    if len(numbers[0]) == 1:
        run = data.size
    elif run < _SHORT_RUN:
        numbers, run = [np.tile(each.repeat(run), ceil_div(_SHORT_RUN**2, run * len(each))) for each in numbers], 1
    tables = Tables()
    addresses = tables.add(numbers[0]), tables.add(numbers[1], np.float32), tables.add(numbers[2])
    plan = Plan(data.size, run, len(numbers[0]), *addresses, ROUNDINGS.index(how.rounding))
    job = Job(rescaling(data.dtype, dtype, how.divide), plan, tables, ceil_div(data.size, ITEM_CELLS), data.size)
    job.run(data, None, None, None, out)
    return out
