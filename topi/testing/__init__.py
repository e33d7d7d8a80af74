"""References on NumPy and SciPy: slow, short enough to check by eye, and sharing no code with the kernels."""

from topi.testing import qnn
from topi.testing.convolution import activate, conv, conv_transpose, dense
from topi.testing.layout import layout_transform

__all__ = ["activate", "conv", "conv_transpose", "dense", "layout_transform", "qnn"]
