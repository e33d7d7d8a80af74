"""Checks on the arrays that a user passes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from topi.core.attributes import Shape
from topi.core.capacity import check_room
from topi.core.errors import DTypeError, ShapeError

Array = NDArray[Any]
DENSE = 0x101  # NumPy's flags for C-contiguous and aligned


def as_array(name: str, value: Any) -> Array:
    """A plain ndarray for anything array-like; a view where that is possible."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ndarray) and np.any(getattr(value, "_mask", False)):
        raise ValueError(f"{name} has masked values; say what they stand for with .filled(value)")
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ShapeError(f"{name} is not a rectangular array: {error}") from None


def check_out(out: Any, shape: Shape, dtype: np.dtype) -> Array:
    """`out` as a plain ndarray, since a subclass may say anything of itself."""
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a numpy.ndarray, not {type(out).__name__}")
    out = np.asarray(out)
    if out.shape != shape:
        raise ShapeError(f"out has shape {out.shape}, but the result has shape {shape}")
    if out.dtype != dtype:
        raise DTypeError(f"out has type {out.dtype}, but the result has type {dtype}; see out_dtype")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if not out.flags.c_contiguous and _may_repeat_cells(out):
        raise ValueError("out is a broadcast or overlapping view, whose cells share memory")
    return out


def _may_repeat_cells(array: Array) -> bool:
    reach = array.itemsize
    for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if extent > 1 and stride < reach:
            return True
        reach += stride * (extent - 1)
    return False


def check_result(out: Any, shape: Shape, dtype: np.dtype) -> None:
    """Planning takes longer the larger the result, so this comes first."""
    if out is None:
        check_room("the result", shape, dtype)
    else:
        check_out(out, shape, dtype)


def native(dtype: np.dtype) -> np.dtype:
    """Byte order is no part of an operand's type."""
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def is_dense(array: Array) -> bool:
    """Whether a kernel can address the array from its shape alone."""
    return array.flags.num & DENSE == DENSE


def read_only(array: Array, dtype: np.dtype) -> Array:
    view = dense(array, dtype).view()
    view.flags.writeable = False
    return view


def dense(array: Array, dtype: np.dtype) -> Array:
    """The array itself if it is dense and of this type, or else a copy that is."""
    if array.dtype == dtype and is_dense(array):
        return array
    check_room("an operand's copy", array.shape, dtype)
    return np.array(array, dtype, order="C")
