"""A plan bound to its weights: the last checks on a call's arrays, and the run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from topi.core.arrays import Array, as_array, check_out, dense, is_dense
from topi.core.dtypes import check_addend, type_range, value_range
from topi.core.errors import Checking, ShapeError
from topi.core.workload import Workload
from topi.kernels.packing import by_group
from topi.kernels.relayout import relayout
from topi.runtime.memory import result_array

# run(data, weight, bias, residual, out), on dense arrays; `out` overlaps none of the others.
Run = Callable[[Array, Any, Array, Array | None, Array], None]

# Kernels load a bias a whole tile at a time, and no tile is wider than this.
_BIAS_SLACK = 256


def check_bias(bias: Array, channels: int, dtype: np.dtype | None) -> None:
    if bias.shape != (channels,):
        raise ShapeError(f"bias has shape {bias.shape}, but the {channels} output channels need ({channels},)")
    check_addend("bias", bias.dtype, np.dtype(float) if dtype is None else dtype)


def pack_bias(workload: Workload, bias: Array | None) -> Array:
    packed = np.zeros(workload.out_channels + _BIAS_SLACK, workload.dtype)
    if bias is not None:
        check_bias(bias, workload.out_channels, workload.dtype)
        packed[: len(bias)] = bias
    return packed


class WrapGuard:
    """Refuses integer sums that could leave their type, judging by values where types do not settle it."""

    def __init__(self, workload: Workload, weight: Array, bias: Array | None) -> None:
        self._workload = workload
        filters = by_group(workload, weight).reshape(workload.out_channels, -1)
        low, high = value_range(filters)
        exact = np.int64 if max(-low, high) * filters.shape[1] < 2**63 else object
        # Python's integers from here on, which cannot wrap.
        self._gains = np.where(filters > 0, filters, 0).sum(axis=1, dtype=exact).astype(object)
        self._losses = np.where(filters < 0, filters, 0).sum(axis=1, dtype=exact).astype(object)
        self._bias = 0 if bias is None else bias.astype(object)
        self._types_are_safe = self._escape(type_range(workload.data_dtype), (0, 0)) is None

    def _escape(self, data: tuple[int, int], residual: tuple[int, int]) -> tuple[int, np.dtype] | None:
        """A value that a result could reach, and the type that does not hold it."""
        low = (self._gains * data[0] + self._losses * data[1] + self._bias).min() + residual[0]
        high = (self._gains * data[1] + self._losses * data[0] + self._bias).max() + residual[1]
        stages = [(low, high, self._workload.dtype)]
        if self._workload.activation:
            floor, ceiling = self._workload.activation.parameters
            low, high = (min(max(value, floor), ceiling) for value in (low, high))
        if self._workload.out_dtype.kind != "f":
            stages.append((low, high, self._workload.out_dtype))
        for low, high, dtype in stages:
            smallest, largest = type_range(dtype)
            if low < smallest or high > largest:
                return (high if high > largest else low), dtype
        return None

    def check(self, data: Array, residual: Array | None) -> None:
        if self._types_are_safe and residual is None:
            return
        workload = self._workload
        if self._escape(value_range(data), value_range(residual)) is None:
            return
        # The lanes past a logical size may hold anything, so look again without them.
        data = relayout(data, workload.data_layout, workload.data_layout, workload.data_extents, workload.target)
        if residual is not None:
            layout = workload.out_layout
            residual = relayout(residual, layout, layout, workload.out_extents, workload.target)
        if escape := self._escape(value_range(data), value_range(residual)):
            value, dtype = escape
            remedy = "convert data or weight to float64" if dtype == np.int64 else "pass out_dtype='int64'"
            raise ValueError(f"a sum could reach {value}, which {dtype} cannot hold; {remedy}")


class Bound:
    """Runs one workload with one weight and bias, on any data of the workload's shape and type."""

    def __init__(self, workload: Workload, run: Run, packed: Any, weight: Array, bias: Array | None) -> None:
        self._workload, self._run, self._packed = workload, run, packed
        self._bias = pack_bias(workload, bias)
        self._guard = None if workload.dtype.kind == "f" else WrapGuard(workload, weight, bias)

    def __call__(self, data: Array, residual: Any, out: Any) -> Array:
        workload = self._workload
        if residual is not None or out is not None or self._guard:
            with Checking(workload.op):
                residual = self._check(data, residual, out)
        if not is_dense(data):
            data = dense(data, data.dtype)
        if out is not None and type(out) is np.ndarray and is_dense(out) and not self._overlaps(out, data, residual):
            result = out
        else:
            result = result_array(workload.out_shape, workload.out_dtype)
        if workload.batch:
            self._run(data, self._packed, self._bias, residual, result)
        if out is None or out is result:
            return result
        np.copyto(out, result)
        return out

    def _check(self, data: Array, residual: Any, out: Any) -> Array | None:
        workload = self._workload
        if out is not None:
            check_out(out, workload.out_shape, workload.out_dtype)
        if residual is not None:
            residual = as_array("residual", residual)
            if residual.shape != workload.out_shape:
                raise ShapeError(
                    f"residual has shape {residual.shape}, but the result has shape "
                    f"{workload.out_shape} in layout {workload.out_layout}"
                )
            check_addend("residual", residual.dtype, workload.dtype)
            residual = dense(residual, residual.dtype)
        if self._guard:
            self._guard.check(data, residual)
        return residual

    def _overlaps(self, out: Array, *inputs: Array | None) -> bool:
        return any(isinstance(array, np.ndarray) and np.may_share_memory(out, array) for array in (*inputs, self._packed))
