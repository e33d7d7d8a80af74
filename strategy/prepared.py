"""Operators that keep their packed weights and plans between calls."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topi.core.arrays import Array, as_array, native
from topi.core.caching import BoundedCache
from topi.core.errors import Checking
from topi.core.target import Target
from topi.schedules import OverlapSave
from topi.strategy import pickling, registry, selection
from topi.strategy.binding import Bound
from topi.strategy.dispatch import check_can_run
from topi.strategy.explanation import Explanation
from topi.strategy.jitted import check_can_be_jitted, jitted
from topi.strategy.operators import find_weighted_operator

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
            self._operator = find_weighted_operator(op)
            self._operator.check_keywords(attrs)
            if "out" in attrs:
                raise TypeError("there is no attribute out; give it when you call the prepared operator")
            self._target, self._target_was_named = Target(target), target is not None
            self._implementation = implementation
            if implementation is not None:
                selection.find(op, self._target, implementation)
            given = {"weight": weight} if bias is None else {"weight": weight, "bias": bias}
            arrays = {name: as_array(name, value) for name, value in given.items()}
            self._weights = {name: np.array(array, native(array.dtype), order="C") for name, array in arrays.items()}
            self._described = self._operator.check_weights(self._weights, attrs)
            self._attrs = pickling.describe_attribute(attrs)
        self._packings: dict[Any, Array] = {}
        self._plans: BoundedCache[Bound] = BoundedCache(_MOST_PLANS)

    def __call__(self, data: ArrayLike, *, residual: ArrayLike | None = None, out: Array | None = None) -> Array:
        if type(data) is not np.ndarray:
            with Checking(self._operator.name):
                data = as_array("data", data)
        key: tuple = data.shape, data.dtype, registry.table_version
        if residual is not None:
            if type(residual) is not np.ndarray:
                with Checking(self._operator.name):
                    residual = as_array("residual", residual)
            key += residual.shape, residual.dtype
        if (bound := self._plans.get(key)) is None:
            bound = self._bind(key, data, residual, out)
        return bound.run((data, residual), out)

    def _bind(self, key: tuple, data: Array, residual: Array | None, out: Array | None) -> Bound:
        with Checking(self._operator.name):
            workload = self._workload(data=data) if residual is None else self._workload(data=data, residual=residual)
            check_can_run(workload, out)
            choice = selection.select(workload, self._implementation)
        weights = [self._weights.get(name) for name in self._operator.weights]
        return self._plans.get_or_make(key, lambda: Bound(workload, choice, weights, self._packings))

    def jitted(self, example: ArrayLike) -> Callable[[Array, Array], None]:
        """Return `run(data, out)`, which Python and your own `numba.njit` functions can both call.

        Its arrays must be C-contiguous, and have the shape and the type of the example and of its result; it raises
        `ValueError` for any others. They may overlap. It keeps the kernel and the thread count of this moment.
        """
        with Checking(self._operator.name):
            data = as_array("the example", example)
            workload = self._workload(data=data)
            check_can_run(workload, None)
            choice = selection.select(workload, self._implementation)
            if isinstance(choice.schedule, OverlapSave):  # It needs Python for a block that holds a NaN.
                workload = dataclasses.replace(workload, precision="high")
                choice = selection.select(workload)
            weights = [self._weights.get(name) for name in self._operator.weights]
            check_can_be_jitted(workload, choice, weights)
            return jitted(workload, Bound(workload, choice, weights, self._packings), data)

    def explain(self, data: ArrayLike) -> Explanation:
        """Show which implementation a call on this data runs, and why the others do not."""
        with Checking(self._operator.name):
            return selection.explain(self._workload(data=as_array("data", data)), self._implementation)

    def _workload(self, **operands: Array) -> Any:
        return self._operator.workload(operands | self._weights, self._attrs, self._target, prepared=True)

    def __getstate__(self) -> pickling.Description:
        return {
            "version": _PICKLE_VERSION,
            "op": self._operator.name,
            "bias": None,
            **{name: pickling.describe_array(array) for name, array in self._weights.items()},
            "attrs": self._attrs,
            "target": self._target.name if self._target_was_named else None,
            "implementation": self._implementation,
        }

    def __setstate__(self, state: pickling.Description) -> None:
        pickling.check_version(state, "a prepared operator", _PICKLE_VERSION)
        op, target, name = state["op"], pickling.restore_target(state["target"]), state["implementation"]
        if name is not None and not registry.rows_named(op, Target(target), name):
            warnings.warn(f"topi: there is no implementation {name!r} here, so another is chosen", stacklevel=1)
            name = None
        weights = [state[each] and pickling.restore_array(state[each]) for each in ("weight", "bias")]
        Prepared.__init__(self, op, *weights, target=target, implementation=name, **state["attrs"])

    def __repr__(self) -> str:
        return f"<prepared {self._operator.name} for {self._target}, weight {self._described}>"
