"""References on NumPy and SciPy: slow, short enough to check by eye, and sharing no code with the kernels."""

from topi.testing import qnn
from topi.testing.convolution import activate, conv, conv_transpose, dense
from topi.testing.layout import layout_transform
from topi.testing.resampling import adaptive_pool, avg_pool, max_pool, resize2d
from topi.testing.tensors import (
    batch_matmul,
    batch_norm,
    broadcast,
    concatenate,
    elementwise,
    log_softmax,
    pad,
    reduce,
    softmax,
)

__all__ = [
    "activate", "adaptive_pool", "avg_pool", "batch_matmul", "batch_norm", "broadcast", "concatenate", "conv",
    "conv_transpose", "dense", "elementwise", "layout_transform", "log_softmax", "max_pool", "pad", "qnn", "reduce",
    "resize2d", "softmax",
]  # fmt: skip
