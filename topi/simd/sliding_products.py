"""The microkernel that slides down an image: each input vector is loaded once, for every kernel row."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from topi.simd.emit import Builder, Cursor, Memory, Value, loop, opaque, shuffle, splat
from topi.simd.products import Sums
from topi.simd.tile import makes_tile
from topi.simd.types import INT, TileType, element_type

_Load = Callable[[Builder, Memory, Value, int], Value]
# What 16 registers have left beside 8 sums, a mask and the loaded vectors.
_WEIGHT_REGISTERS = 5


class Step(NamedTuple):
    """One column of the kernel, in one input channel."""

    data_at: int
    weight_at: int
    mask_at: int


class Slide(NamedTuple):
    steps: int  # the address of a table of `Step`
    step_count: int
    masks: int  # the address of integers as wide as an element: -1 for a lane inside the image, else 0
    rows_inside: int  # bit i says whether to read input row i
    data_pitch: int
    weight_pitch: int
    careful: int  # whether a whole vector's load could leave the array


@cache
def sliding_sums(kernel_rows: int, down: int, across: int) -> Any:
    """For a kernel of this height, at strides of `down` and `across` (1 or 2). The tile is one vector wide."""

    @makes_tile
    def sum_sliding(builder: Builder, tile: TileType, data: Memory, weights: Memory, slide: Slide) -> list[Value]:
        cells = [cgutils.alloca_once_value(builder, tile.vector(None)) for _ in tile.slots]
        sums, lanes = Sums(builder, tile, cells, tile.rows, 1), tile.lanes
        masks = Memory.at(builder, slide.masks, types.Integer.from_bitwidth(tile.dtype.bitwidth))

        def add_rows(taps: range, step: Step, load: _Load) -> None:
            """Some rows of one column of the kernel."""
            mask, inside = (masks + step.mask_at).load(lanes), opaque(builder, slide.rows_inside)
            column = (weights + step.weight_at).pinned()
            factors = {
                k: splat(builder, (column + builder.mul(slide.weight_pitch, INT(k))).load(), lanes) for k in taps
            }
            row = Cursor(data + step.data_at + builder.mul(slide.data_pitch, INT(taps.start)))
            for i in range(taps.start, (tile.rows - 1) * down + taps.stop):
                if users := [r for r in range(tile.rows) if i - r * down in taps]:
                    with builder.if_then(builder.icmp_signed("!=", builder.and_(inside, INT(1 << i)), INT(0)), True):
                        vector = load(builder, row.position, mask, across)
                        for r in users:
                            sums.add_product(r, 0, vector, factors[i - r * down])
                row.move_to(row.position + slide.data_pitch)

        def emit(load: _Load) -> None:
            passes = -(-kernel_rows // _WEIGHT_REGISTERS)
            with loop(builder, INT(0), slide.step_count) as index:
                step = Memory.at(builder, slide.steps).row(Step, index)
                for part in range(passes):
                    add_rows(range(kernel_rows * part // passes, kernel_rows * (part + 1) // passes), step, load)

        with builder.if_else(builder.icmp_signed("!=", slide.careful, INT(0)), likely=False) as (careful, usual):
            with careful:
                emit(_load_lane_by_lane)
            with usual:
                emit(_load_and_mask)
        return [builder.load(cell) for cell in cells]

    return sum_sliding


def _load_and_mask(builder: Builder, source: Memory, mask: Value, step: int) -> Value:
    """Clearing the bits, unlike multiplying by 0, also removes a neighbouring row's NaN."""
    lanes = mask.type.count
    vector = source.load(lanes)
    if step == 2:
        vector = shuffle(builder, vector, (source + lanes).load(lanes), range(0, 2 * lanes, 2))
    return builder.bitcast(builder.and_(builder.bitcast(vector, mask.type), mask), vector.type)


def _load_lane_by_lane(builder: Builder, source: Memory, mask: Value, step: int) -> Value:
    lanes = mask.type.count
    cell = cgutils.alloca_once_value(builder, ir.VectorType(element_type(source.dtype), lanes)(None))
    with loop(builder, INT(0), INT(lanes)) as lane:
        flag = builder.extract_element(mask, lane)
        with builder.if_then(builder.icmp_signed("!=", flag, flag.type(0))):
            value = (source + builder.mul(lane, INT(step))).load()
            builder.store(builder.insert_element(builder.load(cell), value, lane), cell)
    return builder.load(cell)
