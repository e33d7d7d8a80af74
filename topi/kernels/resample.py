"""The kernels of pooling and resizing, on a tensor seen as (planes, depth, height, width, channels).

Tables give the inputs of each output along each axis, so padding is neither stored nor read. A work
item is a band of output rows, by a chunk of their columns.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from topi.kernels.combining import Combining, conversions
from topi.kernels.patches import cover
from topi.runtime.jit import variants
from topi.runtime.pool import Call
from topi.runtime.threads import traced_kernel
from topi.simd.trace import Cells, Variable, read, steps, when
from topi.simd.types import Address
from topi.simd.values import INT32, Values, gathered, multiply_add, permuted_avx2, smaller, where

WINDOW = 8  # lanes that one permutation picks from
SLACK = 128  # elements of scratch before and after the staged rows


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
    lanes: Address  # for each vector, as int32: its lanes' offsets from its reach, their first taps, and their ends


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


class Unrolling(NamedTuple):
    """For each axis, the number of taps to unroll, which most outputs have; 0 for none."""

    vertical: tuple[int, ...]
    across: int
    repeats: int = 1  # equal rows of the result, which count as one

    def __str__(self) -> str:
        return "x".join(map(str, (*self.vertical, self.across, self.repeats)))


class Picking(NamedTuple):
    """How the lanes of a vector of a row's elements get their inputs."""

    lanes: int
    stride: int  # between the inputs, if it is 1 or 2 throughout
    windows: int  # or else, the consecutive vectors that they are permuted out of; 0 to load them one by one
    masks: bool  # whether lanes may lack some taps

    def __str__(self) -> str:
        return "_".join(str(int(field)) for field in self)


class _Level(NamedTuple):
    """One output's taps along one axis."""

    at: Values
    taps: Values
    step: Values
    factors: tuple[Values, Values]


class _Row(NamedTuple):
    place: Values  # in its band
    source: Cells
    vertical: list[_Level]
    out: Cells


def _level(axis: Any, output: Values, how: Combining) -> _Level:
    factors = Cells(axis.factors, how.working) + 2 * output
    return _Level(*read(Reach, axis.reaches, output), axis.step, (factors[0], factors[1]))  # type: ignore[call-arg]


class _Item:
    def __init__(self, call: Any, item: Values, how: Combining, taps: Unrolling) -> None:
        self.call, self.how, self.deep, self.repeats = call, how, len(taps.vertical) > 1, taps.repeats
        self.plan = plan = read(Plan, call.plan)
        self.chunk, first = read(Chunk, plan.chunks, item % plan.chunk_count), item // plan.chunk_count * plan.band_rows
        self.width, self.first = read(Axis, self.chunk.columns), first
        self.rows = smaller(plan.band_rows, plan.rows - first)
        self.out = Cells(call.out, how.result) + (first * plan.out_row_step + self.chunk.out_at)
        self.load, self.finish = conversions(how, plan.steps)

    def store(self, out: Cells, total: Values) -> None:
        for repeat in range(self.repeats):
            (out + repeat * (self.plan.out_row_step // self.repeats)).store(self.finish(total))

    def each_row(self) -> Iterator[_Row]:
        plan, how = self.plan, self.how
        depth, height = read(Axis, plan.depth), read(Axis, plan.height)
        above, row_y = Variable(self.first // height.outputs), Variable(self.first % height.outputs)
        for place in steps(0, self.rows):
            plane, y = above.get(), row_y.get()
            levels = [_level(height, y, how)]
            if self.deep:
                plane, levels = plane // depth.outputs, [_level(depth, plane % depth.outputs, how), *levels]
            at = plane * plan.plane_step + sum(level.at for level in levels) + self.chunk.source_at
            yield _Row(place, Cells(self.call.data, how.source) + at, levels, self.out + place * plan.out_row_step)
            wraps = y + 1 == height.outputs
            above.set(where(wraps, above.get() + 1, above.get()))
            row_y.set(where(wraps, 0, y + 1))

    def combined(self, source: Cells, levels: Sequence[_Level], unrolled: Sequence[int], lanes: int) -> Values:
        how, total = self.how, Variable(self.how.identity(lanes))

        def walk(cells: Cells, depth: int, weight: Any, first: bool) -> None:
            if depth == len(levels):
                total.set(_take(how, self.load(cells, lanes), weight, None if first else total.get()))
                return
            level = levels[depth]
            for index, tap in enumerate(range(unrolled[depth]) if unrolled else steps(0, level.taps)):
                factor = level.factors[min(index, 1)] if unrolled else where(tap == 0, *level.factors)  # type: ignore[arg-type]
                walk(cells + tap * level.step, depth + 1, weight * factor, first and index == 0)

        walk(source, 0, 1, bool(unrolled))
        return total.get()


def _take(how: Combining, values: Values, weight: Any, total: Values | None) -> Values:
    if total is None:
        return values * weight if how.method == "linear" else values
    return multiply_add(values, weight, total) if how.method == "linear" else how.formula(values, total)


def _by_taps(levels: Sequence[_Level], usual: Sequence[int]) -> Iterator[Sequence[int]]:
    """Branches to the unrolled taps if the output has the usual ones, and else to loops."""
    if not all(usual):
        yield ()
        return
    missing: Any = sum(count - level.taps for level, count in zip(levels, usual, strict=True))
    for condition, unrolled in [(missing == 0, usual), (missing != 0, ())]:
        with when(condition):
            yield unrolled


def _divisor(levels: Sequence[_Level]) -> Any:
    return math.prod(level.factors[0] for level in levels)


@variants()
def resample_channels(how: Combining, taps: Unrolling, lanes: int, one_vector: bool) -> Callable[..., None]:
    """Lanes are channels, and each output pixel combines its whole window."""

    def resample(call: Call, index: Values, scratch: Values) -> None:
        item = _Item(call, index, how, taps)
        channels = lanes if one_vector else item.plan.channels
        for row in item.each_row():
            for x in steps(0, item.width.outputs):
                levels = [*row.vertical, _level(item.width, x, how)]
                for unrolled in (
                    [[1] * len(levels)] if how.method == "nearest" else _by_taps(levels, (*taps.vertical, taps.across))
                ):
                    for channel in [0] if one_vector else cover(channels, lanes):
                        total = item.combined(row.source + levels[-1].at + channel, levels, unrolled, lanes)
                        total = total / _divisor(levels) if how.method == "mean" else total
                        item.store(row.out + (x * channels + channel), total)

    return traced_kernel(resample)


def _picker(offsets: Cells, picking: Picking, how: Combining) -> Callable[[Cells], Values]:
    """From where a vector's offsets count from, to the elements at them."""
    lanes, stride, windows, _ = picking
    if stride:
        return lambda cells: cells.load(stride * lanes).to(how.working).pick(range(0, stride * lanes, stride))
    if not windows:
        each = [offsets[lane] for lane in range(lanes)]
        return lambda cells: gathered([cells[offset] for offset in each]).to(how.working)
    wanted = offsets.load(WINDOW)

    def pick(cells: Cells) -> Values:
        picked, *others = (
            permuted_avx2((cells + WINDOW * i).load(WINDOW).to(how.working), wanted) for i in range(windows)
        )
        for index, other in enumerate(others, 1):
            picked = where(wanted < WINDOW * index, picked, other)
        return picked.pick(range(lanes))

    return pick


@variants()
def resample_pixels(how: Combining, taps: Unrolling, run: int, picking: Picking) -> Callable[..., None]:
    """Lanes are a row's elements. Rows are combined into scratch, `run` elements at a time, and then columns.

    A lane reads every tap that its vector has, inside the scratch, and drops those that are not its own.
    """
    lanes = picking.lanes

    def combine_columns(item: _Item, column: Values, staged: Cells, divisors: Cells) -> None:
        vector, table = read(Reach, item.width.reaches, column), Cells(item.chunk.lanes, INT32) + column * (3 * lanes)
        pick, first, end = _picker(table, picking, how), (table + lanes).load(lanes), (table + 2 * lanes).load(lanes)
        factors = [(Cells(item.width.factors, how.working) + (2 * column + i) * lanes).load(lanes) for i in range(2)]
        out = item.out + smaller(column * lanes, item.chunk.length - lanes)
        for place in steps(0, item.rows):
            total, row = Variable(how.identity(lanes)), staged + (place * item.plan.pitch + vector.at)
            for index, tap in enumerate(range(taps.across) if taps.across else steps(0, vector.taps)):
                values, at = pick(row + tap * item.width.step), index if taps.across else tap.to(INT32)  # type: ignore[attr-defined]
                if picking.masks:
                    values = where((first <= at) & (end > at), values, how.identity(lanes))
                total.set(
                    _take(how, values, factors[min(index, 1)], None if taps.across and not index else total.get())
                )
            result = total.get() / (factors[0] * divisors[place]) if how.method == "mean" else total.get()
            item.store(out + place * item.plan.out_row_step, result)

    def resample(call: Call, index: Values, scratch: Values) -> None:
        item, divisors = _Item(call, index, how, taps), Cells(scratch, how.working)
        staged = divisors + ((item.plan.band_rows | 15) + 1 + SLACK)
        for row in item.each_row():
            if how.method == "mean":
                (divisors + row.place).store(_divisor(row.vertical))
            for unrolled in _by_taps(row.vertical, taps.vertical):
                for at in cover(item.chunk.span, run):
                    (staged + (row.place * item.plan.pitch + at)).store(
                        item.combined(row.source + at, row.vertical, unrolled, run)
                    )
        for column in steps(0, item.width.outputs):
            combine_columns(item, column, staged, divisors)

    return traced_kernel(resample)


@variants()
def pick_pixels(how: Combining, taps: Unrolling, picking: Picking) -> Callable[..., None]:
    """Nearest neighbours, straight from the data."""
    lanes = picking.lanes

    def resample(call: Call, index: Values, scratch: Values) -> None:
        item = _Item(call, index, how, taps)
        for row in item.each_row():
            for column in steps(0, item.width.outputs):
                pick = _picker(Cells(item.chunk.lanes, INT32) + column * (3 * lanes), picking, how)
                values = pick(row.source + read(Reach, item.width.reaches, column).at)
                item.store(row.out + smaller(column * lanes, item.chunk.length - lanes), values)

    return traced_kernel(resample)
