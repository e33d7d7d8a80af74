"""Pooling: sliding, adaptive and global."""

from typing import Any, NamedTuple

import numpy as np

from topi.core import attributes, quantization
from topi.core.attributes import PartialShape, ceil_div
from topi.core.dtypes import float_type
from topi.core.errors import ShapeError
from topi.core.layout import named_layout, operand_layout
from topi.core.quantization import Steps
from topi.core.sampling import Adaptive, Sampler, Sliding
from topi.core.shapes.elementwise import Shapes
from topi.core.tensor import Geometry, Tensor, read_tensor
from topi.core.window import same_padding, same_total


class Resampling(NamedTuple):
    method: str  # "max", "mean", "linear" or "nearest"
    space: str
    samplers: tuple[Sampler, ...]  # for each axis of `space`; those of unknown extents mean nothing
    steps: Steps | None = None  # in topi.qnn


def read_image(shape: PartialShape, space: str, layout: Any, sizes: Any) -> Tensor:
    layout = named_layout("layout", "NC" + space if layout is None else layout)
    data = read_tensor("data", shape, operand_layout("layout", layout, "NC" + space), sizes)
    if any(data.extents[axis] == 0 for axis in space):
        raise ShapeError(f"data {shape} in layout {layout} has an empty image")
    return data


def _pooled(op: str, data: Tensor, space: str, samplers: list[Any], quantized: Any) -> Geometry:
    out = data.resized({axis: sampler.out_size for axis, sampler in zip(space, samplers, strict=True)})
    steps = quantization.parse_steps(**quantized) if op.startswith("qnn.") else None
    return Geometry((data,), out, Resampling("max" if "max" in op else "mean", space, tuple(samplers), steps))


def _space(op: str) -> str:
    return "DHW"[-int(op[-2]) :]


def sliding(
    op: str,
    shapes: Shapes,
    *,
    pool_size: Any,
    strides: Any,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: Any = False,
    count_include_pad: Any = False,
    layout: Any = None,
    sizes: Any = None,
    **quantized: Any,
) -> Geometry:
    space = _space(op)
    data, rank = read_image(shapes[0], space, layout, sizes), len(space)
    named = {"pool_size": pool_size, "strides": strides, "dilation": dilation}
    windows = zip(*[attributes.per_axis(name, value, rank, 1) for name, value in named.items()], strict=True)
    padding, ceil_mode = attributes.padding(padding, rank), attributes.flag("ceil_mode", ceil_mode)
    counts_padding = attributes.flag("count_include_pad", count_include_pad)
    samplers = []
    for index, (axis, window) in enumerate(zip(space, windows, strict=True)):
        ends = padding if isinstance(padding, str) else padding[index::rank]
        out_size, ends = _slide(axis, data.extents[axis], window, ends, ceil_mode)
        samplers.append(Sliding._make((data.extents[axis], out_size, *window, ends, counts_padding)))
    return _pooled(op, data, space, samplers, quantized)


def _slide(axis: str, size: int | None, window: tuple[int, ...], ends: Any, ceil_mode: bool) -> Any:
    """The output's size, and the padding at both ends."""
    kernel, stride, step = window
    reach = (kernel - 1) * step + 1
    if size is None:
        return None, ends
    if isinstance(ends, str):
        return ceil_div(size, stride), same_padding(same_total(size, reach, stride), ends)
    slack = size + sum(ends) - reach
    out_size = (ceil_div(slack, stride) if ceil_mode else slack // stride) + 1
    if ceil_mode and (out_size - 1) * stride >= size + ends[0]:
        out_size -= 1
    if out_size < 1:
        raise ShapeError(
            f"along {axis} the window covers {reach} cells (size {kernel}, dilation {step}), "
            f"but the data has {size}, and {size + sum(ends)} with padding {ends}"
        )
    return out_size, ends


def adaptive(
    op: str, shapes: Shapes, *, output_size: Any = 1, layout: Any = None, sizes: Any = None, **quantized: Any
) -> Geometry:
    space = _space(op)
    data = read_image(shapes[0], space, layout, sizes)
    out_size = attributes.per_axis("output_size", output_size, len(space), 1)
    samplers = [Adaptive(data.extents[axis], size) for axis, size in zip(space, out_size, strict=True)]
    return _pooled(op, data, space, samplers, quantized)


def resampled_type(dtypes: tuple[np.dtype, ...], details: Resampling) -> np.dtype:
    [dtype] = dtypes
    if details.steps:
        details.steps.check(dtype)
    keeps = details.method in ("max", "nearest") or (dtype.kind in "iu" and dtype.itemsize == 1)
    return dtype if keeps else float_type(dtype)
