"""One kernel for every elementwise operator: a formula over operands that line up by axis."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from topi.core.target import Target
from topi.core.tensor import Tensor
from topi.core.view import View
from topi.kernels.boxes import Box, boxes, whole
from topi.kernels.formulas import ACTIVATIONS, FORMULAS, arity, clip, rounded
from topi.kernels.loops import Steps
from topi.kernels.patches import Patch, each_patch, grid, once, update, widest, with_long_rows
from topi.runtime.jit import variants
from topi.runtime.memory import Tables
from topi.runtime.pool import Call
from topi.runtime.threads import Job, traced_kernel
from topi.simd.trace import Cells, read, steps
from topi.simd.types import Address
from topi.simd.values import Values

PATCH_BYTES = 32 << 10
# An innermost loop up to this long is unrolled into the lanes, several pixels to a step.
_MOST_CHANNELS = 16


class Program(NamedTuple):
    """activation(formula), and with a `rounding` then saturate(round(that) + zero point).

    It takes the arrays and then the numbers that these steps ask for, in that order; but a zero point
    that is an array is the last array. The bounds of saturation are the last two numbers.
    """

    formula: str
    working: np.dtype  # what every operand is converted to
    activation: str = ""
    rounding: str = ""

    def __str__(self) -> str:
        return "_".join(filter(None, map(str, self)))

    @property
    def arity(self) -> int:
        extra = arity(ACTIVATIONS[self.activation]) - 1 if self.activation else 0
        return arity(FORMULAS[self.formula]) + extra + 3 * bool(self.rounding)

    def __call__(self, *operands: Values) -> Values:
        count = arity(FORMULAS[self.formula])
        result, rest = FORMULAS[self.formula](*operands[:count]), operands[count:]
        if self.activation:
            result = ACTIVATIONS[self.activation](result, *rest)
        if self.rounding:
            zero_point, low, high = rest
            result = clip(rounded(result, self.rounding).to(self.working) + zero_point, low, high)
        return result


class Access(NamedTuple):
    """How an array's elements reach the lanes. A column is a pixel of `channels` elements."""

    dtype: np.dtype
    by_channel: bool  # whether a pixel's elements differ
    columns: str  # "same", "next" or "apart"

    def __str__(self) -> str:
        return f"{self.dtype}{'c' * self.by_channel}{self.columns[0]}"


class Shape(NamedTuple):
    pixels: int  # in a step
    channels: int
    arrays: tuple[Access, ...]  # the result's is last

    def __str__(self) -> str:
        return f"{self.pixels}x{self.channels}_{'_'.join(map(str, self.arrays))}"


class Plan(NamedTuple):
    grid: Address
    numbers: Address


def _reader(cells: Cells, step: Values, access: Access, shape: Shape, working: np.dtype) -> Callable[[Any], Values]:
    """From a column to the lanes of the step that starts there."""
    own = shape.channels if access.by_channel else 1
    pixels = 1 if access.columns == "same" else shape.pixels
    lanes = [pixel % pixels * own + c % own for pixel in range(shape.pixels) for c in range(shape.channels)]

    def load(column: Any) -> Values:
        if access.columns == "apart":
            return (cells + column * step).load(pixels, step).to(working)
        return (cells + column * own).load(pixels * own).to(working).pick(lanes)

    if access.columns != "same":
        return load
    unchanging = load(0)
    return lambda _: unchanging


@variants()
def elementwise(program: Program, shape: Shape) -> Callable[..., None]:
    *inputs, result = shape.arrays

    def map_row(call: Call, patch: Patch, row: Values, numbers: list[Values]) -> None:
        addresses = [*call[1 : 1 + len(inputs)], call.out]
        *sources, out = (
            Cells(addresses[v], access.dtype) + (patch.starts[v] + row * patch.row_steps[v])
            for v, access in enumerate(shape.arrays)
        )
        readers = [_reader(sources[v], patch.column_steps[v], a, shape, program.working) for v, a in enumerate(inputs)]
        step = patch.column_steps[-1] if result.columns == "apart" else None
        update(
            patch.columns,
            shape.pixels,
            lambda column: program(*[load(column) for load in readers], *numbers),
            lambda column, values: (out + column * (shape.channels if step is None else step)).store(values, step),
        )

    def map_patches(call: Call, item: Values, scratch: Values) -> None:
        plan = read(Plan, call.plan)
        numbers = [Cells(plan.numbers, program.working)[index] for index in range(program.arity - len(inputs))]
        for patch in each_patch(plan.grid, item, len(shape.arrays)):
            for row in steps(0, patch.rows):
                map_row(call, patch, row, numbers)

    return traced_kernel(map_patches)


def _folds(channels: Steps, pixels: Steps) -> bool:
    """Whether each array holds a few pixels' elements in one run, or fewer that repeat."""
    count, pairs = channels[0], list(zip(channels[1:], pixels[1:], strict=True))
    runs = {(1, count), (1, 0), (0, 1), (0, 0)}
    return count <= _MOST_CHANNELS and pairs[-1] == (1, count) and runs.issuperset(pairs)


def elementwise_job(
    box: Box, program: Program, dtypes: Sequence[np.dtype], numbers: Sequence[Any], target: Target
) -> Job:
    loops, channels = list(box.loops) or [once(len(dtypes))], once(len(dtypes))
    if len(loops) > 1 and _folds(*loops[:2]):
        channels = loops.pop(0)
    columns, count = loops[0], channels[0]
    lanes = target.vector_bytes // program.working.itemsize
    # Narrow results need a whole vector of them to pack well.
    most = max(2 * lanes, target.vector_bytes // dtypes[-1].itemsize)
    pixels = widest(
        columns[0], lanes, most if count == 1 else max(1, min(lanes // (count & -count), 8 * lanes // count))
    )
    arrays = tuple(
        Access(dtype, bool(inner), "same" if step == 0 else "next" if step == (count if inner else 1) else "apart")
        for dtype, inner, step in zip(dtypes, channels[1:], columns[1:], strict=True)
    )
    cells = PATCH_BYTES // (program.working.itemsize * count)
    # A gathered array is read a line for each column, and those lines must last from row to row.
    patch_columns = min(columns[0], 128 if any(array.columns == "apart" for array in arrays) else cells)
    tables = Tables()
    cut = grid(box.starts, with_long_rows(columns, loops[1:]), (cells // patch_columns, patch_columns), cells, tables)
    plan = Plan(tables.add(cut), tables.add(numbers, program.working))
    cycles = box.cells * program.working.itemsize / 8
    return Job(elementwise(program, Shape(pixels, count, arrays)), plan, tables, cut.items, cycles)


def elementwise_jobs(
    program: Program, arrays: Sequence[tuple[Tensor, np.dtype]], numbers: Sequence[Any], target: Target
) -> list[Job]:
    """`arrays` are up to four operands and then the result, which may be an operand of the same layout and type."""
    extents, dtypes = arrays[-1][0].extents, [dtype for _, dtype in arrays]
    views = [
        View(tuple(digit for digit in tensor.view.digits if tensor.extents[digit.axis] > 1)) for tensor, _ in arrays
    ]
    with np.errstate(over="ignore"):  # a number too large for float32 is infinite
        return [elementwise_job(box, program, dtypes, numbers, target) for box in boxes(views, whole(extents))]
