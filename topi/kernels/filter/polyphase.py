"""The kernel that resamples along one axis. Each output is the dot product of its inputs and one phase of the taps."""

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
from topi.simd.memory import read
from topi.simd.trace import Pointer, Variable, loop
from topi.simd.types import Address
from topi.simd.values import INT32, Values, constant, multiply_add, reduce_each, smaller, where

_TOGETHER = 4  # This many outputs hide the latency of their multiply-adds, and share the shuffles that add up lanes.
_ITEM_ELEMENTS = 4096  # A work item has at most this many outputs, and about as many inputs at most.
_OUTPUT_CYCLES = 4


class Plan(NamedTuple):
    axes: Address  # The resampled axis comes first.
    axis_count: int
    up: int
    down: int
    item_outputs: int
    row_items: int
    inputs_at: int
    sums_at: int


@variants()
def polyphase(types: Types) -> Callable[..., None]:
    lanes = types.lanes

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
        inputs, sums = (Pointer(scratch + at, types.sums) for at in (plan.inputs_at, plan.sums_at))
        positions = start, start + last + across.taps
        read_row(types, across, call.data, data_at.get(), inputs + -start, *positions, constants.fills[-1])

        whole = across.taps // lanes * lanes
        is_tap = constant(list(range(lanes)), INT32) < (across.taps - whole).to(INT32)
        at, phase = Variable(0), Variable(first * plan.down % plan.up)
        for output in loop(0, count, _TOGETHER):
            operands = []
            for _ in range(_TOGETHER):
                operands.append(
                    (inputs + smaller(at.get(), last), weights + (CONSTANT_COUNT + phase.get() * across.taps))
                )
                following = phase.get() + plan.down % plan.up
                at.set(at.get() + plan.down // plan.up + (following >= plan.up).to(following.dtype))
                phase.set(where(following >= plan.up, following - plan.up, following))
            products = [(x + whole).load(lanes) * (taps + whole).load(lanes) for x, taps in operands]
            totals = [Variable(where(is_tap, each, 0)) for each in products]
            for tap in loop(0, whole, lanes):
                for total, (x, taps) in zip(totals, operands, strict=True):
                    total.set(multiply_add((x + tap).load(lanes), (taps + tap).load(lanes), total.get()))
            (sums + output).store(reduce_each([total.get() for total in totals], operator.add))
        out = Pointer(call.out, types.out) + (out_at.get() + first * across.out_step)
        write_row(types, constants, sums, out, across.out_step, count)

    return traced_kernel(resample)


def polyphase_job(workload: FilterWorkload) -> Job:
    """Return the job that runs on (data, packed weights, out). The weights have a row for each phase."""
    tables, types = Tables(), Types.of(workload, workload.dtype, workload.target.vector_bytes)
    outer, down, across, _ = workload.roles
    axes = [AxisPlan.of(axis, tables) for axis in (across, down, *outer[::-1])]
    outputs = max(1, min(across.out_size, _ITEM_ELEMENTS, _ITEM_ELEMENTS * across.up // across.down))
    offsets, scratch_bytes = scratch_offsets(
        inputs_at=((outputs - 1) * across.down // across.up + 1 + across.taps + types.lanes) * types.sums.itemsize,
        sums_at=round_up(outputs, _TOGETHER) * types.sums.itemsize,
    )
    row_items = ceil_div(across.out_size, outputs)
    plan = Plan(tables.add(axes), len(axes), across.up, across.down, outputs, row_items, **offsets)
    items = row_items * math.prod(axis.size for axis in (down, *outer))
    cycles = workload.outputs * (_OUTPUT_CYCLES + across.taps / types.lanes)
    return Job(polyphase(types), plan, tables, items, cycles, scratch_bytes)
