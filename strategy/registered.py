"""Running an implementation that a user has registered."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from topi.core.arrays import Array, read_only
from topi.core.layout import Layout
from topi.core.tensor import TensorWorkload
from topi.core.workload import Workload
from topi.kernels.conv import weights
from topi.kernels.conv.plan import conv_plan
from topi.strategy.row import Row
from topi.strategy.selection import by_priority


def plan_registered(workload: Workload | TensorWorkload, row: Row) -> Callable[..., Any]:
    """Return what a built-in kernel's planning function would."""
    if isinstance(workload, Workload):
        return partial(_convolution, workload, row)
    compute, count = _make(row, workload, None), len(workload.inputs)

    def run(*arrays: Any) -> None:
        operands = [None if array is None else read_only(array, array.dtype) for array in arrays[:count]]
        for out in arrays[count:]:
            out[...] = np.zeros((), out.dtype)
        compute(*operands, *arrays[count:])

    return run


def _make(row: Row, workload: Any, weight: Array | None) -> Callable[..., Any]:
    assert row.make
    if not callable(run := row.make(workload, weight)):
        raise TypeError(f"a registered implementation's make must return run(data, out), not {run!r}")
    return run


def _convolution(workload: Workload, row: Row, weight: Any, bias: Array | None, _packings: Any) -> weights.Run:
    convolve = _make(row, workload, read_only(np.asarray(weight), workload.dtype))
    # Multiplying each channel by 1 is exact, and brings the built-in kernels' whole epilogue with it.
    identity = _times_one(workload)
    planned = conv_plan(identity, by_priority(identity, built_in=True).schedule)
    finish = weights.pack(identity, planned, np.ones(identity.weight_shape, identity.dtype), bias, {})

    def run(data: Array, residual: Array | None, out: Array) -> None:
        sums = np.zeros(workload.out_shape, workload.dtype)
        convolve(read_only(data, workload.dtype).reshape(workload.data_shape), sums)
        finish(sums, residual, out)

    return weights.guarded(workload, weight, bias, run)


def _times_one(workload: Workload) -> Workload:
    """Return the workload of a depthwise 1x1 convolution over the sums. A dense layer gets an axis of extent 1."""
    space, size, layout, shape = workload.space, workload.out_size, workload.out_layout, workload.out_shape
    if not space:
        space, size, layout, shape = "W", (1,), Layout(f"W{layout}"), (1, *shape)
    ones, zeros = (1,) * len(space), (0,) * len(space)
    return dataclasses.replace(
        workload,
        op=f"conv{len(space)}d",
        data_shape=shape,
        weight_shape=(workload.out_channels, 1, *ones),
        out_shape=shape,
        data_layout=layout,
        kernel_layout=Layout("OI" + space),
        out_layout=layout,
        data_dtype=workload.dtype,
        weight_dtype=workload.dtype,
        in_channels=workload.out_channels,
        groups=workload.out_channels,
        in_size=size,
        kernel_size=ones,
        out_size=size,
        strides=ones,
        padding=zeros * 2,
        dilation=ones,
        output_padding=zeros,
        multiplier_form=False,
        structure="dense",
        quantization=workload.quantization._replace(input_zero_point=0, kernel_zero_point=0),
    )
