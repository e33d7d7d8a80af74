"""Direct kernel calls, with TOPI's names and argument order. They skip the strategy tables."""

from topi.nn.conv2d import conv2d_hwcn, conv2d_nchw, conv2d_NCHWc, conv2d_nhwc

__all__ = ["conv2d_NCHWc", "conv2d_hwcn", "conv2d_nchw", "conv2d_nhwc"]
