"""The kernel that takes each output as the dot product of its inputs and one phase of the taps, along one axis.

It resamples. With a single phase, it also serves a long window that has too few outputs to fill a vector.
"""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from topi.core.attributes import ceil_div, round_up
from topi.core.filtering import FilterWorkload
from topi.kernels.common.scratch import scratch_offsets
from topi.kernels.filter.lines import CONSTANT_COUNT, AxisPlan, Call, Constants, Types, read_row, write_row
from topi.runtime.jit import variants
from topi.runtime.memory import Tables
from topi.runtime.threads import Job, traced_kernel
from topi.schedules.cost.filters import dot_cycles
from topi.simd.memory import read
from topi.simd.trace import Pointer, Variable, loop
from topi.simd.types import Address
from topi.simd.values import FLOAT64, INT32, Values, constant, multiply_add, reduce_each, smaller, where

_TOGETHER = 4  # This many outputs hide the latency of their multiply-adds, and share the shuffles that add up lanes.
_ITEM_ELEMENTS = 4096  # A work item has at most this many outputs, and about as many inputs at most.
# A long window goes in parts of this many taps, which stay in L1. Adding the parts in float64 keeps the error bound.
_PART_TAPS = 2048
_LEAST_ITEMS = 2  # Even a few outputs are shared by this many threads.


class Plan(NamedTuple):
    axes: Address  # The resampled axis comes first.
    axis_count: int
    up: int
    down: int
    item_outputs: int
    row_items: int
    inputs_at: int
    sums_at: int


def _dot_products(operands: list[tuple[Pointer, Pointer]], length: Values, lanes: int) -> Values:
    """Return a lane for each pair of inputs and taps. A vector past their ends is read, and ignored."""
    whole = length // lanes * lanes
    is_tap = constant(list(range(lanes)), INT32) < (length - whole).to(INT32)
    totals = [Variable(where(is_tap, (x + whole).load(lanes) * (taps + whole).load(lanes), 0)) for x, taps in operands]
    for tap in loop(0, whole, lanes):
        for total, (x, taps) in zip(totals, operands, strict=True):
            total.set(multiply_add((x + tap).load(lanes), (taps + tap).load(lanes), total.get()))
    return reduce_each([total.get() for total in totals], operator.add)


@variants()
def polyphase(types: Types, has_phases: bool) -> Callable[..., None]:
    def resample(call_address: Values, item: Values, scratch: Values) -> None:
        call = read(Call, call_address)
        plan, weights = read(Plan, call.plan), Pointer(call.weights, types.sums)
        constants, across = Constants.read(weights), read(AxisPlan, plan.axes, 0)
        rest, data_at, out_at = Variable(item // plan.row_items), Variable(0), Variable(0)
        for number in loop(1, plan.axis_count):
            axis = read(AxisPlan, plan.axes, number)
            data_at.set(data_at.get() + rest.get() % axis.size * axis.step)
            out_at.set(out_at.get() + rest.get() % axis.size * axis.out_step)
            rest.set(rest.get() // axis.size)
        first = item % plan.row_items * plan.item_outputs
        count = smaller(plan.item_outputs, across.out_size - first)
        start = first * plan.down // plan.up - across.before
        last = (first + count - 1) * plan.down // plan.up - across.before - start
        inputs, sums = Pointer(scratch + plan.inputs_at, types.sums), Pointer(scratch + plan.sums_at, FLOAT64)
        for part in loop(0, across.taps, _PART_TAPS):
            length, taps = smaller(_PART_TAPS, across.taps - part), weights + (CONSTANT_COUNT + part)
            positions = start + part, start + part + last + length
            read_row(types, across, call.data, data_at.get(), inputs + -positions[0], *positions, constants.fills[-1])
            at, phase = Variable(0), Variable(first * plan.down % plan.up)
            for output in loop(0, count, _TOGETHER):
                operands = []
                for _ in range(_TOGETHER):
                    own_taps = taps + phase.get() * across.taps if has_phases else taps
                    operands.append((inputs + smaller(at.get(), last), own_taps))
                    following = phase.get() + plan.down % plan.up
                    at.set(at.get() + plan.down // plan.up + (following >= plan.up).to(following.dtype))
                    phase.set(where(following >= plan.up, following - plan.up, following))
                so_far = where(part == 0, 0, (sums + output).load(_TOGETHER))
                (sums + output).store(so_far + _dot_products(operands, length, types.lanes).to(FLOAT64))
        out = Pointer(call.out, types.out) + (out_at.get() + first * across.out_step)
        write_row(types, constants, sums, out, across.out_step, count)

    return traced_kernel(resample)


def polyphase_job(workload: FilterWorkload) -> Job:
    """Return the job that runs on (data, packed weights, out). The weights have a row for each phase."""
    tables, types = Tables(), Types.of(workload, workload.dtype, workload.target.vector_bytes)
    outer, down, across, _ = workload.roles
    axes = [AxisPlan.of(axis, tables) for axis in (across, down, *outer[::-1])]
    share = round_up(ceil_div(across.out_size, _LEAST_ITEMS), _TOGETHER)
    outputs = max(1, min(share, _ITEM_ELEMENTS, _ITEM_ELEMENTS * across.up // across.down))
    inputs = (outputs - 1) * across.down // across.up + 1 + min(across.taps, _PART_TAPS)
    offsets, scratch_bytes = scratch_offsets(
        inputs_at=(inputs + types.lanes) * types.sums.itemsize,
        sums_at=round_up(outputs, _TOGETHER) * FLOAT64.itemsize,
    )
    row_items = ceil_div(across.out_size, outputs)
    plan = Plan(tables.add(axes), len(axes), across.up, across.down, outputs, row_items, **offsets)
    items = row_items * math.prod(axis.size for axis in (down, *outer))
    return Job(polyphase(types, across.up > 1), plan, tables, items, dot_cycles(workload), scratch_bytes)
