"""3x3 convolution by Winograd's transforms, with channels in the lanes.

The output is cut into squares. A work item takes a block of them and some panels of output
channels: it transforms the block's inputs into scratch, unless the thread has just done so;
multiplies them by the weights, as one matrix product for each point; and transforms the products
back. A square whose result is not finite is summed again directly, since the transforms would
spread a NaN over all of it.

A panel of weights is (points + 9, input channels, width). The last nine are the kernel as it was.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from topi.kernels import winograd_transforms as transforms
from topi.kernels.formulas import Formula, activator
from topi.kernels.outer_products import Sums
from topi.runtime.jit import variants
from topi.runtime.pool import Call
from topi.runtime.threads import traced_kernel
from topi.simd.products import UNROLL
from topi.simd.trace import Cells, Cursor, Variable, read, steps, when
from topi.simd.types import Address
from topi.simd.values import FLOAT32, Values, any_lane, constant, multiply_add, smaller, where

TAPS = 9


class Variant(NamedTuple):
    size: int  # of a square of outputs
    rows: int  # the register tile's
    vectors: int
    lanes: int
    activation: str

    def __str__(self) -> str:
        return "_".join(map(str, self))

    @property
    def side(self) -> int:
        return self.size + 2

    @property
    def width(self) -> int:
        return self.vectors * self.lanes


class Image(NamedTuple):
    start: int
    image_step: int
    row_step: int
    pixel_step: int
    height: int
    width: int
    vectors: Address  # a table of `Vector`
    vector_count: int


class Vector(NamedTuple):
    """`lanes` channels that are consecutive in an image."""

    at: int
    channel: int
    lanes: int


class Plan(NamedTuple):
    data: Address  # an `Image`
    out: Address
    channel_offsets: Address  # of each input channel in the data
    channels: int
    top: int  # padding
    left: int
    squares_across: int
    squares_down: int
    squares: int  # in all images
    groups: int  # of as many squares as a register tile has rows
    blocks: int
    panels: int
    item_panels: int
    panel_items: int
    chunk_channels: int
    parameters: Address  # of the activation
    # Both are (points, squares, channels) in scratch.
    inputs_at: int
    input_pitch: int
    input_plane: int
    products_at: int
    product_pitch: int
    product_plane: int
    buffer_at: int


class _Square(NamedTuple):
    image: Values
    y: Values
    x: Values


class _Item:
    def __init__(self, variant: Variant, call: Any, item: Values, scratch: Values) -> None:
        self.variant, self.call = variant, call
        self.plan = plan = read(Plan, call.plan)
        self.data, self.out, self.block = read(Image, plan.data), read(Image, plan.out), item // plan.panel_items
        first, end = ((self.block + side) * plan.groups // plan.blocks for side in (0, 1))
        self.first, self.groups = first * variant.rows, end - first
        self.first_panel = item % plan.panel_items * plan.item_panels
        self.panels = smaller(plan.item_panels, plan.panels - self.first_panel)
        offsets = plan.inputs_at, plan.products_at, plan.buffer_at
        self.inputs, self.products, self.buffer = (Cells(scratch + at, FLOAT32) for at in offsets)

    def square(self, index: Values) -> _Square:
        """Rows of the last register tile that are past the last square repeat it."""
        plan, size = self.plan, self.variant.size
        index = smaller(self.first + index, plan.squares - 1)
        row = index // plan.squares_across
        return _Square(row // plan.squares_down, row % plan.squares_down * size, index % plan.squares_across * size)

    def weights(self, panel: Any, point: Any) -> Cells:
        plane = (self.first_panel + panel) * (self.variant.side**2 + TAPS) + point
        return Cells(self.call.weight, FLOAT32) + plane * self.plan.channels * self.variant.width

    def has(self, y: Values, x: Values) -> Values:
        """Whether the pixel is in the image, and not on its padding."""
        return (y >= 0) & (y < self.data.height) & (x >= 0) & (x < self.data.width)

    def image(self, square: _Square) -> Cells:
        return Cells(self.call.data, FLOAT32) + (self.data.start + square.image * self.data.image_step)


def _transform_square(item: _Item, index: Values, square: _Square, at_border: bool) -> None:
    plan, data, side, lanes = item.plan, item.data, item.variant.side, item.variant.lanes
    top, left = square.y - plan.top, square.x - plan.left

    def transform(vector: Any) -> None:
        corner = item.image(square) + (vector.at + top * data.row_step + left * data.pixel_step)
        rows = [(corner + y * data.row_step).pinned() for y in range(side)]

        def load(y: int, x: int) -> Values:
            cells = rows[y] + x * data.pixel_step
            return (cells.unless(~item.has(top + y, left + x), item.buffer) if at_border else cells).load(lanes)

        target = item.inputs + (index * plan.input_pitch + vector.channel)
        transforms.both_ways(transforms.of_data, side, load, _plane_writer(target, plan.input_plane))

    for v in steps(0, data.vector_count):
        transform(read(Vector, data.vectors, v))


def _plane_writer(first: Cells, plane: Values) -> Callable[[int, int, Values], None]:
    """Points are numbered down the columns, which is the order that they come in."""
    position = [first]

    def store(y: int, x: int, values: Values) -> None:
        position[0].store(values)
        position[0] = (position[0] + plane).pinned()

    return store


def _transform_inputs(item: _Item) -> None:
    plan, side = item.plan, item.variant.side
    item.buffer.store(constant(0, FLOAT32, item.variant.lanes))  # which stands for the padding
    for index in steps(0, item.groups * item.variant.rows):
        square = item.square(index)
        y, x = square.y - plan.top, square.x - plan.left
        outside = ~(item.has(y, x) & item.has(y + side - 1, x + side - 1))
        for at_border in (False, True):
            with when(outside == at_border):
                _transform_square(item, index, square, at_border)


def _multiply_panel(item: _Item, point: Values, panel: Values) -> None:
    plan, (_, rows, vectors, lanes, _), width = item.plan, item.variant, item.variant.width
    is_last = panel + 1 == item.panels
    wraps = is_last & (point + 1 == item.variant.side**2)
    following = item.weights(
        where(is_last, where(wraps, item.panels, 0), panel + 1), where(wraps, 0, where(is_last, point + 1, point))
    )
    share = (width + item.groups - 1) // item.groups  # of a row of the next weights, which each group fetches
    for first in steps(0, (plan.channels + plan.chunk_channels - 1) // plan.chunk_channels):
        channel = first * plan.chunk_channels
        depth = smaller(plan.chunk_channels, plan.channels - channel)
        for group in steps(0, item.groups):
            inputs = item.inputs + (point * plan.input_plane + group * rows * plan.input_pitch + channel)
            products = item.products + (point * plan.product_plane + group * rows * plan.product_pitch + panel * width)
            ahead = Cursor(following + (channel * width + group * depth * share))
            sums = Sums(rows, vectors, lanes, FLOAT32)

            def prefetch(_: Values, ahead: Cursor = ahead) -> None:
                for half in range(2):
                    (ahead.get() + half * 16).prefetch()
                ahead.set(ahead.get() + UNROLL * share)

            def cells(r: int, v: int, products: Cells = products) -> Cells:
                return products + (r * plan.product_pitch + v * lanes)

            starts = [inputs + r * plan.input_pitch for r in range(rows)]
            sums.add_products(starts, 1, item.weights(panel, point) + channel * width, width, depth, prefetch)
            with when(first > 0):
                sums.add(cells)
            sums.store(cells)


def _sum_directly(item: _Item, square: _Square, column: Values) -> None:
    """Fills the buffer with a square's sums, for the vector at this column of the item's panels."""
    plan, data, (size, _, _, lanes, _), width = item.plan, item.data, item.variant, item.variant.width
    for cell in steps(0, size * size):
        total = Variable(constant(0, FLOAT32, lanes))
        for tap in steps(0, TAPS):
            y, x = square.y + cell // size + tap // 3 - plan.top, square.x + cell % size + tap % 3 - plan.left
            with when(item.has(y, x)):
                pixel = item.image(square) + (y * data.row_step + x * data.pixel_step)
                weights = item.weights(column // width, item.variant.side**2 + tap) + column % width
                part, offsets = Variable(constant(0, FLOAT32, lanes)), Cells(plan.channel_offsets)
                for c in steps(0, plan.channels):
                    part.set(multiply_add((weights + c * width).load(lanes), pixel[offsets[c]], part.get()))
                total.set(total.get() + part.get())
        (item.buffer + cell * lanes).store(total.get())


def _sum(terms: list[Values]) -> Values:
    return sum(terms[1:], terms[0])


def _transform_products(item: _Item, index: Values, column: Values) -> dict[tuple[int, int], Values]:
    """A square's sums, by row and column."""
    position, results = [item.products + (index * item.plan.product_pitch + column)], {}

    def load(*_: int) -> Values:
        values, position[0] = position[0].load(item.variant.lanes), (position[0] + item.plan.product_plane).pinned()
        return values

    # The points come down the columns, so the sums come transposed.
    transforms.both_ways(transforms.of_products, item.variant.side, load, lambda x, y, v: results.update({(y, x): v}))
    return results


def _finish_vector(item: _Item, index: Values, square: _Square, column: Values, activate: Formula) -> None:
    out, call, size, lanes = item.out, item.call, item.variant.size, item.variant.lanes
    vector = read(Vector, out.vectors, item.first_panel * item.variant.vectors + column // lanes)
    results = _transform_products(item, index, column)
    spoilt = any_lane(_sum([_sum([results[y, x] for x in range(size)]) for y in range(size)]) * 0 != 0)
    bias = (Cells(call.bias, FLOAT32) + vector.channel).load(lanes)
    at = out.start + square.image * out.image_step + square.y * out.row_step + square.x * out.pixel_step + vector.at
    target, residual = (Cells(address, FLOAT32) + at for address in (call.out, call.residual))
    height, length = smaller(out.height - square.y, size), smaller(out.width - square.x, size)
    unusual = spoilt | (height + length + vector.lanes != 2 * size + lanes)
    for adds in (False, True):
        with when(~unusual & ((call.residual != 0) == adds)):
            for (y, x), values in sorted(results.items(), key=lambda each: each[0]):
                offset = y * out.row_step + x * out.pixel_step
                total = values + bias + (residual + offset).load(lanes) if adds else values + bias
                (target + offset).store(activate(total))
    with when(unusual):
        for (y, x), values in results.items():
            (item.buffer + (y * size + x) * lanes).store(values)
        with when(spoilt):
            _sum_directly(item, square, column)
        for row in steps(0, height):
            for pixel in steps(0, length):
                sums, offset = item.buffer + (row * size + pixel) * lanes, row * out.row_step + pixel * out.pixel_step
                sums.store(sums.load(lanes) + bias)
                with when(vector.lanes == lanes):
                    _write(item, sums, residual + offset, target + offset, lanes, activate)
                for lane in steps(0, where(vector.lanes == lanes, 0, vector.lanes)):
                    _write(item, sums + lane, residual + offset + lane, target + offset + lane, 1, activate)


def _write(item: _Item, sums: Cells, residual: Cells, target: Cells, lanes: int, activate: Formula) -> None:
    total = Variable(sums.load(lanes))
    with when(item.call.residual != 0):
        total.set(total.get() + residual.load(lanes))
    target.store(activate(total.get()))


@variants()
def winograd(variant: Variant) -> Callable[..., None]:
    def convolve(call: Call, index: Values, scratch: Values) -> None:
        item, staged = _Item(variant, call, index, scratch), Cells(scratch)
        with when(staged.load() != item.block):
            staged.store(item.block)
            _transform_inputs(item)
        for point in steps(0, variant.side**2):
            for panel in steps(0, item.panels):
                _multiply_panel(item, point, panel)
        activate = activator(variant.activation, item.plan.parameters, FLOAT32)
        columns = smaller(item.panels * variant.vectors, item.out.vector_count - item.first_panel * variant.vectors)
        for place in steps(0, smaller(item.groups * variant.rows, item.plan.squares - item.first)):
            square = item.square(place)
            for column in steps(0, columns * variant.lanes, variant.lanes):
                _finish_vector(item, place, square, column, activate)

    return traced_kernel(convolve)


def _tap(taps: list[Values], y: int, x: int) -> Values:
    return taps[3 * y + x]


@variants()
def transform_weights(size: int, vectors: int, lanes: int) -> Callable[..., None]:
    """An item is a panel, from (9, input channels, width). The plan is the number of input channels."""
    width, side = vectors * lanes, size + 2

    def transform(call: Any, panel: Values, scratch: Values) -> None:
        plane = Cells(call.plan).load() * width
        for at in steps(0, plane, lanes):
            source = Cells(call.data, FLOAT32) + (panel * TAPS * plane + at)
            taps = [(source + tap * plane).load(lanes) for tap in range(TAPS)]
            store = _plane_writer(Cells(call.out, FLOAT32) + (panel * (side**2 + TAPS) * plane + at), plane)
            transforms.both_ways(partial(transforms.of_weights, size=size), 3, partial(_tap, taps), store)
            for values in taps:
                store(0, 0, values)

    return traced_kernel(transform)
