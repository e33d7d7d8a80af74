"""The check that keeps integer results exact."""

import numpy as np

from topi.core.arrays import Array
from topi.core.dtypes import type_range, value_range
from topi.core.workload import Workload
from topi.kernels.packing import by_group
from topi.kernels.relayout import relayout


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
