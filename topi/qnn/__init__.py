"""Quantised operators. A stored integer q stands for the real number scale * (q - zero_point)."""

from topi.qnn.conv import conv2d, conv2d_transpose, dense
from topi.qnn.convert import dequantize, quantize, requantize

__all__ = ["conv2d", "conv2d_transpose", "dense", "dequantize", "quantize", "requantize"]
