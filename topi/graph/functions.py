"""The operators of a graph."""

import copy
from typing import Any

from numpy.typing import DTypeLike

import topi
from topi.graph.expr import Expr
from topi.graph.mirror import as_expr, mirrored
from topi.graph.nodes import make

adaptive_avg_pool1d = mirrored(topi.adaptive_avg_pool1d)
adaptive_avg_pool2d = mirrored(topi.adaptive_avg_pool2d)
adaptive_avg_pool3d = mirrored(topi.adaptive_avg_pool3d)
adaptive_max_pool1d = mirrored(topi.adaptive_max_pool1d)
adaptive_max_pool2d = mirrored(topi.adaptive_max_pool2d)
adaptive_max_pool3d = mirrored(topi.adaptive_max_pool3d)
add = mirrored(topi.add)
avg_pool1d = mirrored(topi.avg_pool1d)
avg_pool2d = mirrored(topi.avg_pool2d)
avg_pool3d = mirrored(topi.avg_pool3d)
batch_matmul = mirrored(topi.batch_matmul)
batch_norm = mirrored(topi.batch_norm)
bias_add = mirrored(topi.bias_add)
clip = mirrored(topi.clip)
concatenate = mirrored(topi.concatenate)
conv1d = mirrored(topi.conv1d)
conv1d_transpose = mirrored(topi.conv1d_transpose)
conv2d = mirrored(topi.conv2d)
conv2d_transpose = mirrored(topi.conv2d_transpose)
conv3d = mirrored(topi.conv3d)
conv3d_transpose = mirrored(topi.conv3d_transpose)
dense = mirrored(topi.dense)
divide = mirrored(topi.divide)
global_avg_pool1d = mirrored(topi.global_avg_pool1d)
global_avg_pool2d = mirrored(topi.global_avg_pool2d)
global_avg_pool3d = mirrored(topi.global_avg_pool3d)
global_max_pool1d = mirrored(topi.global_max_pool1d)
global_max_pool2d = mirrored(topi.global_max_pool2d)
global_max_pool3d = mirrored(topi.global_max_pool3d)
hardswish = mirrored(topi.hardswish)
layout_transform = mirrored(topi.layout_transform)
leaky_relu = mirrored(topi.leaky_relu)
log_softmax = mirrored(topi.log_softmax)
max = mirrored(topi.max)
max_pool1d = mirrored(topi.max_pool1d)
max_pool2d = mirrored(topi.max_pool2d)
max_pool3d = mirrored(topi.max_pool3d)
maximum = mirrored(topi.maximum)
mean = mirrored(topi.mean)
min = mirrored(topi.min)
minimum = mirrored(topi.minimum)
multiply = mirrored(topi.multiply)
pad = mirrored(topi.pad)
relu = mirrored(topi.relu)
relu6 = mirrored(topi.relu6)
resize2d = mirrored(topi.resize2d)
sigmoid = mirrored(topi.sigmoid)
silu = mirrored(topi.silu)
softmax = mirrored(topi.softmax)
subtract = mirrored(topi.subtract)
sum = mirrored(topi.sum)
upsampling = mirrored(topi.upsampling)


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
