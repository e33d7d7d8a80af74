"""From the workload of an operator that is not a convolution to something that runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from topi.core.arrays import Array, check_out, dense, is_dense, read_only
from topi.core.errors import Checking
from topi.core.families import FAMILIES
from topi.core.tensor import TensorWorkload
from topi.kernels.launch import TensorRun
from topi.runtime.memory import address, result_array
from topi.strategy.selection import select


class BoundOperator:
    """Runs one workload on any arrays of its shapes and types."""

    def __init__(self, workload: TensorWorkload, name: str | None) -> None:
        family = FAMILIES[workload.op]
        self._workload, self._choice, self._shape = workload, select(workload, name), workload.out.shape
        self._dtypes = workload.dtypes if family.computes else None
        self._in_place = (
            family.table in ("elementwise", "batch_norm", "rescale") and not self._choice.implementation.make
        )
        self._run: TensorRun | None = None

    def run(self, arrays: Sequence[Array], out: Any) -> Array:
        dtype = self._workload.out_dtype
        if out is not None:
            with Checking(self._workload.op):
                check_out(out, self._shape, dtype)
        # Allocated before planning, so that an impossible size fails at once.
        result = result_array(self._shape, dtype) if out is None else out
        if not result.size:
            return result
        if self._run is None:
            self._run = self._plan()
        if self._dtypes:
            arrays = list(map(dense, arrays, self._dtypes))
        if out is None:
            self._run(*arrays, result)
        elif is_dense(out) and all(self._may_write(out, *each) for each in enumerate(arrays)):
            self._run(*arrays, np.asarray(out))
        else:
            np.copyto(out, self.run(arrays, None))
        return result

    def _may_write(self, out: Array, index: int, array: Array) -> bool:
        if not np.may_share_memory(out, array):
            return True
        same = self._workload.inputs[index] == self._workload.out and array.dtype == out.dtype
        return self._in_place and same and address(array) == address(out)

    def _plan(self) -> TensorRun:
        (row, schedule), workload = self._choice, self._workload
        if row.plan:
            return row.plan(workload, schedule) if schedule else row.plan(workload)
        compute = row.made(workload, None)

        def run(*arrays: Array) -> None:
            arrays[-1][...] = np.zeros((), workload.out_dtype)
            compute(*[read_only(array, array.dtype) for array in arrays[:-1]], arrays[-1])

        return run
