"""From the workload of an operator that is not a convolution to something that runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from topi.core.arrays import DENSE, Array, check_out, dense, is_dense, read_only
from topi.core.errors import Checking
from topi.core.families import FAMILIES
from topi.core.tensor import TensorWorkload
from topi.kernels.launch import TensorRun
from topi.runtime.memory import address, result_maker
from topi.strategy.selection import select


class BoundOperator:
    """Runs one workload on any arrays of its shapes and types."""

    def __init__(self, workload: TensorWorkload, name: str | None) -> None:
        family = FAMILIES[workload.op]
        self._workload, self._choice, self._shape = workload, select(workload, name), workload.out.shape
        self._allocate, self._needs_dense = result_maker(self._shape, workload.out_dtype), family.computes
        self._in_place = (
            family.table in ("elementwise", "batch_norm", "rescale") and not self._choice.implementation.make
        )
        self._run: TensorRun | None = None

    def run(self, arrays: Sequence[Array], out: Any) -> Array:
        into = None
        if out is not None:
            with Checking(self._workload.op):
                into = check_out(out, self._shape, self._workload.out_dtype)
        if self._needs_dense:
            for array in arrays:
                if not (array.flags.num & DENSE == DENSE and array.dtype.isnative):
                    with Checking(self._workload.op):
                        arrays = list(map(dense, arrays, self._workload.dtypes))
                    break
        if self._run is None:
            self._run = self.planned() if all(self._shape) else lambda *_: None
        if into is None:
            self._run(*arrays, out := self._allocate())
        elif is_dense(into) and all(self._may_write(into, *each) for each in enumerate(arrays)):
            self._run(*arrays, into)
        else:
            np.copyto(into, self.run(arrays, None))
        return out

    def _may_write(self, out: Array, index: int, array: Array) -> bool:
        return not np.may_share_memory(out, array) or (self.may_replace(index) and address(array) == address(out))

    def may_replace(self, index: int) -> bool:
        """Whether the result may be written over that input."""
        workload = self._workload
        return self._in_place and (workload.inputs[index], workload.dtypes[index]) == (workload.out, workload.out_dtype)

    def planned(self) -> TensorRun:
        """What runs dense arrays with no further check."""
        (row, schedule, _), workload = self._choice, self._workload
        if row.plan:
            return row.plan(workload, schedule) if schedule else row.plan(workload)
        compute = row.made(workload, None)

        def run(*arrays: Array) -> None:
            arrays[-1][...] = np.zeros((), workload.out_dtype)
            compute(*[read_only(array, array.dtype) for array in arrays[:-1]], arrays[-1])

        return run
