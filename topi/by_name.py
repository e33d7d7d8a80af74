"""The functions that take an operator by its name."""

import sys
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from topi.core.arrays import as_array, check_result
from topi.core.attributes import PartialShape, duration, flag, is_sequence, partial_shape
from topi.core.conv_attributes import CONVOLUTIONS, conv_attributes
from topi.core.errors import Checking, ShapeError
from topi.core.families import FAMILIES, check_operator
from topi.core.shapes.conv import conv_shape
from topi.core.target import check_runnable
from topi.core.workload import Workload, one_shot_workload
from topi.nn.bound import check_bias
from topi.ops.conv import CALL_OPTIONS
from topi.ops.declared import Request, request_for, shape_attrs, workload_of
from topi.strategy import Explanation, Prepared, Tuning, selection, tuning


def prepare(op: str, weight: ArrayLike, bias: ArrayLike | None = None, **attrs: Any) -> Prepared:
    """A convolution or `dense` that copies `weight` and `bias` now, and packs them once, on first use.

    `attrs` are the operator's own. Call the result as `op(data, *, residual=None, out=None)`, with
    any batch and image size.

    >>> import numpy as np
    >>> blur = prepare("conv2d", np.full((1, 1, 3, 3), 1 / 9), padding="SAME")
    >>> blur(np.ones((2, 1, 5, 7))).shape
    (2, 1, 5, 7)
    """
    return Prepared(op, weight, bias, **attrs)


def explain(op: str, /, *arguments: Any, **attrs: Any) -> Explanation:
    """Which implementation a one-shot call with these arguments would run, and why not the others.

    Nothing is compiled, and it works for any target on any host. A prepared operator has its own `explain`.
    """
    with Checking(op):
        check_operator(op)
        if op in CONVOLUTIONS:
            return selection.explain(_workload(op, *arguments, **attrs), attrs.get("implementation"))
        call = _request(op, arguments, attrs)
        return selection.explain(workload_of(op, call, call.convert(call.operands)), call.attrs.get("implementation"))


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
    """Measures the implementations and schedules of a convolution or `dense`, and records the fastest.

    Later calls with these shapes, types and attributes use it, in every process on this kind of CPU.
    `prepared` limits it to prepared operators or to one-shot calls. Every implementation is tried, and
    then other schedules for up to `seconds`. By default a progress bar shows only on a terminal.
    """
    with Checking(op):
        if "implementation" in attrs:
            raise TypeError("tune tries every implementation, so it takes no implementation=")
        duration("seconds", seconds)
        modes = [True, False] if prepared is None else [flag("prepared", prepared)]
        workload = _workload(op, data, weight, bias, **attrs)
        check_runnable(workload.target)
        check_result(None, workload.out_shape, workload.out_dtype)
        if not workload.batch:
            raise ShapeError("the batch is empty, so there is nothing to measure")
        operands = as_array("data", data), as_array("weight", weight), None if bias is None else as_array("bias", bias)
        return tuning.tune(workload, *operands, modes, seconds, progress)


def _workload(op: str, data: Any, weight: Any, bias: Any = None, **attrs: Any) -> Workload:
    checked = conv_attributes(op, **_without(attrs, CALL_OPTIONS))
    workload = one_shot_workload(checked, as_array("data", data), as_array("weight", weight), attrs.get("target"))
    if bias is not None:
        check_bias(as_array("bias", bias), workload.out_channels, workload.dtype)
    return workload


def infer_shape(op: str, /, *arguments: Any, **attrs: Any) -> PartialShape:
    """The shape of an operator's result, from its arguments with shapes for arrays. None is an unknown extent.

    >>> infer_shape("conv2d", (None, 56, 56, 64), (3, 3, 32, 64), data_layout="NHWC", kernel_layout="HWOI")
    (None, 54, 54, 32)
    >>> infer_shape("layout_transform", (1, 24, None, 7), src_layout="NCHW", dst_layout="NCHW16c")
    (1, 2, None, 7, 16)
    """
    with Checking(op):
        check_operator(op)
        if op not in CONVOLUTIONS:
            call = _request(op, arguments, attrs)
            shapes = tuple(map(partial_shape, call.operands, call.operands.values()))
            return FAMILIES[op].geometry(op, shapes, **shape_attrs(call)).out.shape
        checked = conv_attributes(op, **_without(attrs, CALL_OPTIONS))
        if len(arguments) != 2:
            raise TypeError(f"infer_shape takes two shapes, the data's and the weight's, not {len(arguments)}")
        return conv_shape(checked, *map(partial_shape, ("data", "weight"), arguments)).out_shape


def _request(op: str, arguments: Sequence[Any], attrs: dict[str, Any]) -> Request:
    getattr(sys.modules["topi"], op.partition(".")[0])  # importing it declares it
    if op == "concatenate" and len(arguments) > 1 and is_sequence(arguments[1]):
        arguments = [arguments]  # given one by one, as the other operators' are
    return request_for(op, arguments, attrs)


def _without(attrs: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in attrs.items() if name not in names}
