"""From a chosen implementation and a weight to something that runs."""

import dataclasses
from typing import Any

import numpy as np

from topi.core.arrays import Array, read_only
from topi.core.layout import Layout
from topi.core.workload import Workload
from topi.kernels.conv import conv_plan
from topi.nn.bound import Binder, Ready, packed_plan, schedule_binder
from topi.schedules import choice, records
from topi.strategy.selection import Choice, by_priority, select
from topi.strategy.tables import Implementation


def binder(workload: Workload, name: str | None) -> Binder:
    chosen = select(workload, name)
    first = choice_binder(workload, chosen)
    if not chosen.recorded:
        return first

    def make(*weights: Any) -> Ready:
        try:
            return first.make(*weights)
        except ValueError as error:  # only planning finds that an edited schedule outgrows the scratch
            records.warn(f"have a schedule that does not fit, which is ignored: {error}")
            return choice_binder(workload, by_priority(workload)).make(*weights)

    return Binder(workload, make)


def choice_binder(workload: Workload, chosen: Choice) -> Binder:
    row, schedule, _ = chosen
    if row.make:
        return Binder(workload, lambda weight, bias, _: _registered(workload, row, weight, bias))
    assert schedule
    return schedule_binder(workload, schedule)


def _registered(workload: Workload, row: Implementation, weight: Array, bias: Array | None) -> Ready:
    convolve = row.made(workload, read_only(weight, workload.dtype))
    # Multiplying each channel by 1 is exact, and brings the built-in kernels' whole epilogue with it.
    identity = _times_one(workload)
    ones = np.ones(identity.weight_shape, identity.dtype)
    finish, ones, parameters = packed_plan(
        identity, conv_plan(identity, choice.best(identity).schedule), ones, bias, {}
    )

    def run(data: Array, ones: Array, bias: Array, residual: Array | None, out: Array) -> None:
        sums = np.zeros(workload.out_shape, workload.dtype)
        convolve(read_only(data, workload.dtype), sums)
        finish(sums, ones, bias, residual, out)

    return run, ones, parameters


def _times_one(workload: Workload) -> Workload:
    """A depthwise 1x1 convolution of the workload's sums."""
    ones, zeros = (1,) * len(workload.space), (0,) * len(workload.space)
    return dataclasses.replace(
        workload,
        op=workload.op.removesuffix("_transpose"),
        data_shape=workload.out_shape,
        data_layout=workload.out_layout,
        data_dtype=workload.dtype,
        weight_shape=(workload.out_channels, 1, *ones),
        kernel_layout=Layout("OI" + workload.space),
        weight_dtype=workload.dtype,
        in_channels=workload.out_channels,
        groups=workload.out_channels,
        in_size=workload.out_size,
        kernel_size=ones,
        strides=ones,
        dilation=ones,
        padding=zeros * 2,
        output_padding=zeros,
        multiplier_form=False,
        quantization=workload.quantization._replace(input_zero_point=0, kernel_zero_point=0),
    )
