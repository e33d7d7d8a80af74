"""Depthwise convolution of planar images, which loads each input once for each row of the window.

A step loads a vector from every row of the window, and sums each of the window's columns apart. Shifting those sums
by whole lanes, with the steps before and after, then lines them up under their outputs. Masks stand in for the padding.

A whole vector is stored even where a row of the result ends within it, since the later steps overwrite the excess.
Only a work item's last stores are cut short.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from topi.kernels.common.epilogue import ConvCall, inline_activation
from topi.kernels.common.runs import copy_run
from topi.kernels.common.tiles import TileVariable
from topi.runtime.jit import variants
from topi.runtime.threads import traced_kernel
from topi.simd.memory import read
from topi.simd.primitive import Tile
from topi.simd.trace import Pointer, Variable, if_else, loop, when
from topi.simd.types import Address, TileType
from topi.simd.values import INT32, Values, constant, from_lane_bits, multiply_add, smaller, where

MASK = np.dtype(np.uint16)  # It has a bit for each lane.


class Variant(NamedTuple):
    dtype: np.dtype
    data: np.dtype
    out: np.dtype
    lanes: int
    kernel_height: int
    stride: int  # along a row
    offsets: tuple[int, ...]  # For each column of the kernel, this is where in its row the first output reads.
    activation: str

    @property
    def shifts(self) -> list[int]:
        """The lanes by which the columns' sums move. Columns that move together share one sum."""
        return sorted({0} | {offset // self.stride for offset in self.offsets})

    @property
    def step_masks(self) -> int:
        """A step has a mask for each vector that it loads, and then one for each sum that it moves."""
        return self.kernel_height * self.stride + len(self.shifts) - 1


class Step(NamedTuple):
    data_at: int  # in the first row of the window
    out_at: int


class Band(NamedTuple):
    data_at: int
    out_at: int
    out_end: int
    steps: Address
    step_count: int
    masks: Address


class Plan(NamedTuple):
    channels: int  # of the result
    multiplier: int
    data_plane: int
    out_plane: int
    data_pitch: int  # from one row of the window to the next
    bands: Address
    plane_bands: int
    item_bands: int
    total_bands: int  # in all the planes of all the images
    parameters: Address  # of the activation


def _mask(variant: Variant, masks: Values, step: Any, index: int) -> Values:
    return from_lane_bits(Pointer(masks, MASK)[step * variant.step_masks + index], variant.lanes)


def _column_sums(variant: Variant, plan: Any, band: Any, step: Any, data: Pointer, taps: list[Values]) -> Tile:
    """Return a tile with a row for each of the variant's shifts. `taps` holds the filter, and then the bias."""
    lanes, stride, corner = variant.lanes, variant.stride, data + read(Step, band.steps, step).data_at
    sums = {0: taps[-1]}
    for y in range(variant.kernel_height):
        row = corner + plan.data_pitch * y
        phases = [(row + i * lanes).load_where(_mask(variant, band.masks, step, y * stride + i)) for i in range(stride)]
        if stride == 2:
            phases = [phases[0].shuffle(range(phase, 2 * lanes, 2), phases[1]) for phase in (0, 1)]
        for x, offset in enumerate(variant.offsets):
            shift, phase = divmod(offset, stride)
            values, tap = phases[phase], taps[y * len(variant.offsets) + x]
            sums[shift] = multiply_add(values, tap, sums[shift]) if shift in sums else values * tap
    return {(row, 0): sums[shift] for row, shift in enumerate(variant.shifts)}


def _lined_up(variant: Variant, band: Any, step: Any, before: Tile, own: Tile, after: Tile) -> Values:
    """Return a step's outputs, from its column sums and those of its neighbours."""
    lanes, total = variant.lanes, own[variant.shifts.index(0), 0]
    moved = [((row, 0), shift) for row, shift in enumerate(variant.shifts) if shift]
    for index, (slot, shift) in enumerate(moved, start=variant.kernel_height * variant.stride):
        low, high = (before, own) if shift < 0 else (own, after)
        sums = low[slot].shuffle(range(shift % lanes, shift % lanes + lanes), high[slot])
        total = total + where(_mask(variant, band.masks, step, index), sums, -0.0)
    return total


@variants()
def depthwise_planes(variant: Variant) -> Callable[..., None]:
    dtype, lanes, taps_count = variant.dtype, variant.lanes, variant.kernel_height * len(variant.offsets)

    def convolve(call_address: Values, item: Values, scratch: Values) -> None:
        call = read(ConvCall, call_address)
        plan = read(Plan, call.plan)
        activate = inline_activation(variant.activation, plan.parameters, dtype)
        first, end = item * plan.item_bands, smaller((item + 1) * plan.item_bands, plan.total_bands)
        last_band = read(Band, plan.bands, (end - 1) % plan.plane_bands)
        out_end = (end - 1) // plan.plane_bands * plan.out_plane + last_band.out_end

        def store(total: Values, at: Values) -> None:
            result, room, out = Variable(total), out_end - at, Pointer(call.out, variant.out) + at
            with when(call.residual != 0):
                wanted = constant(list(range(lanes)), INT32) < smaller(room, lanes).to(INT32)
                result.set(total + (Pointer(call.residual, variant.out) + at).load_where(wanted))
            [(_, values)] = activate({(0, 0): result.get()})
            with if_else(room >= lanes, likely=True) as (fits, overhangs):
                with fits:
                    out.store(values)
                with overhangs:
                    Pointer(scratch, variant.out).store(values)
                    copy_run(TileType(dtype, lanes // 2), Pointer(scratch, variant.out), out, room)

        def run_band(band: Any, data: Pointer, out_at: Values, taps: list[Values]) -> None:
            sums = _column_sums(variant, plan, band, 0, data, taps)
            before, own = TileVariable(sums), TileVariable(sums)

            def finish_step(step: Values, after: Tile) -> None:
                total = _lined_up(variant, band, step, before.get(), own.get(), after)
                store(total, out_at + read(Step, band.steps, step).out_at)

            for step in loop(1, band.step_count):
                after = _column_sums(variant, plan, band, step, data, taps)
                finish_step(step - 1, after)
                before.set(own.get())
                own.set(after)
            finish_step(band.step_count - 1, own.get())

        start = first // plan.plane_bands
        channel, first_band = Variable(start % plan.channels), Variable(first % plan.plane_bands)
        for plane in loop(start, (end - 1) // plan.plane_bands + 1):
            weights, bias = Pointer(call.weight, dtype) + channel.get() * taps_count, Pointer(call.bias, dtype)
            taps = [tap.splat(lanes) for tap in [*[weights[i] for i in range(taps_count)], bias[channel.get()]]]
            source = Variable(plane)
            with when(plan.multiplier != 1):
                source.set(plane // plan.multiplier)
            data = Pointer(call.data, variant.data) + source.get() * plan.data_plane
            for index in loop(first_band.get(), smaller(plan.plane_bands, end - plane * plan.plane_bands)):
                band = read(Band, plan.bands, index)
                run_band(band, data + band.data_at, plane * plan.out_plane + band.out_at, taps)
            first_band.set(constant(0))
            channel.set(where(channel.get() + 1 == plan.channels, 0, channel.get() + 1))

    return traced_kernel(convolve)
