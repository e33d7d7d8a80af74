"""The operators other than convolutions: each one's shape function, type function and strategy table."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import native
from topi.core.attributes import PartialShape
from topi.core.conv_attributes import CONVOLUTIONS
from topi.core.dtypes import check_numeric
from topi.core.shapes import copies, elementwise, matmul, pool, qnn, reduction, resize
from topi.core.target import Target
from topi.core.tensor import Geometry, TensorWorkload


class Family(NamedTuple):
    table: str
    geometry: Callable[..., Geometry]  # (op, shapes, **attrs)
    result_type: Callable[[tuple[np.dtype, ...], Any], np.dtype]  # (the inputs' types, the geometry's details)
    # How it follows a graph's change of layout: "by_axis" through `layout=`, "broadcast", "concatenate", or not.
    layout_rule: str = "by_axis"

    @property
    def computes(self) -> bool:
        """Whether it needs dense arrays of numbers. One that only moves elements takes any type and strides."""
        return self.table != "copy"


def _pools(*kinds: str) -> list[str]:
    return [f"{kind}_pool{rank}d" for kind in kinds for rank in (1, 2, 3)]


_WHOLE_POOLS = _pools("global_max", "global_avg", "adaptive_max", "adaptive_avg")
_MEMBERS: list[tuple[Sequence[str], Family]] = [
    (elementwise.BINARY, Family("elementwise", elementwise.binary, elementwise.binary_type, "broadcast")),
    (["bias_add"], Family("elementwise", elementwise.bias_add, elementwise.binary_type)),
    (elementwise.ACTIVATIONS, Family("elementwise", elementwise.activation, elementwise.activation_type)),
    (["batch_norm"], Family("batch_norm", elementwise.batch_norm, elementwise.data_float_type)),
    (["qnn.quantize", "qnn.dequantize", "qnn.requantize"], Family("rescale", qnn.convert, qnn.convert_type)),
    (["qnn.add"], Family("rescale", qnn.add, qnn.add_type, "broadcast")),
    (
        [*_pools("max", "avg"), "qnn.max_pool2d", "qnn.avg_pool2d"],
        Family("resample", pool.sliding, pool.resampled_type),
    ),
    ([*_WHOLE_POOLS, "qnn.global_avg_pool2d"], Family("adaptive", pool.adaptive, pool.resampled_type)),
    (["resize2d"], Family("resample", resize.resize, pool.resampled_type)),
    (["upsampling"], Family("resample", resize.upsampling, pool.resampled_type)),
    (["sum", "mean", "max", "min"], Family("reduction", reduction.reduction, reduction.reduced_type)),
    (["softmax", "log_softmax"], Family("reduction", reduction.softmax, elementwise.data_float_type)),
    (["layout_transform"], Family("copy", copies.layout_transform, copies.copied_type, "")),
    (["pad"], Family("copy", copies.pad, copies.copied_type)),
    (["concatenate"], Family("copy", copies.concatenate, copies.copied_type, "concatenate")),
    (["batch_matmul"], Family("matmul", matmul.batch_matmul, matmul.product_type, "")),
]
FAMILIES = {op: family for ops, family in _MEMBERS for op in ops}


def check_operator(op: Any) -> None:
    if not isinstance(op, str) or (op not in FAMILIES and op not in CONVOLUTIONS):
        raise ValueError(f"the operator {op!r} is unknown; the operators are {', '.join([*CONVOLUTIONS, *FAMILIES])}")


def tensor_workload(
    op: str, operands: dict[str, tuple[PartialShape, np.dtype]], attrs: dict[str, Any], target: Target
) -> TensorWorkload:
    """`operands` has each one's shape and type, by name."""
    family, dtypes = FAMILIES[op], tuple(dtype for _, dtype in operands.values())
    found = family.geometry(op, tuple(shape for shape, _ in operands.values()), **attrs)
    if family.computes:
        for name, dtype in zip(operands, dtypes, strict=True):
            check_numeric(name, dtype)
        dtypes = tuple(map(native, dtypes))
    return TensorWorkload(op, *found, dtypes, family.result_type(dtypes, found.details), target)
