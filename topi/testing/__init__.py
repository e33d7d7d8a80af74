"""References on NumPy and SciPy: slow, short enough to check by eye, and sharing no code with the kernels."""

from topi.testing.conv import activate, conv, conv_transpose
from topi.testing.layout import layout_transform

__all__ = ["activate", "conv", "conv_transpose", "layout_transform"]
