"""A plan bound to its weights: the last checks on a call's arrays, and the run."""

from collections.abc import Callable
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
from topi.runtime.memory import result_array
from topi.schedules import Schedule

Packings = dict[tuple[Packing, np.dtype], Array]

# The function to run, and its weight and bias as it wants them.
Ready = tuple[Run, Array, Array]


def check_bias(bias: Array, channels: int, dtype: np.dtype | None) -> None:
    if bias.shape != (channels,):
        raise ShapeError(f"bias has shape {bias.shape}, but the {channels} output channels need ({channels},)")
    check_addend("bias", bias.dtype, np.dtype(float) if dtype is None else dtype)


class Bound:
    """Runs one workload with one weight and bias, on any data of the workload's shape and type."""

    def __init__(self, workload: Workload, plan: Callable[[], Ready], weight: Array, bias: Array | None) -> None:
        """`plan` is called once, when a call's operands have passed their checks."""
        self._workload, self._plan = workload, plan
        self._planned: Ready | None = None
        if bias is not None:
            check_bias(bias, workload.out_channels, workload.dtype)
        self._guard = None if workload.dtype.kind == "f" else WrapGuard(workload, weight, bias)
        self._checks_values = self._guard and not self._guard.types_are_safe

    def run(self, data: Array, residual: Any, out: Any) -> Array:
        workload = self._workload
        if residual is not None or out is not None or self._checks_values:
            with Checking(workload.op):
                residual = self._check(data, residual, out)
        # Allocated before planning, so that an impossible size fails at once.
        result = result_array(workload.out_shape, workload.out_dtype) if out is None else out
        if not workload.batch:
            return result
        if self._planned is None:
            self._planned = self._plan()
        run, weight, bias = self._planned
        if not is_dense(data):
            data = dense(data, data.dtype)
        if out is None:
            run(data, weight, bias, residual, result)
        elif is_dense(out) and not _overlaps(out, data, weight, residual):
            run(data, weight, bias, residual, np.asarray(out))
        else:
            apart = result_array(workload.out_shape, workload.out_dtype)
            run(data, weight, bias, residual, apart)
            np.copyto(out, apart)
        return result

    def _check(self, data: Array, residual: Any, out: Any) -> Array | None:
        workload = self._workload
        if out is not None:
            check_out(out, workload.out_shape, workload.out_dtype)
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


# From a weight, a bias, and what has been packed from this very weight so far, which gains what is missing.
Binder = Callable[[Array, Array | None, Packings], Bound]


def schedule_binder(workload: Workload, schedule: Schedule) -> Binder:
    plans: list[ConvPlan] = []

    def ready(weight: Array, bias: Array | None, packings: Packings) -> Ready:
        if not plans:
            plans.append(conv_plan(workload, schedule))
        return packed_plan(workload, plans[0], weight, bias, packings)

    return lambda weight, bias, packings: Bound(workload, lambda: ready(weight, bias, packings), weight, bias)
