"""Operators that keep their packed weights and plans between calls."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topi.core.arrays import Array, as_array, check_result, native
from topi.core.conv_attributes import conv_attributes
from topi.core.description import (
    Description,
    check_version,
    describe_array,
    describe_attribute,
    restore_array,
    restore_target,
)
from topi.core.dtypes import check_numeric
from topi.core.errors import Checking
from topi.core.recall import Recall
from topi.core.shapes.conv import read_filter
from topi.core.target import Target, check_runnable
from topi.core.workload import Workload, conv_workload
from topi.nn.bound import Bound, Packings, check_bias
from topi.strategy import registry, selection
from topi.strategy.binding import binder
from topi.strategy.explanation import Explanation

_MOST_PLANS = 64
_PICKLE_VERSION = 1


class Prepared:
    """An operator with its own copy of the weights; see `topi.prepare`. Threads may share one.

    It pickles as its weights and attributes, and is planned again on the CPU that loads it.
    """

    def __init__(
        self,
        op: str,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        target: str | Target | None = None,
        implementation: str | None = None,
        **attrs: Any,
    ) -> None:
        with Checking(op):
            self._attrs = conv_attributes(op, **attrs)
            self._target, self._implementation = Target(target), implementation
            self._asked = {
                "attrs": describe_attribute(attrs),
                "target": None if target is None else self._target.name,
                "implementation": implementation,
            }
            if implementation is not None:
                selection.find(op, self._target, implementation)
            weight = as_array("weight", weight)
            self._weight = np.array(weight, native(weight.dtype), order="C")
            self._bias = None if bias is None else np.array(as_array("bias", bias))
            check_numeric("weight", self._weight.dtype)
            channels = read_filter(self._attrs, self._weight.shape).out_channels
            if self._attrs.quantization and channels:
                self._attrs.quantization.check_weight(self._weight.dtype, channels)
            if self._bias is not None and channels:
                check_bias(self._bias, channels, None)
        self._packings: Packings = {}
        self._plans: Recall[Bound] = Recall(_MOST_PLANS)

    def __call__(self, data: ArrayLike, *, residual: ArrayLike | None = None, out: Array | None = None) -> Array:
        if type(data) is not np.ndarray:
            with Checking(self._attrs.op):
                data = as_array("data", data)
        key = (data.shape, data.dtype, registry.edition)
        plan = self._plans.get(key)
        if plan is None:
            with Checking(self._attrs.op):
                check_runnable(self._target)
                workload = self._workload(data)
                check_result(out, workload.out_shape, workload.out_dtype)
                chosen = binder(workload, self._implementation)
                plan = self._plans.keep(key, Bound(chosen, self._weight, self._bias, self._packings))
        return plan.run(data, residual, out)

    def explain(self, data: ArrayLike) -> Explanation:
        """Which implementation a call on this data runs, and why not the others."""
        with Checking(self._attrs.op):
            return selection.explain(self._workload(as_array("data", data)), self._implementation)

    def _workload(self, data: Array) -> Workload:
        weight = self._weight
        return conv_workload(self._attrs, data.shape, data.dtype, weight.shape, weight.dtype, self._target, True)

    def __getstate__(self) -> Description:
        weight, bias = (None if array is None else describe_array(array) for array in (self._weight, self._bias))
        return {"version": _PICKLE_VERSION, "op": self._attrs.op, "weight": weight, "bias": bias, **self._asked}

    def __setstate__(self, state: Description) -> None:
        check_version(state, "a prepared operator", _PICKLE_VERSION)
        op, target, name = state["op"], restore_target(state["target"]), state["implementation"]
        if name not in [None, *[row.name for row in registry.implementations(op, Target(target))]]:
            warnings.warn(f"topi: there is no implementation {name!r} here, so another is chosen", stacklevel=1)
            name = None
        weights = restore_array(state["weight"]), state["bias"] and restore_array(state["bias"])
        Prepared.__init__(self, op, *weights, target=target, implementation=name, **state["attrs"])

    def __repr__(self) -> str:
        weight = f"{self._weight.dtype} {self._attrs.kernel_layout} {self._weight.shape}"
        return f"<prepared {self._attrs.op} for {self._target}, weight {weight}>"
