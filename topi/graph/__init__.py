"""Graphs of the library's operators, which are rewritten as a whole and then run.

>>> import numpy as np
>>> x = var("x", (None, 3, 8, 8))
>>> model = build(relu(conv2d(x, np.ones((4, 3, 3, 3), np.float32)) + 1))
>>> model(x=np.ones((2, 3, 8, 8), np.float32)).shape
(2, 4, 6, 6)
"""

from topi.graph import qnn
from topi.graph.expr import Expr, const, var
from topi.graph.functions import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    add,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    batch_matmul,
    batch_norm,
    bias_add,
    cast,
    clip,
    concatenate,
    conv1d,
    conv1d_transpose,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
    dense,
    divide,
    expand_dims,
    flatten,
    global_avg_pool1d,
    global_avg_pool2d,
    global_avg_pool3d,
    global_max_pool1d,
    global_max_pool2d,
    global_max_pool3d,
    hardswish,
    layout_transform,
    leaky_relu,
    log_softmax,
    max,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    maximum,
    mean,
    min,
    minimum,
    multiply,
    pad,
    relu,
    relu6,
    reshape,
    resize2d,
    sigmoid,
    silu,
    slice,
    softmax,
    squeeze,
    subtract,
    sum,
    transpose,
    upsampling,
)
from topi.graph.model import Model, build
from topi.graph.onnx import from_onnx
from topi.graph.profile import Profile

__all__ = [
    "Expr", "Model", "Profile", "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d",
    "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d", "add", "avg_pool1d", "avg_pool2d",
    "avg_pool3d", "batch_matmul", "batch_norm", "bias_add", "build", "cast", "clip", "concatenate", "const", "conv1d",
    "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose", "dense", "divide", "expand_dims",
    "flatten", "from_onnx", "global_avg_pool1d", "global_avg_pool2d", "global_avg_pool3d", "global_max_pool1d",
    "global_max_pool2d", "global_max_pool3d", "hardswish", "layout_transform", "leaky_relu", "log_softmax", "max",
    "max_pool1d", "max_pool2d", "max_pool3d", "maximum", "mean", "min", "minimum", "multiply", "pad", "qnn", "relu",
    "relu6", "reshape", "resize2d", "sigmoid", "silu", "slice", "softmax", "squeeze", "subtract", "sum", "transpose",
    "upsampling", "var",
]  # fmt: skip
