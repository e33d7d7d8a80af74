"""The tables that the pooling and resizing kernels walk."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import ceil_div, round_up
from topi.core.layout import Layout
from topi.core.sampling import Adaptive, Sampler, Sliding, Taps
from topi.core.tensor import Tensor, TensorWorkload
from topi.kernels.combining import MOST_FLOAT32_TERMS, Combining, rounding_of, steps_table
from topi.kernels.launch import TensorRun, run_jobs
from topi.kernels.patches import widest
from topi.kernels.relayout import relayout
from topi.kernels.resample import (
    SLACK,
    WINDOW,
    Axis,
    Chunk,
    Picking,
    Plan,
    Unrolling,
    pick_pixels,
    resample_channels,
    resample_pixels,
)
from topi.runtime.jit import Compiled
from topi.runtime.memory import Tables
from topi.runtime.threads import Job
from topi.simd.trace import held_type
from topi.simd.types import Address
from topi.simd.values import FLOAT32, FLOAT64, INT32

# A band's rows stay in L1 between the two passes.
BAND_BYTES = 16 << 10
CHUNK_ELEMENTS = 2048
ITEM_ELEMENTS = 16384
MOST_WINDOWS = 3
MOST_UNROLLED = 7  # taps along an axis
# The most elements of a row that one window may cover, if rows are staged.
MOST_REACH = 16384


class Image(NamedTuple):
    """A tensor as (planes, depth, height, width, channels)."""

    planes: int
    samplers: tuple[Sampler, ...]
    channels: int
    repeats: int  # each row of the result is written this many times


def image_of(workload: TensorWorkload) -> Image | None:
    """None unless the spatial axes are consecutive dimensions, in order and not blocked."""
    layout, shape, space = workload.data.layout, workload.data.shape, workload.details.space
    first = layout.index_of(space[0])
    if space not in layout.name or any(dim.axis in space for dim in layout.dimensions if dim.factor):
        return None
    depth, height, width = [Sliding(), Sliding(), *workload.details.samplers][-3:]
    repeats, rest = divmod(height.out_size, height.size)
    if workload.details.method == "nearest" and not rest and repeats <= MOST_UNROLLED and _repeats_rows(height):
        height = Sliding(height.size, height.size)
    else:
        repeats = 1
    return Image(math.prod(shape[:first]), (depth, height, width), math.prod(shape[first + len(space) :]), repeats)


def _repeats_rows(height: Sampler) -> bool:
    rows = np.arange(height.out_size)
    return np.array_equal(height.taps(rows).first, rows * height.size // height.out_size)


def row_reach(image: Image) -> int:
    """The elements of a row that a window, or the step from one window to the next, covers."""
    width = image.samplers[2]
    return image.channels * max(min(width.size, width.most_taps * width.step), width.size // width.out_size)


def _combining(workload: TensorWorkload, image: Image, least_bytes: int) -> Combining:
    method, [source], result = workload.details.method, workload.dtypes, workload.out_dtype
    working = held_type(result)
    if method in ("mean", "linear"):
        long = math.prod(sampler.most_taps for sampler in image.samplers) > MOST_FLOAT32_TERMS
        working = FLOAT64 if long or result == FLOAT64 else FLOAT32
    elif working.itemsize < least_bytes:
        working = INT32
    return Combining(method, source, working, result, rounding_of(working, result, workload.details.steps))


class _Shared(Tables):
    """Keeps equal tables once, so that a long row's chunks share theirs."""

    def __init__(self) -> None:
        super().__init__()
        self._known: dict[bytes, Address] = {}

    def add(self, rows: Any, dtype: Any = np.int64) -> Address:
        key = np.array(rows, dtype).tobytes()
        if key not in self._known:
            self._known[key] = super().add(rows, dtype)
        return self._known[key]


def _axis(taps: Taps, step: int, how: Combining, tables: Tables) -> Address:
    reaches, factors = tables.add(np.stack(taps[:2], axis=1)), tables.add(taps.factors, how.working)
    return tables.add(Axis(reaches, factors, len(taps.first), step))


def _chunks(image: Image, columns: int) -> Iterator[tuple[Taps, Chunk]]:
    """Each chunk's taps, in elements from its first input; and the chunk without its tables."""
    width, channels = image.samplers[2], image.channels
    cuts = [*range(0, max(1, width.out_size - columns + 1), columns), width.out_size]
    for start, end in itertools.pairwise(cuts):
        taps = width.taps(np.arange(start, end))
        low, high = taps.first.min(), (taps.first + np.maximum(taps.counts - 1, 0) * width.step).max() + 1
        extents = (int(n) * channels for n in (low, high - low, start, end - start))
        yield taps._replace(first=(taps.first - low) * channels), Chunk(*extents, 0, 0)  # type: ignore[call-arg]


def _run(
    workload: TensorWorkload,
    image: Image,
    how: Combining,
    kernel: Compiled,
    chunks: list[Chunk],
    band_rows: int,
    tables: Tables,
    pitch: int = 0,
) -> TensorRun:
    depth, height, width = image.samplers
    row_step, rows = width.size * image.channels, image.planes * depth.out_size * height.out_size
    vertical = []
    for sampler, step in [(depth, height.size * row_step), (height, row_step)]:
        taps = sampler.taps(np.arange(sampler.out_size))
        vertical.append(_axis(taps._replace(first=taps.first * step), sampler.step * step, how, tables))
    band_rows, steps = max(1, min(rows, band_rows)), workload.details.steps
    plan = Plan(
        depth=vertical[0],
        height=vertical[1],
        chunks=tables.add(chunks),
        chunk_count=len(chunks),
        rows=rows,
        band_rows=band_rows,
        channels=image.channels,
        plane_step=depth.size * height.size * row_step,
        out_row_step=width.out_size * image.channels * image.repeats,
        pitch=pitch,
        steps=steps_table(how, steps, tables),
    )
    scratch = (
        pitch
        and (
            band_rows
            + 16
            + band_rows * pitch
            + 2 * SLACK
            + width.most_taps * min(width.step, width.size) * image.channels
        )
        * how.working.itemsize
    )
    cycles = rows * plan.out_row_step * (1 + math.prod(sampler.most_taps for sampler in image.samplers)) / 6
    job = Job(kernel, plan, tables, ceil_div(rows, band_rows) * len(chunks), cycles, scratch)
    return run_jobs(workload, [job], steps.output_zero_point if steps else 0)


def _unrolling(workload: TensorWorkload, image: Image, most: int) -> Unrolling:
    counts = [sampler.most_taps for sampler in image.samplers[len(workload.details.space) < 3 :]]
    regular = not isinstance(image.samplers[2], Adaptive) and max(counts) <= MOST_UNROLLED and math.prod(counts) <= most
    *vertical, across = (count * regular for count in counts)
    return Unrolling(tuple(vertical), across, image.repeats)


def channel_lanes(workload: TensorWorkload) -> TensorRun:
    image, tables = image_of(workload), _Shared()
    assert image
    how, step = _combining(workload, image, 1), image.samplers[2].step * image.channels
    native = workload.target.vector_bytes // how.working.itemsize
    taps, lanes = math.prod(sampler.most_taps for sampler in image.samplers), widest(image.channels, native, 4 * native)
    columns = max(64, 4 * ITEM_ELEMENTS // image.channels // taps)
    chunks = [chunk._replace(columns=_axis(taps, step, how, tables)) for taps, chunk in _chunks(image, columns)]
    kernel = resample_channels(how, _unrolling(workload, image, 9), lanes, lanes == image.channels)
    return _run(workload, image, how, kernel, chunks, 4 * ITEM_ELEMENTS // (chunks[0].length * taps), tables)


def _stride(image: Image) -> int:
    """Between the windows of neighbouring elements of a row, if it is 1 or 2 and they stay near the row."""
    width, channels = image.samplers[2], image.channels
    if (
        not isinstance(width, Sliding)
        or width.stride > 1 + (channels == 1)
        or width.kernel > min(width.most_taps, MOST_UNROLLED)
    ):
        return 0
    return width.stride * ((max(width.padding) + width.kernel * width.step) * channels + 2 * WINDOW <= SLACK)


class _Vectors(NamedTuple):
    """A chunk's elements, a vector to each row of these arrays."""

    chunk: Chunk
    starts: Array  # of each lane's window, which begins on the padding if it is read by stride
    first_taps: Array
    counts: Array
    factors: Array


def _vectors(image: Image, lanes: int, stride: int) -> Iterator[_Vectors]:
    width: Any = image.samplers[2]
    channels = image.channels
    columns = max(WINDOW, min(CHUNK_ELEMENTS, CHUNK_ELEMENTS * width.out_size // width.size) // channels)
    for taps, chunk in _chunks(image, columns):
        elements = np.minimum(np.arange(0, chunk.length, lanes), chunk.length - lanes)[:, np.newaxis] + np.arange(lanes)
        pixel, channel = np.divmod(elements, channels)
        starts = first = taps.first[pixel] + channel
        if stride:
            starts = (chunk.out_at + elements) * stride - width.padding[0] * channels - chunk.source_at
        skipped = (first - starts) // (width.step * channels)
        yield _Vectors(chunk, starts, skipped, taps.counts[pixel], taps.factors[pixel].swapaxes(1, 2))


def pixel_lanes(workload: TensorWorkload, permutes: bool = False) -> TensorRun:
    """`permutes` says that AVX2's permutation may be used."""
    image, tables = image_of(workload), _Shared()
    assert image
    how, width, stride = _combining(workload, image, 4), image.samplers[2], _stride(image)
    native, picks = workload.target.vector_bytes // how.working.itemsize, how.method == "nearest"
    lanes = widest(width.out_size * image.channels, native, min(native, WINDOW))
    spans, farthest, masks = [], 0, False
    for each in _vectors(image, lanes, stride):
        spans.append(each.chunk.span)
        farthest = max(farthest, int(np.ptp(each.starts, axis=1).max()))
        masks = masks or bool((each.counts < width.most_taps).any())
    windows = farthest // WINDOW + 1
    permutes &= not stride and how.working.itemsize == 4 and not (picks and min(spans) < windows * WINDOW)
    picking = Picking(lanes, stride, windows * (permutes and windows <= min(MOST_WINDOWS, lanes // 2)), masks)
    chunks = []
    for chunk, starts, first_taps, counts, factors in _vectors(image, lanes, stride):
        at = starts.min(axis=1)
        if picks:  # it reads the data itself, so its windows must end with the row
            at = np.minimum(at, chunk.span - picking.windows * WINDOW)
        numbers = np.stack([starts - at[:, np.newaxis], first_taps, first_taps + counts], axis=1)
        columns = _axis(Taps(at, (first_taps + counts).max(axis=1), factors), width.step * image.channels, how, tables)
        # A permutation loads a whole window of offsets.
        chunks.append(chunk._replace(columns=columns, lanes=tables.add(np.append(numbers, [0] * WINDOW), INT32)))
    unrolling = _unrolling(workload, image, MOST_UNROLLED**2)
    if picks:
        kernel = pick_pixels(how, unrolling, picking)
        return _run(workload, image, how, kernel, chunks, ITEM_ELEMENTS // chunks[0].length, tables)
    if stride:
        unrolling = unrolling._replace(across=width.most_taps)
    kernel, pitch = (
        resample_pixels(how, unrolling, widest(min(spans), native, 4 * native), picking),
        round_up(max(spans), 8),
    )
    band_rows = BAND_BYTES // (max(pitch, chunks[0].length // 2) * how.working.itemsize)
    return _run(workload, image, how, kernel, chunks, band_rows, tables, pitch)


def through_planar(plan: Callable[[TensorWorkload], TensorRun], workload: TensorWorkload) -> TensorRun:
    """Runs `plan` on a channels-first copy."""
    layout, target = Layout("NC" + workload.details.space), workload.target
    source, result = Tensor.of(layout, workload.data.extents), Tensor.of(layout, workload.out.extents)
    planar = plan(dataclasses.replace(workload, inputs=(source,), out=result))
    fill = workload.details.steps.output_zero_point if workload.details.steps else 0

    def run(data: Array, out: Array) -> None:
        staged = np.empty(result.shape, workload.out_dtype)
        planar(relayout(data, workload.data.layout, layout, source.extents, target), staged)
        relayout(staged, layout, workload.out.layout, result.extents, target, fill=fill, out=out)

    return run
