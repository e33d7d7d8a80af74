"""The plans of the operators that only move elements. Their inputs may have any strides."""

import numpy as np

from topi.core.arrays import Array, is_dense
from topi.core.dtypes import as_element
from topi.core.tensor import Tensor, TensorWorkload
from topi.kernels.boxes import boxes, whole
from topi.kernels.launch import TensorRun
from topi.kernels.relayout import Margin, Relayout, place


def _along(tensor: Tensor, axis: str, indices: Array) -> tuple:
    """What indexes an array at these logical indices of one axis."""
    return tuple(
        slice(None) if dim.axis != axis else indices // dim.place % dim.factor if dim.factor else indices // dim.place
        for dim in tensor.layout.dimensions
    )


def _borders(workload: TensorWorkload) -> list[tuple[tuple, tuple]]:
    """For each padded axis in turn: the padding, and the cells of the result that it repeats."""
    borders = []
    for axis, before in workload.details.origins[0]:
        size = workload.data.extents[axis]
        outside = np.r_[:before, before + size : workload.out.extents[axis]]
        if len(outside):
            at, mode = outside - before, workload.details.pad_mode
            period = max(1, 2 * size - 2 * (mode == "reflect"))
            mirrored = np.minimum(at % period, period - (mode == "symmetric") - at % period)
            inside = {"edge": np.clip(at, 0, size - 1), "wrap": at % size}.get(mode, mirrored)
            borders.append((_along(workload.out, axis, outside), _along(workload.out, axis, inside + before)))
    return borders


def plan(workload: TensorWorkload) -> TensorRun:
    details, result, target = workload.details, workload.out, workload.target
    origins = [dict(origin) for origin in details.origins]
    moves = [
        Relayout(boxes([part.view, result.view], whole(part.extents), origin), target)
        for part, origin in zip(workload.inputs, origins, strict=True)
    ]
    fills = [(Margin(result.layout, result.extents, target), as_element("fill", details.fill, workload.out_dtype))]
    borders = _borders(workload) if details.pad_mode not in ("", "constant") else []
    if details.pad_mode == "constant":
        inside = {axis: range(origins[0][axis], origins[0][axis] + n) for axis, n in workload.data.extents.items()}
        value = as_element("pad_value", details.pad_value, workload.out_dtype)
        fills.append((Margin(result.layout, result.extents, target, inside), value))
    pieces, fills = list(zip(workload.inputs, origins, moves, strict=True)), [fill for fill in fills if fill[0]]

    def run(*arrays: Array) -> None:
        out = arrays[-1]
        for array, (part, origin, move) in zip(arrays, pieces, strict=False):
            if is_dense(array):
                move(array, out)
            else:
                place(array, part, out, result, origin, target)
        for border, source in borders:
            out[border] = out[source]
        for margin, value in fills:
            margin.fill(out, value)

    job = None if len(moves) > 1 or borders or fills else moves[0].only_job(workload.dtypes[0], workload.out_dtype)
    if not job:
        return run
    # The usual `layout_transform`, which should take little longer than a copy.
    return lambda data, out: job.run(data, None, None, None, out) if is_dense(data) else run(data, out)
