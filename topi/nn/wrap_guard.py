"""The check that keeps integer results exact."""

import numpy as np

from topi.core.arrays import Array
from topi.core.conv_attributes import conv_kind
from topi.core.dtypes import type_range, value_range
from topi.core.recall import computed_once
from topi.core.workload import Workload
from topi.kernels.packing import by_group
from topi.kernels.relayout import relayout


class WrapGuard:
    """Refuses integer sums that could leave their type, judging by values where types do not settle it."""

    def __init__(self, workload: Workload, weight: Array, bias: Array | None) -> None:
        self._workload, self._weight, self._bias = workload, weight, bias
        # No 8-bit operand is further than 255 from its zero point.
        reach = workload.group_inputs * workload.taps * 255 * 255 + max(map(abs, value_range(bias)))
        self.types_are_safe = (
            workload.eight_bit and reach < 2**31 and workload.out_dtype == workload.stored_dtype
        ) or (self._escape(type_range(workload.data_dtype), (0, 0)) is None)

    @computed_once
    def _filter_sums(self) -> tuple[Array, Array]:
        """The sums of each filter's positive and negative weights, as Python's integers, which cannot wrap."""
        filters = by_group(self._workload, self._weight).reshape(self._workload.out_channels, -1)
        if self._workload.eight_bit:
            filters = filters - np.array(self._workload.quantization.kernel_zero_point, np.int16).reshape(-1, 1)
        exact = np.int64 if max(map(abs, value_range(filters))) * filters.shape[1] < 2**63 else object
        gains, losses = (np.where(side, filters, 0).sum(axis=1, dtype=exact) for side in (filters > 0, filters < 0))
        return gains.astype(object), losses.astype(object)

    def _escape(self, data: tuple[int, int], residual: tuple[int, int]) -> tuple[int, np.dtype] | None:
        """A value that a result could reach, and the type that does not hold it."""
        workload, (gains, losses) = self._workload, self._filter_sums
        least, most = (end - workload.quantization.input_zero_point for end in data)
        bias = 0 if self._bias is None else self._bias.astype(object)
        low = (gains * least + losses * most + bias).min() + residual[0]
        high = (gains * most + losses * least + bias).max() + residual[1]
        stages = [(low, high, workload.dtype)]
        if workload.out_dtype.kind != "f" and not workload.requantizes:
            floor, ceiling = workload.activation.parameters if workload.activation else (low, high)
            stages.append((min(max(low, floor), ceiling), min(max(high, floor), ceiling), workload.out_dtype))
        for low, high, dtype in stages:
            smallest, largest = type_range(dtype)
            if low < smallest or high > largest:
                return (high if high > largest else low), dtype
        return None

    def check(self, data: Array, residual: Array | None) -> None:
        if self.types_are_safe and residual is None:
            return
        workload, zero = self._workload, self._workload.quantization.input_zero_point
        if self._escape(value_range(data, zero), value_range(residual)) is None:
            return
        # The lanes past a logical size may hold anything, so look again without them.
        layout, target = workload.data_layout, workload.target
        data = relayout(data, layout, layout, workload.data_extents, target, fill=zero)
        if residual is not None:
            residual = relayout(residual, workload.out_layout, workload.out_layout, workload.out_extents, target)
        if escape := self._escape(value_range(data, zero), value_range(residual)):
            value, dtype = escape
            remedy = "convert data or weight to float64" if dtype == np.int64 else "pass out_dtype='int64'"
            if conv_kind(workload.op).quantized:
                remedy = "use a smaller bias or fewer input channels, or subtract the zero points and sum in int64"
            raise ValueError(f"a sum could reach {value}, which {dtype} cannot hold; {remedy}")
