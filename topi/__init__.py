"""Fast CPU convolution for NumPy arrays, written in Python and compiled by Numba."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, since importing Numba takes a third of a second.
_HOMES = {
    "topi.core.errors": ["LayoutError", "ShapeError", "TargetError"],
    "topi.core.layout": ["Layout"],
    "topi.core.target": ["Target"],
    "topi.ops.by_name": ["explain", "infer_shape", "prepare"],
    "topi.ops.conv": ["conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose"],
    "topi.ops.dense": ["dense"],
    "topi.ops.layout": ["layout_transform"],
    "topi.runtime.threads": ["get_num_threads", "set_num_threads"],
}
_SUBPACKAGES = ["nn", "qnn", "schedules", "strategy", "testing"]

__all__ = [
    "Layout",
    "LayoutError",
    "ShapeError",
    "Target",
    "TargetError",
    "conv1d",
    "conv1d_transpose",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "dense",
    "explain",
    "get_num_threads",
    "infer_shape",
    "layout_transform",
    "nn",
    "prepare",
    "qnn",
    "schedules",
    "set_num_threads",
    "strategy",
    "testing",
]

if TYPE_CHECKING:
    from topi import nn, qnn, schedules, strategy, testing
    from topi.core.errors import LayoutError, ShapeError, TargetError
    from topi.core.layout import Layout
    from topi.core.target import Target
    from topi.ops.by_name import explain, infer_shape, prepare
    from topi.ops.conv import conv1d, conv1d_transpose, conv2d, conv2d_transpose, conv3d, conv3d_transpose
    from topi.ops.dense import dense
    from topi.ops.layout import layout_transform
    from topi.runtime.threads import get_num_threads, set_num_threads
else:

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return importlib.import_module(f"topi.{name}")
        for module, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(importlib.import_module(module), name))
        raise AttributeError(f"module 'topi' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
