"""The arguments that `scipy.ndimage`'s filters share.

A mistake raises the type of exception that it does there, with the words that programs match.
"""

import operator
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topi.core.arrays import Array, as_array, native
from topi.filters.description import Slide

# SciPy's word for each border, and `numpy.pad`'s.
_BORDERS = {
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "grid-wrap": "wrap",
    "constant": "constant",
    "grid-constant": "constant",
}


def _is_complex(*arrays: Array | None) -> bool:
    return any(array is not None and array.dtype.kind == "c" for array in arrays)


def arrays(input: ArrayLike, output: Any, weights: Array | None = None) -> tuple[Array, Any, Array | None]:
    """Return the data, the array to write to or its type if the caller names either, and the weights."""
    data = as_array("input", input)
    if output is None:
        return data, None, weights
    if not isinstance(output, (type, np.dtype, str)):
        return data, output if isinstance(output, np.ndarray) else as_array("output", output), weights
    dtype = np.dtype(output)
    if _is_complex(data, weights) and dtype.kind != "c" and not isinstance(output, str):
        warnings.warn("promoting specified output dtype to complex, since the result is complex", stacklevel=4)
        dtype = np.promote_types(dtype, np.complex64)
    return data, dtype, weights


def _check_type(name: str, dtype: np.dtype) -> None:
    if dtype.kind not in "biu" and dtype.char not in "fdFD":
        raise RuntimeError(f"{name} has type {dtype}, which is not supported; use float32, float64 or a numeric dtype")


def result_type(data: Array, out: Array | None, weights: Array | None, cval: Any) -> np.dtype:
    """Check the arrays and the border's value, and return the type of the result."""
    _check_type("input", data.dtype)
    if np.ndim(cval) or np.asarray(cval).dtype.kind not in "biufc":
        raise TypeError(f"cval must be a number, not {cval!r}")
    is_complex = _is_complex(data, weights)
    if np.iscomplexobj(cval) and not _is_complex(data):
        raise (ValueError if is_complex else TypeError)("cval cannot be complex when the input is real")
    if out is None:
        return np.promote_types(data.dtype, np.complex64) if is_complex else native(data.dtype)
    _check_type("output", out.dtype)
    if out.shape != data.shape:
        raise RuntimeError(f"output has shape {out.shape}, but the input has shape {data.shape}")
    if is_complex != _is_complex(out):
        raise RuntimeError(f"output must have {'complex' if is_complex else 'real'} dtype, not {out.dtype}")
    return native(out.dtype)


def axis_index(axis: Any, rank: int) -> int:
    if not -rank <= operator.index(axis) < rank:
        raise getattr(np, "exceptions", np).AxisError(f"axis {axis} is out of range for an array of rank {rank}")
    return operator.index(axis) % rank


def axis_indices(axes: Any, rank: int) -> list[int]:
    if axes is None:
        return list(range(rank))
    if not (np.iterable(axes) or np.isscalar(axes)):
        raise ValueError(f"axes must be None, an integer or a sequence of integers, not {axes!r}")
    indices = [axis_index(axis, rank) for axis in (axes if np.iterable(axes) else [axes])]
    if len(set(indices)) < len(indices):
        raise ValueError(f"axes must be unique, but are {axes!r}")
    return indices


def for_each_axis(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if np.iterable(value) and not isinstance(value, str) else [value] * count
    if len(values) != count:
        rule = "a sequence argument must have length equal to input rank, or to len(axes)"
        raise RuntimeError(f"{name} has {len(values)} entries, and needs {count}; {rule}")
    return values


def slide(axis: int, taps: int, mode: Any, origin: Any = 0, *, flipped: bool = False) -> Slide:
    """Return how a window is centred along an axis. `flipped` is for a convolution's reversed weights."""
    before = taps // 2 + operator.index(origin)
    if not 0 <= before < taps:
        raise ValueError(f"origin must be from {-(taps // 2)} to {(taps - 1) // 2} for {taps} weights, not {origin}")
    if not isinstance(mode, str) or mode not in _BORDERS:
        raise RuntimeError(f"the boundary mode {mode!r} is not supported; the modes are {', '.join(_BORDERS)}")
    return Slide(axis, taps - 1 - before if flipped else before, _BORDERS[mode])
