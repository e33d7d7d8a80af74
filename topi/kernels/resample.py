"""The kernels of pooling and resizing, on a tensor seen as (planes, depth, height, width, channels).

Tables give the inputs of each output along each axis, so padding is neither stored nor read. A work
item is a band of output rows, by a chunk of their columns.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from topi.kernels.combining import Combining, conversions
from topi.kernels.patches import cover
from topi.runtime.jit import variants
from topi.runtime.pool import Call
from topi.runtime.threads import traced_kernel
from topi.simd.trace import Cells, Variable, read, steps
from topi.simd.types import Address
from topi.simd.values import INT32, Values, gathered, multiply_add, permuted_avx2, smaller, where

WINDOW = 8  # lanes that one permutation picks from


class Reach(NamedTuple):
    """`taps` inputs from `at`. The factors of `sampling.Taps` are in a table beside this one."""

    at: int
    taps: int


class Axis(NamedTuple):
    reaches: Address
    factors: Address
    outputs: int
    step: int  # between taps


class Chunk(NamedTuple):
    source_at: int
    span: int  # of the input elements that it reads in a row
    out_at: int
    length: int  # of its outputs in a row, in elements
    columns: Address  # an `Axis`, whose outputs are pixels or vectors
    lanes: Address  # for each vector, as int32: each lane's offset from its reach, and then each lane's taps


class Plan(NamedTuple):
    depth: Address  # an `Axis`
    height: Address
    chunks: Address
    chunk_count: int
    rows: int  # in all planes
    band_rows: int
    channels: int
    plane_step: int
    out_row_step: int
    pitch: int  # of the rows in scratch
    steps: Address


class _Level(NamedTuple):
    """One output's taps along one axis."""

    taps: Values
    step: Values
    factors: Cells


def _level(axis: Axis, output: Values, how: Combining) -> tuple[Values, _Level]:
    reach = read(Reach, axis.reaches, output)
    return reach.at, _Level(reach.taps, axis.step, Cells(axis.factors, how.working) + 2 * output)  # type: ignore[arg-type]


def _each_row(call: Call, plan: Any, band: Values, how: Combining, deep: bool) -> Iterator[Any]:
    """Yields a row's place in its band, where its inputs start, its vertical taps, and where it goes."""
    depth, height, first = read(Axis, plan.depth), read(Axis, plan.height), band * plan.band_rows
    above, row_y = Variable(first // height.outputs), Variable(first % height.outputs)
    for index in steps(0, smaller(plan.band_rows, plan.rows - first)):
        plane, y = above.get(), row_y.get()
        levels = [_level(height, y, how)]
        if deep:
            plane, levels = plane // depth.outputs, [_level(depth, plane % depth.outputs, how), *levels]
        source = Cells(call.data, how.source) + (plane * plan.plane_step + sum(at for at, _ in levels))
        out = Cells(call.out, how.result) + (first + index) * plan.out_row_step
        yield index, source, [level for _, level in levels], out
        wraps = y + 1 == height.outputs
        above.set(where(wraps, above.get() + 1, above.get()))
        row_y.set(where(wraps, 0, y + 1))


def _combined(
    how: Combining, load: Callable[..., Values], source: Cells, levels: Sequence[_Level], lanes: int
) -> Values:
    if how.method == "nearest":
        return load(source, lanes)
    total = Variable(how.identity(lanes))

    def walk(cells: Cells, levels: Sequence[_Level], weight: Any) -> None:
        if levels:
            for tap in steps(0, levels[0].taps):
                weighted = weight * levels[0].factors[tap] if how.method == "linear" else None
                walk(cells + tap * levels[0].step, levels[1:], weighted)
        else:
            total.set(_take(how, load(cells, lanes), weight, total.get()))

    walk(source, levels, 1)
    return total.get()


def _take(how: Combining, values: Values, weight: Any, total: Values) -> Values:
    return multiply_add(values, weight, total) if how.method == "linear" else how.formula(values, total)


def _divisor(levels: Sequence[_Level]) -> Any:
    return levels[0].factors[0] * _divisor(levels[1:]) if levels else 1


@variants()
def resample_channels(how: Combining, lanes: int, deep: bool) -> Callable[..., None]:
    """Lanes are channels, and each output pixel combines its whole window."""

    def resample(call: Call, item: Values, scratch: Values) -> None:
        plan = read(Plan, call.plan)
        chunk, (load, finish) = read(Chunk, plan.chunks, item % plan.chunk_count), conversions(how, plan.steps)
        width = read(Axis, chunk.columns)
        for _, source, vertical, out in _each_row(call, plan, item // plan.chunk_count, how, deep):
            for x in steps(0, width.outputs):
                at, across = _level(width, x, how)
                for channel in cover(plan.channels, lanes):
                    total = _combined(how, load, source + (chunk.source_at + at + channel), [*vertical, across], lanes)
                    if how.method == "mean":
                        total /= _divisor([*vertical, across])
                    (out + (chunk.out_at + x * plan.channels + channel)).store(finish(total))

    return traced_kernel(resample)


def _picker(offsets: Cells, lanes: int, windows: int) -> Callable[[Cells], Values]:
    """From where the offsets count from, to the elements at them."""
    if not windows:
        each = [offsets[lane] for lane in range(lanes)]
        return lambda cells: gathered([cells[offset] for offset in each])
    wanted = offsets.load(WINDOW)

    def pick(cells: Cells) -> Values:
        picked = permuted_avx2(cells.load(WINDOW), wanted)
        for start in range(WINDOW, windows * WINDOW, WINDOW):
            picked = where(wanted < start, picked, permuted_avx2((cells + start).load(WINDOW), wanted))
        return picked.pick(range(lanes))

    return pick


@variants()
def resample_pixels(how: Combining, run: int, lanes: int, windows: int, deep: bool) -> Callable[..., None]:
    """Lanes are a row's elements. Rows are combined into scratch, `run` elements at a time, and then columns.

    A lane's inputs are picked from `windows` consecutive vectors, or loaded one by one if that is 0.
    Lanes with fewer taps than others read on, at most a row past the last, and drop what they get.
    """

    def combine_columns(row: Cells, vector: Any, width: Any, pick: Any, counts: Values, factors: Cells) -> Values:
        if how.method == "nearest":
            return pick(row + vector.at)
        total, nothing = Variable(how.identity(lanes)), how.identity(lanes)
        for tap in steps(0, vector.taps):
            values = where(counts > tap.to(INT32), pick(row + (vector.at + tap * width.step)), nothing)
            total.set(_take(how, values, (factors + tap * lanes).load(lanes), total.get()))
        return total.get()

    def resample(call: Call, item: Values, scratch: Values) -> None:
        plan = read(Plan, call.plan)
        chunk, (load, finish) = read(Chunk, plan.chunks, item % plan.chunk_count), conversions(how, plan.steps)
        band, width, divisors = item // plan.chunk_count, read(Axis, chunk.columns), Cells(scratch, how.working)
        staged, first = divisors + (plan.band_rows | 15) + 1, band * plan.band_rows
        for index, source, vertical, _ in _each_row(call, plan, band, how, deep):
            (divisors + index).store(_divisor(vertical))
            for at in cover(chunk.span, run):
                (staged + (index * plan.pitch + at)).store(
                    _combined(how, load, source + (chunk.source_at + at), vertical, run)
                )
        for column in steps(0, width.outputs):
            vector = read(Reach, width.reaches, column)
            offsets = Cells(chunk.lanes, INT32) + column * (2 * lanes)
            pick, counts = _picker(offsets, lanes, windows), (offsets + lanes).load(lanes)
            factors = Cells(width.factors, how.working) + column * (2 * lanes)
            left = chunk.out_at + smaller(column * lanes, chunk.length - lanes)
            out = Cells(call.out, how.result) + (first * plan.out_row_step + left)
            for index in steps(0, smaller(plan.band_rows, plan.rows - first)):
                total = combine_columns(staged + index * plan.pitch, vector, width, pick, counts, factors)
                if how.method == "mean":
                    total /= factors.load(lanes) * divisors[index]
                (out + index * plan.out_row_step).store(finish(total))

    return traced_kernel(resample)
