"""The operators of a graph."""

import copy
from typing import Any

from numpy.typing import DTypeLike

from topi.graph.expr import Expr
from topi.graph.mirror import as_expr, mirrored
from topi.graph.nodes import make

adaptive_avg_pool1d = mirrored("adaptive_avg_pool1d")
adaptive_avg_pool2d = mirrored("adaptive_avg_pool2d")
adaptive_avg_pool3d = mirrored("adaptive_avg_pool3d")
adaptive_max_pool1d = mirrored("adaptive_max_pool1d")
adaptive_max_pool2d = mirrored("adaptive_max_pool2d")
adaptive_max_pool3d = mirrored("adaptive_max_pool3d")
add = mirrored("add")
avg_pool1d = mirrored("avg_pool1d")
avg_pool2d = mirrored("avg_pool2d")
avg_pool3d = mirrored("avg_pool3d")
batch_matmul = mirrored("batch_matmul")
batch_norm = mirrored("batch_norm")
bias_add = mirrored("bias_add")
clip = mirrored("clip")
concatenate = mirrored("concatenate")
conv1d = mirrored("conv1d")
conv1d_transpose = mirrored("conv1d_transpose")
conv2d = mirrored("conv2d")
conv2d_transpose = mirrored("conv2d_transpose")
conv3d = mirrored("conv3d")
conv3d_transpose = mirrored("conv3d_transpose")
dense = mirrored("dense")
divide = mirrored("divide")
global_avg_pool1d = mirrored("global_avg_pool1d")
global_avg_pool2d = mirrored("global_avg_pool2d")
global_avg_pool3d = mirrored("global_avg_pool3d")
global_max_pool1d = mirrored("global_max_pool1d")
global_max_pool2d = mirrored("global_max_pool2d")
global_max_pool3d = mirrored("global_max_pool3d")
hardswish = mirrored("hardswish")
layout_transform = mirrored("layout_transform")
leaky_relu = mirrored("leaky_relu")
log_softmax = mirrored("log_softmax")
max = mirrored("max")
max_pool1d = mirrored("max_pool1d")
max_pool2d = mirrored("max_pool2d")
max_pool3d = mirrored("max_pool3d")
maximum = mirrored("maximum")
mean = mirrored("mean")
min = mirrored("min")
minimum = mirrored("minimum")
multiply = mirrored("multiply")
pad = mirrored("pad")
relu = mirrored("relu")
relu6 = mirrored("relu6")
resize2d = mirrored("resize2d")
sigmoid = mirrored("sigmoid")
silu = mirrored("silu")
softmax = mirrored("softmax")
subtract = mirrored("subtract")
sum = mirrored("sum")
upsampling = mirrored("upsampling")


def _shaping(op: str, data: Any, **attrs: Any) -> Expr:
    return make(op, {"data": as_expr(data)}, copy.deepcopy(attrs))


def reshape(data: Any, newshape: Any, allowzero: bool = False) -> Expr:
    """One extent may be -1, for the rest. As in TVM and ONNX, 0 keeps the data's extent, unless `allowzero`."""
    return _shaping("reshape", data, newshape=newshape, allowzero=allowzero)


def flatten(data: Any, axis: int = 1) -> Expr:
    """A matrix, whose rows are the axes before `axis`."""
    return _shaping("flatten", data, axis=axis)


def squeeze(data: Any, axis: Any = None) -> Expr:
    """Without these axes of extent 1. By default they are those known to be 1 now."""
    data = as_expr(data)
    return _shaping("squeeze", data, axis=[at for at, n in enumerate(data.shape) if n == 1] if axis is None else axis)


def expand_dims(data: Any, axis: Any) -> Expr:
    """As `numpy.expand_dims`."""
    return _shaping("expand_dims", data, axis=axis)


def transpose(data: Any, axes: Any = None) -> Expr:
    """As `numpy.transpose`."""
    data = as_expr(data)
    return _shaping("transpose", data, axes=range(len(data.shape))[::-1] if axes is None else axes)


def slice(data: Any, begin: Any, end: Any, strides: Any = None, axes: Any = None) -> Expr:
    """`data[begin:end:strides]` along each of `axes`, which are by default the first ones. A bound may be None."""
    return _shaping("slice", data, begin=begin, end=end, strides=strides, axes=axes)


def cast(data: Any, dtype: DTypeLike) -> Expr:
    """As `numpy.ndarray.astype`."""
    return _shaping("cast", data, dtype=dtype)
