"""The plans of the operators that only move elements. Their inputs may have any strides."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from topi.core.arrays import Array, is_contiguous
from topi.core.borders import repeated_indices
from topi.core.dtypes import as_element
from topi.core.tensor import Tensor, TensorWorkload
from topi.kernels.common.boxes import boxes, whole
from topi.kernels.common.launch import TensorRun
from topi.kernels.movement.relayout import Margin, Relayout, place


def _index_along(tensor: Tensor, axis: str, indices: Array) -> tuple:
    """Return the NumPy index that selects these logical indices of one axis."""
    return tuple(
        slice(None) if dim.axis != axis else indices // dim.place % dim.factor if dim.factor else indices // dim.place
        for dim in tensor.layout.dimensions
    )


def _padding(workload: TensorWorkload) -> Callable[[Array], None]:
    """Return the function that writes the padding of a result, once the data is in its place."""
    details, result, sizes = workload.details, workload.out, workload.data.extents
    if details.pad_mode == "constant":
        inside = {axis: range(before, before + sizes[axis]) for axis, before in details.origins[0]}
        margin = Margin(result.layout, result.extents, workload.target, inside)
        return partial(margin.fill, value=as_element("pad_value", details.pad_value, workload.out_dtype))
    borders = []
    for axis, before in details.origins[0]:
        if len(outside := np.r_[:before, before + sizes[axis] : result.extents[axis]]):
            repeated = before + repeated_indices(outside - before, sizes[axis], details.pad_mode)
            borders.append((_index_along(result, axis, outside), _index_along(result, axis, repeated)))

    def repeat(out: Array) -> None:
        for border, source in borders:
            out[border] = out[source]

    return repeat


def plan(workload: TensorWorkload) -> TensorRun:
    result, target = workload.out, workload.target
    parts = [
        (part, dict(origin), Relayout(boxes([part.view, result.view], whole(part.extents), dict(origin)), target))
        for part, origin in zip(workload.inputs, workload.details.origins, strict=True)
    ]
    pad = _padding(workload) if workload.details.pad_mode else None

    def run(*arrays: Any) -> None:
        out = arrays[-1]
        for array, (part, origin, move) in zip(arrays, parts, strict=False):
            if array is None:  # A graph has computed this part in its place.
                continue
            if is_contiguous(array):
                move(array, out)
            else:
                place(array, part, out, result, origin, target)
        if pad:
            pad(out)

    if len(parts) == 1 and not pad and (job := parts[0][-1].only_job(workload.dtypes[0], workload.out_dtype)):
        # This is the usual `layout_transform`, which should take little longer than a copy.
        return lambda data, out: job.run(data, out) if is_contiguous(data) else run(data, out)
    return run
