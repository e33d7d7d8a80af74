"""Quantised operators. A stored integer q stands for the real number scale * (q - zero_point)."""

from topi.qnn.conv import conv2d, conv2d_transpose, dense
from topi.qnn.elementwise import add, dequantize, quantize, requantize
from topi.qnn.pool import avg_pool2d, global_avg_pool2d, max_pool2d

__all__ = [
    "add",
    "avg_pool2d",
    "conv2d",
    "conv2d_transpose",
    "dense",
    "dequantize",
    "global_avg_pool2d",
    "max_pool2d",
    "quantize",
    "requantize",
]
