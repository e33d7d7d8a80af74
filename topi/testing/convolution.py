"""Convolution by slicing. Dilation holes and other groups are never multiplied, so NaN spreads as it should."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topi.testing.elements import activate
from topi.testing.layout import Array, layout_transform

__all__ = ["conv", "conv_transpose", "dense"]


def conv(
    data: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    method: str = "numpy",
    padding_mode: Any = "constant",
    **attrs: Any,
) -> Array:
    """Return what `topi.conv1d`, `conv2d` or `conv3d` gives, in float64 or int64.

    It takes strides, padding, dilation, groups, the three layouts, sizes, residual and activation.
    `method="scipy"` sums with `scipy.signal.correlate`, which is far slower.
    """
    sums = {"numpy": _sum_by_taps, "scipy": _sum_by_scipy}[method]

    def convolve(x: Array, w: Array, strides: list[int], padding: Any, dilation: list[int], groups: int) -> Array:
        reach = (np.array(w.shape[2:]) - 1) * dilation + 1
        size = np.array(x.shape[2:])
        same = np.maximum(0, (-(-size // strides) - 1) * strides + reach - size)
        x = np.pad(x, [(0, 0), (0, 0), *padding_ends(padding, same)], padding_mode)
        pairs = zip(np.split(x, groups, axis=1), np.split(w, groups), strict=True)
        full = np.array(x.shape[2:]) - reach + 1
        return np.concatenate([sums(x, w, full, strides, dilation) for x, w in pairs], axis=1)

    return _in_layouts(convolve, False, data, weight, bias, **attrs)


def conv_transpose(
    data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, *, output_padding: Any = 0, **attrs: Any
) -> Array:
    """Return what the transposed convolutions give: each input, times the kernel, is added into the output."""

    def convolve(x: Array, w: Array, strides: list[int], padding: Any, dilation: list[int], groups: int) -> Array:
        size = np.array(x.shape[2:])
        full = (size - 1) * strides + (np.array(w.shape[2:]) - 1) * dilation + 1 + output_padding
        out = np.zeros((len(x), groups, w.shape[1], *np.maximum(full, size * strides)), x.dtype)
        x, w = x.reshape(len(x), groups, len(w) // groups, *size), w.reshape(groups, -1, *w.shape[1:])
        for tap in np.ndindex(w.shape[3:]):
            elements = _tap_slices(tap, dilation, (size - 1) * strides + 1, strides)
            out[(..., *elements)] += np.einsum("ngi...,gio->ngo...", x, w[(..., *tap)])
        kept = [slice(a, n - b) for n, (a, b) in zip(full, padding_ends(padding, full - size * strides), strict=True)]
        return out.reshape(len(x), groups * w.shape[2], *out.shape[3:])[(..., *kept)]

    return _in_layouts(convolve, True, data, weight, bias, **attrs)


def dense(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, **attrs: Any) -> Array:
    """Return what `topi.dense` gives."""
    attrs = {"data_layout": "NC", "kernel_layout": "OI", **attrs}
    if attrs["data_layout"] == "NC" and np.ndim(data) != 2:
        *batch_shape, features = np.shape(data)
        if attrs.get("residual") is not None:
            attrs["residual"] = np.reshape(attrs["residual"], (-1, np.shape(attrs["residual"])[-1]))
        rows = dense(np.reshape(data, (-1, features)), weight, bias, **attrs)
        return rows.reshape(*batch_shape, rows.shape[1])
    return _in_layouts(lambda x, w, *_: np.einsum("ni,oi->no", x, w), False, data, weight, bias, **attrs)


def _tap_slices(tap: tuple[int, ...], dilation: list[int], extents: Array, strides: list[int]) -> list[slice]:
    return [slice(k * d, k * d + n, s) for k, d, n, s in zip(tap, dilation, extents, strides, strict=True)]


def _sum_by_taps(x: Array, w: Array, full: Array, strides: list[int], dilation: list[int]) -> Array:
    out: Any = 0
    for tap in np.ndindex(w.shape[2:]):
        out = out + np.einsum("ni...,oi->no...", x[(..., *_tap_slices(tap, dilation, full, strides))], w[(..., *tap)])
    return out


def _sum_by_scipy(x: Array, w: Array, full: Array, strides: list[int], dilation: list[int]) -> Array:
    from scipy.signal import correlate

    out = np.zeros((len(x), len(w), *full), x.dtype)
    # A dilated kernel is an ordinary one on each lattice of elements that are `dilation` apart.
    for image, channel, *start in np.ndindex(len(x), len(w), *np.minimum(dilation, full)):
        lattice = [slice(first, None, step) for first, step in zip(start, dilation, strict=True)]
        out[(image, channel, *lattice)] = correlate(x[(image, ..., *lattice)], w[channel], "valid", "direct")[0]
    return out[(..., *[slice(None, None, step) for step in strides])]


def padding_ends(padding: Any, same_totals: Array) -> list[tuple[int, int]]:
    """Return the padding before and after each axis."""
    rank = len(same_totals)
    if not isinstance(padding, str):
        widths = np.resize(padding, 2 * rank)
        return list(zip(widths[:rank], widths[rank:], strict=True))
    if padding.upper() == "VALID":
        return [(0, 0)] * rank
    odd_first = {"SAME": 0, "SAME_UPPER": 0, "SAME_LOWER": 1}[padding.upper()]
    befores = np.maximum(0, (same_totals + odd_first) // 2)
    return list(zip(befores, same_totals - befores, strict=True))


def usual_kernel_layout(data_layout: str, space: str, transposed: bool) -> str:
    primal = "".join(filter(str.isupper, data_layout))
    if transposed:
        return "IO" + space
    return space + "IO" if primal.endswith("C") or primal == space + "CN" else "OI" + space


def _in_layouts(
    convolve: Any,
    transposed: bool,
    data: Any,
    weight: Any,
    bias: Any,
    *,
    strides: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_layout: Any = None,
    kernel_layout: Any = None,
    out_layout: Any = None,
    sizes: Mapping[str, int] | None = None,
    residual: Any = None,
    activation: Any = None,
) -> Array:
    """Call `convolve` on plain channels-first arrays, then apply the bias, the residual and the activation."""
    data, weight, sizes = np.asarray(data), np.asarray(weight), dict(sizes or {})
    wide = np.float64 if "f" in (data.dtype.kind, weight.dtype.kind) else np.int64
    data_layout = str(data_layout or "NC" + "DHW"[5 - data.ndim :])
    space = "".join(axis for axis in "DHW" if axis in data_layout)
    plain, plain_kernel = "NC" + space, ("IO" if transposed else "OI") + space
    kernel_layout = kernel_layout or usual_kernel_layout(data_layout, space, transposed)

    x = layout_transform(data, data_layout, plain, sizes=sizes).astype(wide)
    in_share, out_share = (1, groups) if transposed else (groups, 1)
    weight_sizes = {"I": x.shape[1] // in_share} | ({"O": sizes["O"] // out_share} if "O" in sizes else {})
    w = layout_transform(weight, kernel_layout, plain_kernel, sizes=weight_sizes).astype(wide)
    strides, dilation = (np.resize(value, len(space)).tolist() for value in (strides, dilation))
    with np.errstate(invalid="ignore"):
        out = convolve(x, w, strides, padding, dilation, groups)
        if bias is not None:
            out = out + np.reshape(bias, (-1,) + (1,) * len(space)).astype(wide)
        if residual is not None:
            extents = dict(zip(plain, out.shape, strict=True))
            out = out + layout_transform(residual, out_layout or data_layout, plain, sizes=extents).astype(wide)
        return layout_transform(activate(out, activation), plain, out_layout or data_layout)
