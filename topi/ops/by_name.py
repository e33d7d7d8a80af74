"""The functions that take an operator by its name."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from topi.core.arrays import as_array
from topi.core.attributes import PartialShape, partial_shape
from topi.core.conv_attributes import conv_attributes
from topi.core.conv_shape import conv_shape
from topi.core.errors import Checking
from topi.core.layout import Layout
from topi.core.layout_shape import transformed_extents
from topi.core.target import Target
from topi.core.workload import conv_workload
from topi.nn.bound import check_bias
from topi.strategy import Explanation, Prepared, selection

# Arguments of a call that have no bearing on its shape or its implementation.
_OPERANDS = ("residual", "out")


def prepare(op: str, weight: ArrayLike, bias: ArrayLike | None = None, **attrs: Any) -> Prepared:
    """An operator that copies `weight` and `bias` now, and packs them once, on first use.

    `attrs` are the operator's own. Call the result as `op(data, *, residual=None, out=None)`, with
    any batch and image size.

    >>> import numpy as np
    >>> blur = prepare("conv2d", np.full((1, 1, 3, 3), 1 / 9), padding="SAME")
    >>> blur(np.ones((2, 1, 5, 7))).shape
    (2, 1, 5, 7)
    """
    return Prepared(op, weight, bias, **attrs)


def explain(
    op: str,
    data: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    target: str | Target | None = None,
    implementation: str | None = None,
    **attrs: Any,
) -> Explanation:
    """Which implementation a one-shot call would run, and why not the others. Nothing is compiled.

    It works for any target on any host. For a prepared operator, use its own `explain`.
    """
    with Checking(op):
        checked = conv_attributes(op, **_without(attrs, _OPERANDS))
        data, weight = as_array("data", data), as_array("weight", weight)
        workload = conv_workload(checked, data.shape, data.dtype, weight.shape, weight.dtype, Target(target), False)
        if bias is not None:
            check_bias(as_array("bias", bias), workload.out_channels, workload.dtype)
        return selection.explain(workload, implementation)


def infer_shape(op: str, *shapes: Sequence[int | None], **attrs: Any) -> PartialShape:
    """The shape of an operator's result, from its operands' shapes. None is an unknown extent.

    >>> infer_shape("conv2d", (None, 56, 56, 64), (3, 3, 32, 64), data_layout="NHWC", kernel_layout="HWOI")
    (None, 54, 54, 32)
    >>> infer_shape("layout_transform", (1, 24, None, 7), src_layout="NCHW", dst_layout="NCHW16c")
    (1, 2, None, 7, 16)
    """
    with Checking(op):
        if op == "layout_transform":
            return _layout_transform_shape(*shapes, **attrs)
        checked = conv_attributes(op, **_without(attrs, (*_OPERANDS, "target", "implementation")))
        if len(shapes) != 2:
            raise TypeError(f"infer_shape takes two shapes, the data's and the weight's, not {len(shapes)}")
        return conv_shape(checked, partial_shape("data", shapes[0]), partial_shape("weight", shapes[1])).out_shape


def _layout_transform_shape(
    shape: Any, *, src_layout: Any, dst_layout: Any, sizes: Any = None, fill: Any = 0
) -> PartialShape:
    target = Layout(dst_layout)
    return target.physical_shape(transformed_extents(partial_shape("data", shape), Layout(src_layout), target, sizes))


def _without(attrs: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in attrs.items() if name not in names}
