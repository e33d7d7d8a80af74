"""A built graph."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topi.core.arrays import Array, as_array, dense, native
from topi.core.attributes import integer
from topi.core.description import Description, restore_target
from topi.core.errors import Checking, DTypeError, LayoutError, ShapeError
from topi.core.layout import Layout, named_layout
from topi.core.recall import Recall
from topi.core.target import Target, check_runnable
from topi.graph import passes, printing
from topi.graph.description import describe_graph, restore_graph
from topi.graph.executor import Executor
from topi.graph.expr import Expr, in_order, type_text
from topi.graph.nodes import may_match
from topi.graph.profile import NodeTime, Profile
from topi.graph.steps import Steps, kernel_name
from topi.runtime.jit import planning_lock
from topi.strategy import registry

_MOST_SHAPES = 16


class Model:
    """What `build` returns. Call it with its inputs by name; threads may do so at once.

    It pickles as the graph that was written, and is built again on the CPU that loads it.
    """

    def __init__(self, outputs: Sequence[Expr], opt_level: Any, layout: Any, target: Any) -> None:
        if not outputs or not all(isinstance(output, Expr) for output in outputs):
            raise TypeError("the outputs must be one of topi.graph's expressions, or a list or tuple of them")
        forced = None if layout is None else named_layout("layout", layout)
        if forced and "".join(sorted(forced.primal_axes)) not in ("CN", "CNW", "CHNW", "CDHNW"):
            raise LayoutError(f"layout {forced} must have the axes of a convolution's data, as NCHW16c does")
        opt_level, self._target = integer("opt_level", opt_level, 0, 3), Target(target)
        self._asked = {
            "opt_level": opt_level,
            "layout": forced and forced.name,
            "target": None if target is None else self._target.name,
        }
        self._inputs: dict[str, Expr] = {}
        for node in (node for node in in_order(outputs) if node.op == "var"):
            first = self._inputs.setdefault(node.attrs["name"], node)
            if (first.shape, first.dtype) != (node.shape, node.dtype):
                raise ValueError(f"two variables are named {node.attrs['name']!r}: {first} and {node}")
        self._written, self._steps = list(outputs), Steps(self._target)
        self._outputs = passes.optimised(outputs, opt_level, forced, self._target)
        self._executors: Recall[Executor] = Recall(_MOST_SHAPES)
        self._last: Executor | None = None
        self._known: dict[Expr, Expr] | None = None

    @property
    def inputs(self) -> dict[str, Expr]:
        """The variables, by name."""
        return dict(self._inputs)

    @property
    def outputs(self) -> tuple[Expr, ...]:
        """The results after rewriting, with their shapes and types."""
        return tuple(self._outputs)

    @property
    def op_counts(self) -> Counter[str]:
        """How often each operator occurs after rewriting; 0 for one that does not."""
        return Counter(node.op for node in in_order(self._outputs) if node.operands)

    def __call__(self, /, **inputs: ArrayLike) -> Any:
        return self.run(inputs)

    def run(self, inputs: Mapping[str, ArrayLike]) -> Any:
        """A new array for one output, and a tuple of them for several."""
        arrays = self._checked(inputs)
        results = self._executor([array.shape for array in arrays.values()]).run(arrays)
        return results[0] if len(results) == 1 else tuple(results)

    def profile(self, inputs: Mapping[str, ArrayLike], runs: int = 5) -> Profile:
        arrays = self._checked(inputs)
        executor = self._executor([array.shape for array in arrays.values()])
        times = [[0.0] * len(executor.nodes) for _ in range(1 + integer("runs", runs, 1))]
        for seconds in times:
            executor.run(arrays, seconds)
        names = printing.labels(executor.nodes)
        return Profile(
            NodeTime(
                names[node], node.op, printing.typed(node), kernel_name(node, self._target), statistics.median(own[1:])
            )
            for node, own in zip(executor.nodes, zip(*times, strict=True), strict=True)
            if node.operands
        )

    def _checked(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        if not isinstance(inputs, Mapping):
            raise TypeError(f"the inputs must be given by name, as in {{{next(iter(self._inputs), 'x')!r}: array}}")
        if inputs.keys() != self._inputs.keys():
            faults = [f"there is no input {name!r}" for name in inputs if name not in self._inputs]
            faults += [f"input {name!r} is missing" for name in self._inputs if name not in inputs]
            raise ValueError(f"{'; '.join(faults)}; the inputs are {', '.join(map(repr, self._inputs)) or 'none'}")
        arrays = {}
        for name, node in self._inputs.items():
            array = as_array(f"input {name!r}", inputs[name])
            if not may_match(array.shape, node.shape):
                raise ShapeError(
                    f"input {name!r} has shape {array.shape}, but must be {type_text(node.shape, node.dtype)}"
                )
            if array.dtype != node.dtype and not _converts(inputs[name], array, node.dtype):
                raise DTypeError(
                    f"input {name!r} has type {array.dtype}, but must be {node.dtype}; convert it with astype"
                )
            arrays[name] = dense(array, node.dtype)
        return arrays

    def _executor(self, shapes: Sequence[tuple]) -> Executor:
        key = *shapes, registry.edition
        executor = self._executors.get(key)
        if executor is None:
            with planning_lock:
                executor = self._executors.made(
                    key, lambda: self._planned(dict(zip(self._inputs, shapes, strict=True)))
                )
        last, self._last = self._last, executor
        if last and last is not executor:
            last.release()  # only the latest shapes keep their memory
        return executor

    def _planned(self, shapes: dict[str, tuple]) -> Executor:
        check_runnable(self._target)
        try:
            passes.specialised(
                self._written, shapes, rewritten_graph=False
            )  # so that a fault is told in the user's terms
        except ValueError as error:
            given = ", ".join(f"{name!r} of shape {shape}" for name, shape in shapes.items())
            raise type(error)(f"the graph cannot take input {given}: {error}") from None
        self._known = known = passes.specialised(self._outputs, shapes)
        return Executor([known[output] for output in self._outputs], self._steps)

    def _plan_if_known(self) -> None:
        shapes = [node.shape for node in self._inputs.values()]
        if all(None not in shape for shape in shapes) and self._target in Target.available():
            self._executor(shapes)

    def __getstate__(self) -> Description:
        return describe_graph(self._written) | self._asked

    def __setstate__(self, state: Description) -> None:
        # Planning waits for a call: a scheduler may load a model only to pass it on.
        Model.__init__(self, restore_graph(state), state["opt_level"], state["layout"], restore_target(state["target"]))

    def __repr__(self) -> str:
        return printing.listing(self._outputs, self._known or passes.typical(self._outputs) or {}, self._target)


def _converts(given: Any, array: Array, dtype: np.dtype) -> bool:
    """Python's numbers have no type of their own to insist on, and byte order is no part of one."""
    if hasattr(given, "dtype"):
        return native(array.dtype) == dtype
    return array.dtype.kind in "biuf" and (
        dtype.kind == "f" or (array.dtype.kind != "f" and np.array_equal(array, array.astype(dtype)))
    )


def build(
    outputs: Expr | Sequence[Expr],
    opt_level: int = 3,
    layout: str | Layout | None = None,
    target: str | Target | None = None,
) -> Model:
    """Rewrites a graph, and packs its weights. Its inputs and outputs keep their layouts.

    Args:
        outputs: One expression, or several.
        opt_level: 0 rewrites nothing. 1 folds constants, 2 also fuses, and 3 also chooses the layout.
        layout: The layout for the convolutions that have its axes, such as "NCHW16c", from level 1 up.
    """
    with Checking("build"):
        outputs = list(outputs) if isinstance(outputs, (tuple, list)) else [outputs]  # type: ignore[list-item]
        model = Model(outputs, opt_level, layout, target)
        model._plan_if_known()
        return model
