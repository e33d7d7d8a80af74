"""The operators of `topi.qnn`, in a graph."""

from topi import qnn
from topi.graph.mirror import mirrored

__all__ = [
    "add", "avg_pool2d", "conv2d", "conv2d_transpose", "dense", "dequantize", "global_avg_pool2d", "max_pool2d",
    "quantize", "requantize",
]  # fmt: skip

add = mirrored(qnn.add)
avg_pool2d = mirrored(qnn.avg_pool2d)
conv2d = mirrored(qnn.conv2d)
conv2d_transpose = mirrored(qnn.conv2d_transpose)
dense = mirrored(qnn.dense)
dequantize = mirrored(qnn.dequantize)
global_avg_pool2d = mirrored(qnn.global_avg_pool2d)
max_pool2d = mirrored(qnn.max_pool2d)
quantize = mirrored(qnn.quantize)
requantize = mirrored(qnn.requantize)
