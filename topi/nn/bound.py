"""A plan bound to its weights: the last checks on a call's arrays, and the run."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from topi.core.arrays import Array, as_array, check_out, dense, is_dense
from topi.core.conv_attributes import conv_kind
from topi.core.dtypes import check_addend
from topi.core.errors import Checking, ShapeError
from topi.core.workload import Workload
from topi.kernels.conv import ConvPlan, Run, conv_plan
from topi.kernels.packing import Packing
from topi.nn.wrap_guard import WrapGuard
from topi.runtime.memory import result_maker
from topi.schedules import Schedule

Packings = dict[tuple[Packing, np.dtype], Array]

# The function to run, and its weight and bias as it wants them.
Ready = tuple[Run, Array, Array]


def check_bias(bias: Array, channels: int, dtype: np.dtype | None) -> None:
    if bias.shape != (channels,):
        raise ShapeError(f"bias has shape {bias.shape}, but the {channels} output channels need ({channels},)")
    check_addend("bias", bias.dtype, np.dtype(float) if dtype is None else dtype)


class Binder:
    """Gives a workload its weights. `make(weight, bias, packings)` is called when a call has passed its checks."""

    def __init__(self, workload: Workload, make: Callable[[Array, Array | None, Packings], Ready]) -> None:
        self.workload, self.make = workload, make
        self.allocate = result_maker(workload.out_shape, workload.out_dtype)


class Bound:
    """Runs one workload with one weight and bias, on any data of the workload's shape and type."""

    _planned: Ready | None = None
    _guard: WrapGuard | None = None
    _checks_values = False

    def __init__(self, binder: Binder, weight: Array, bias: Array | None, packings: Packings) -> None:
        """`packings` holds what has been packed from this very weight so far, and gains what is missing."""
        self._workload = workload = binder.workload
        if not weight.dtype.isnative:
            weight = dense(weight, workload.weight_dtype)
        self._binder, self._weights = binder, (weight, bias, packings)
        if bias is not None:
            check_bias(bias, workload.out_channels, workload.dtype)
        if workload.dtype.kind != "f":
            self._guard = WrapGuard(workload, weight, bias)
            self._checks_values = not self._guard.types_are_safe

    def run(self, data: Array, residual: Any, out: Any) -> Array:
        workload, into = self._workload, None
        if (
            residual is not None
            or out is not None
            or self._checks_values
            or not (is_dense(data) and data.dtype.isnative)
        ):
            with Checking(workload.op):
                into = None if out is None else check_out(out, workload.out_shape, workload.out_dtype)
                data = dense(data, workload.data_dtype)
                residual = self._check(data, residual)
        result = self._binder.allocate() if out is None else out
        if not workload.batch:
            return result
        if self._planned is None:
            self._planned = self._binder.make(*self._weights)
        run, weight, bias = self._planned
        if into is None:
            run(data, weight, bias, residual, result)
        elif is_dense(into) and not _overlaps(into, data, weight, residual):
            run(data, weight, bias, residual, into)
        else:
            apart = self._binder.allocate()
            run(data, weight, bias, residual, apart)
            np.copyto(into, apart)
        return result

    def runner(self, residual_dtype: np.dtype | None) -> Callable[[Array, Any, Array], Any]:
        """`run` for dense arrays of the right shapes that do not overlap. The weight is packed now."""
        self._planned = run, weight, bias = self._binder.make(*self._weights)
        if self._checks_values or (
            residual_dtype is not None and (self._guard or residual_dtype != self._workload.dtype)
        ):
            return self.run
        return lambda data, residual, out: run(data, weight, bias, residual, out)

    def _check(self, data: Array, residual: Any) -> Array | None:
        workload = self._workload
        if residual is not None:
            if conv_kind(workload.op).quantized:
                raise TypeError("a quantised operator takes no residual, whose scale it could not know")
            residual = as_array("residual", residual)
            if residual.shape != workload.out_shape:
                raise ShapeError(
                    f"residual has shape {residual.shape}, but the result has shape "
                    f"{workload.out_shape} in layout {workload.out_layout}"
                )
            check_addend("residual", residual.dtype, workload.dtype)
        if self._guard:
            self._guard.check(data, residual)
        if residual is None:
            return None
        # A result that is cast passes through scratch, and its residual is cast on the way in.
        return dense(residual, workload.dtype if workload.out_dtype == workload.dtype else residual.dtype)


def _overlaps(out: Array, *inputs: Array | None) -> bool:
    return any(array is not None and np.may_share_memory(out, array) for array in inputs)


def packed_plan(workload: Workload, plan: ConvPlan, weight: Array, bias: Array | None, packings: Packings) -> Ready:
    key = plan.packing, workload.dtype
    if (packed := packings.get(key)) is None:
        packed = packings[key] = plan.packing(workload, weight)
    return plan.run, packed, plan.parameters(weight, bias)


def schedule_binder(workload: Workload, schedule: Schedule) -> Binder:
    plan = cache(lambda: conv_plan(workload, schedule))
    return Binder(workload, lambda weight, bias, packings: packed_plan(workload, plan(), weight, bias, packings))
