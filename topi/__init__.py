"""Fast CPU convolution for NumPy arrays, written in Python and compiled by Numba."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

__all__ = [
    "Layout", "LayoutError", "ShapeError", "Target", "TargetError", "adaptive_avg_pool1d", "adaptive_avg_pool2d",
    "adaptive_avg_pool3d", "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d", "add", "avg_pool1d",
    "avg_pool2d", "avg_pool3d", "batch_matmul", "batch_norm", "bias_add", "clip", "concatenate", "conv1d",
    "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose", "dense", "divide", "explain",
    "get_num_threads", "global_avg_pool1d", "global_avg_pool2d", "global_avg_pool3d", "global_max_pool1d",
    "global_max_pool2d", "global_max_pool3d", "graph", "hardswish", "infer_shape", "layout_transform", "leaky_relu",
    "log_softmax", "max", "max_pool1d", "max_pool2d", "max_pool3d", "maximum", "mean", "min", "minimum", "multiply",
    "nn", "pad", "prepare", "qnn", "relu", "relu6", "resize2d", "schedules", "set_num_threads", "sigmoid", "silu",
    "softmax", "strategy", "subtract", "sum", "testing", "tune", "upsampling",
]  # fmt: skip

# Names are imported on first use, since importing Numba takes a third of a second.
_SUBPACKAGES = ["graph", "nn", "qnn", "schedules", "strategy", "testing"]
_HOMES = [
    "core.errors",
    "core.layout",
    "core.target",
    "runtime.threads",
    "ops.conv",
    "ops.copies",
    "ops.dense",
    "ops.elementwise",
    "ops.matmul",
    "ops.pool",
    "ops.reduction",
    "ops.resize",
    "by_name",
]

if TYPE_CHECKING:
    from topi import graph, nn, qnn, schedules, strategy, testing
    from topi.by_name import explain, infer_shape, prepare, tune
    from topi.core.errors import LayoutError, ShapeError, TargetError
    from topi.core.layout import Layout
    from topi.core.target import Target
    from topi.ops.conv import conv1d, conv1d_transpose, conv2d, conv2d_transpose, conv3d, conv3d_transpose
    from topi.ops.copies import concatenate, layout_transform, pad
    from topi.ops.dense import dense
    from topi.ops.elementwise import (
        add,
        batch_norm,
        bias_add,
        clip,
        divide,
        hardswish,
        leaky_relu,
        maximum,
        minimum,
        multiply,
        relu,
        relu6,
        sigmoid,
        silu,
        subtract,
    )
    from topi.ops.matmul import batch_matmul
    from topi.ops.pool import (
        adaptive_avg_pool1d,
        adaptive_avg_pool2d,
        adaptive_avg_pool3d,
        adaptive_max_pool1d,
        adaptive_max_pool2d,
        adaptive_max_pool3d,
        avg_pool1d,
        avg_pool2d,
        avg_pool3d,
        global_avg_pool1d,
        global_avg_pool2d,
        global_avg_pool3d,
        global_max_pool1d,
        global_max_pool2d,
        global_max_pool3d,
        max_pool1d,
        max_pool2d,
        max_pool3d,
    )
    from topi.ops.reduction import log_softmax, max, mean, min, softmax, sum
    from topi.ops.resize import resize2d, upsampling
    from topi.runtime.threads import get_num_threads, set_num_threads
else:

    def _imported(module: str) -> Any:
        from topi.core.interrupts import uninterrupted

        with uninterrupted():
            return importlib.import_module(f"topi.{module}")

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return _imported(name)
        for home in _HOMES if name in __all__ else ():
            found = getattr(_imported(home), name, None)
            if getattr(found, "__module__", None) == f"topi.{home}":
                return globals().setdefault(name, found)
        raise AttributeError(f"module 'topi' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
