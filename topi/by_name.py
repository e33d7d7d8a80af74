"""The functions that take an operator by its name."""

import dataclasses
import importlib
from typing import Any

from numpy.typing import ArrayLike

from topi.core.arrays import as_array
from topi.core.attributes import PartialShape, duration, flag, is_sequence, partial_shape
from topi.core.errors import Checking, ShapeError
from topi.filters import calls
from topi.strategy import Explanation, Prepared, Tuning, selection, tuning
from topi.strategy.dispatch import check_can_run, one_shot_workload, read_call
from topi.strategy.operators import Operator, find_operator, find_weighted_operator


def prepare(op: str, weight: ArrayLike, bias: ArrayLike | None = None, **attrs: Any) -> Prepared:
    """Return a convolution or `dense` that copies `weight` and `bias` now, and packs them once, on first use.

    `attrs` are the operator's own. Call the result as `op(data, *, residual=None, out=None)`, with
    any batch and image size. "matmul" takes its operand `b` as the weight, and gives a `dense`.

    >>> import numpy as np
    >>> blur = prepare("conv2d", np.full((1, 1, 3, 3), 1 / 9), padding="SAME")
    >>> blur(np.ones((2, 1, 5, 7))).shape
    (2, 1, 5, 7)
    """
    if isinstance(op, str) and op == "matmul":
        with Checking(op):
            if (weight := as_array("b", weight)).ndim != 2:
                raise ShapeError(f"b has shape {weight.shape}, but only one matrix can be prepared")
        op, attrs = "dense", attrs | {"kernel_layout": "IO"}
    return Prepared(op, weight, bias, **attrs)


def explain(op: str, /, *arguments: Any, **attrs: Any) -> Explanation:
    """Show which implementation a one-shot call with these arguments would run, and why the others would not.

    Nothing is compiled, and it works for any target on any host. A prepared operator has its own `explain`. SciPy's
    calls have names such as "ndimage.gaussian_filter".
    """
    if isinstance(op, str) and op.startswith(("ndimage.", "signal.")):
        importlib.import_module(f"topi.{op.partition('.')[0]}")
        if op not in calls.BODIES:
            raise ValueError(f"there is no function {op!r}; there are {', '.join(calls.BODIES)}")
        return calls.explain(calls.BODIES[op](*arguments, **attrs))
    with Checking(op):
        operator = find_operator(op)
        arrays, attrs = read_call(operator, _gathered(operator, arguments), attrs)
        return selection.explain(one_shot_workload(operator, arrays, attrs), attrs.get("implementation"))


def tune(
    op: str,
    data: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    prepared: bool | None = None,
    seconds: float = 4,
    progress: bool | None = None,
    **attrs: Any,
) -> Tuning:
    """Measure the implementations and schedules of a convolution or `dense`, and record the fastest.

    Later calls with these shapes, types and attributes use it, in every process on this kind of CPU.
    `prepared` limits it to prepared operators or to one-shot calls. Every implementation is tried, and
    then other schedules for up to `seconds`. By default a progress bar shows only on a terminal.
    """
    with Checking(op):
        if "implementation" in attrs:
            raise TypeError("tune tries every implementation, so it takes no implementation=")
        duration("seconds", seconds)
        modes = [True, False] if prepared is None else [flag("prepared", prepared)]
        operator = find_weighted_operator(op)
        arrays, attrs = read_call(operator, [data, weight, bias], attrs)
        workload = dataclasses.replace(one_shot_workload(operator, arrays, attrs), residual_dtype=None)
        check_can_run(workload, None)
        if not workload.batch:
            raise ShapeError("the batch is empty, so there is nothing to measure")
        return tuning.tune(workload, arrays["data"], arrays["weight"], arrays.get("bias"), modes, seconds, progress)


def infer_shape(op: str, /, *arguments: Any, **attrs: Any) -> PartialShape:
    """Return the shape of an operator's result. Give shapes in place of its arrays, with None for an unknown extent.

    >>> infer_shape("conv2d", (None, 56, 56, 64), (3, 3, 32, 64), data_layout="NHWC", kernel_layout="HWOI")
    (None, 54, 54, 32)
    >>> infer_shape("layout_transform", (1, 24, None, 7), src_layout="NCHW", dst_layout="NCHW16c")
    (1, 2, None, 7, 16)
    """
    with Checking(op):
        operator = find_operator(op)
        operands, attrs = operator.split(_gathered(operator, arguments), attrs)
        operator.check_keywords(attrs)
        # An operand that is only a keyword, such as a residual, cannot change the shape. It may be given as an array.
        operands = {name: each for name, each in operands.items() if operator.variadic or name in operator.positional}
        shapes = {name: partial_shape(name, shape) for name, shape in operands.items()}
        results: Any = tuple(tensor.shape for tensor in operator.geometry(shapes, attrs).outs)
        return results if len(results) > 1 else results[0]


def _gathered(operator: Operator, arguments: tuple) -> tuple:
    """Accept a sequence of operands that is given one by one, as the operands of other operators are."""
    return (arguments,) if operator.variadic and len(arguments) > 1 and is_sequence(arguments[1]) else arguments
