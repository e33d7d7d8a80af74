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
from topi.core.sampling import Sampler, Sliding, Taps
from topi.core.tensor import Tensor, TensorWorkload
from topi.kernels.combining import MOST_FLOAT32_TERMS, Combining, rounding_of, steps_table
from topi.kernels.launch import TensorRun, run_jobs
from topi.kernels.patches import widest
from topi.kernels.relayout import relayout
from topi.kernels.resample import WINDOW, Axis, Chunk, Plan, resample_channels, resample_pixels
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
# The most elements of a row that one window may cover, if rows are staged.
MOST_REACH = 16384


class Image(NamedTuple):
    """A tensor as (planes, depth, height, width, channels)."""

    planes: int
    samplers: tuple[Sampler, ...]
    channels: int


def image_of(workload: TensorWorkload) -> Image | None:
    """None unless the spatial axes are consecutive dimensions, in order and not blocked."""
    layout, shape, space = workload.data.layout, workload.data.shape, workload.details.space
    first = layout.index_of(space[0])
    if space not in layout.name or any(dim.axis in space for dim in layout.dimensions if dim.factor):
        return None
    samplers = (*[Sliding()] * (3 - len(space)), *workload.details.samplers)
    return Image(math.prod(shape[:first]), samplers, math.prod(shape[first + len(space) :]))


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
        out_row_step=width.out_size * image.channels,
        pitch=pitch,
        steps=steps_table(how, steps, tables),
    )
    scratch = pitch and (band_rows + 16 + (band_rows + 1) * pitch + MOST_WINDOWS * WINDOW) * how.working.itemsize
    cycles = rows * plan.out_row_step * (1 + math.prod(sampler.most_taps for sampler in image.samplers)) / 6
    job = Job(kernel, plan, tables, ceil_div(rows, band_rows) * len(chunks), cycles, scratch)
    return run_jobs(workload, [job], steps.output_zero_point if steps else 0)


def _is_deep(workload: TensorWorkload) -> bool:
    return len(workload.details.space) == 3


def channel_lanes(workload: TensorWorkload) -> TensorRun:
    image, tables = image_of(workload), _Shared()
    assert image
    how, step = _combining(workload, image, 1), image.samplers[2].step * image.channels
    lanes = workload.target.vector_bytes // how.working.itemsize
    taps = math.prod(sampler.most_taps for sampler in image.samplers)
    columns = max(64, 4 * ITEM_ELEMENTS // image.channels // taps)
    chunks = [chunk._replace(columns=_axis(taps, step, how, tables)) for taps, chunk in _chunks(image, columns)]
    kernel = resample_channels(how, widest(image.channels, lanes, 4 * lanes), _is_deep(workload))
    return _run(workload, image, how, kernel, chunks, 4 * ITEM_ELEMENTS // (chunks[0].length * taps), tables)


def pixel_lanes(workload: TensorWorkload, permutes: bool = False) -> TensorRun:
    """`permutes` says that AVX2's permutation may be used."""
    image, tables = image_of(workload), _Shared()
    assert image
    how, width, channels = _combining(workload, image, 4), image.samplers[2], image.channels
    native = workload.target.vector_bytes // how.working.itemsize
    columns = max(WINDOW, min(CHUNK_ELEMENTS, CHUNK_ELEMENTS * width.out_size // width.size) // channels)
    lanes, chunks, farthest = widest(width.out_size * channels, native, min(native, WINDOW)), [], 0
    for taps, chunk in _chunks(image, columns):
        starts = np.minimum(np.arange(0, chunk.length, lanes), chunk.length - lanes)
        pixel, channel = np.divmod(starts[:, np.newaxis] + np.arange(lanes), channels)
        first, counts = taps.first[pixel] + channel, taps.counts[pixel]
        offsets = first - first.min(axis=1, keepdims=True)
        vectors = Taps(first.min(axis=1), counts.max(axis=1), taps.factors[pixel].swapaxes(1, 2))
        # A permutation reads a whole window of offsets.
        table = tables.add([*np.stack([offsets, counts], axis=1).flat, *[0] * WINDOW], INT32)
        chunks.append(chunk._replace(columns=_axis(vectors, width.step * channels, how, tables), lanes=table))
        farthest = max(farthest, int(offsets.max()))
    windows = farthest // WINDOW + 1
    windows *= permutes and how.working.itemsize == 4 and windows <= min(MOST_WINDOWS, lanes // 2)
    spans = [chunk.span for chunk in chunks]
    kernel = resample_pixels(how, widest(min(spans), native, 4 * native), lanes, windows, _is_deep(workload))
    pitch = round_up(max(spans), 8)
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
