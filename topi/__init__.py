"""Fast CPU convolution for NumPy arrays, written in Python and compiled by Numba."""

import importlib.util
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from topi import graph as graph, nn as nn, qnn as qnn, schedules as schedules, strategy as strategy  # noqa: I001
    from topi import arm_cpu as arm_cpu, lang as lang, testing as testing, x86 as x86
    from topi import ndimage as ndimage, signal as signal
    from topi.by_name import explain as explain, infer_shape as infer_shape, prepare as prepare, tune as tune
    from topi.core.errors import LayoutError as LayoutError, ShapeError as ShapeError, TargetError as TargetError
    from topi.core.layout import Layout as Layout
    from topi.core.target import Target as Target
    from topi.ops import *
    from topi.runtime.threads import get_num_threads as get_num_threads, set_num_threads as set_num_threads
else:
    # Names are imported on first use, since importing Numba takes a third of a second.
    # `__all__` holds these and the operators, which `topi.ops` lists.
    _PACKAGES = [
        "arm_cpu",
        "graph",
        "lang",
        "ndimage",
        "nn",
        "qnn",
        "schedules",
        "signal",
        "strategy",
        "testing",
        "x86",
    ]
    _MODULES = {
        **dict.fromkeys(["LayoutError", "ShapeError", "TargetError"], "core.errors"),
        **dict.fromkeys(["get_num_threads", "set_num_threads"], "runtime.threads"),
        **dict.fromkeys(["explain", "infer_shape", "prepare", "tune"], "by_name"),
        "Layout": "core.layout",
        "Target": "core.target",
    }

    def _import(module: str) -> Any:
        from topi.host.interrupts import uninterrupted

        with uninterrupted():
            return importlib.import_module(f"topi.{module}")

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return sorted([*_PACKAGES, *_MODULES, *_import("ops").__all__])
        if name.isidentifier() and not name.startswith("_"):
            if name not in _MODULES and importlib.util.find_spec(f"topi.{name}"):
                return _import(name)
            if name in _MODULES or name in _import("ops").__all__:
                return globals().setdefault(name, getattr(_import(_MODULES.get(name, "ops")), name))
        raise AttributeError(f"module 'topi' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
