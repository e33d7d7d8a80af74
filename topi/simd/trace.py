"""Memory, loops and variables for traced functions, and the ways to call one from jitted code."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numba import from_dtype
from numba.core import cgutils
from numba.np.numpy_support import as_dtype

from topi.simd import emit
from topi.simd.emit import Builder, Memory, Registers, primitive
from topi.simd.half import HALF_BITS, from_half, to_half
from topi.simd.values import FLOAT32, INT64, Values, alike, builder, emitting, gathered

Row = TypeVar("Row")
_HALF = np.dtype(np.float16)
# The types that stand in memory for those that registers do not hold.
_STORED: dict[np.dtype, np.dtype] = {_HALF: HALF_BITS, np.dtype(bool): np.dtype(np.uint8)}


def held_type(dtype: np.dtype) -> np.dtype:
    """The type of what a `Cells` of this type loads."""
    return FLOAT32 if dtype == _HALF else _STORED.get(dtype, dtype)


def _index(value: Any) -> emit.Value:
    return alike(value)[0].to(INT64).ir


class Cells:
    """A pointer. Adding a count of elements gives another."""

    def __init__(self, start: Any, dtype: np.dtype = INT64) -> None:
        """`start` is an address."""
        self.dtype, self._stored = dtype, _STORED.get(dtype, dtype)
        self._memory = start if isinstance(start, Memory) else Memory.at(builder(), start.ir, from_dtype(self._stored))

    def __add__(self, count: Any) -> "Cells":
        return Cells(self._memory + _index(count), self.dtype)

    def __getitem__(self, index: Any) -> Values:
        return (self + index).load()

    def unless(self, condition: Values, other: "Cells") -> "Cells":
        pointer = builder().select(condition.ir, other._memory.pointer, self._memory.pointer)
        return Cells(Memory(builder(), pointer, self._memory.dtype), self.dtype)

    def pinned(self) -> "Cells":
        """The same pointer in a register of its own; see `emit.opaque`."""
        return Cells(self._memory.pinned(), self.dtype)

    def load(self, lanes: int = 1, step: Any = None) -> Values:
        """Consecutive elements, or ones that are `step` apart."""
        if step is not None:
            return gathered([self[step * lane] for lane in range(lanes)])
        values = Values(self._memory.load(lanes if lanes > 1 else None), self._stored)
        return from_half(values) if self.dtype == _HALF else values

    def store(self, values: Values, step: Any = None) -> None:
        """Converts the values to the cells' type."""
        if step is not None:
            for lane in range(values.lanes):
                (self + step * lane).store(values.pick([lane]))
        else:
            self._memory.store((to_half(values.to(FLOAT32)) if self.dtype == _HALF else values.to(self._stored)).ir)

    def prefetch(self) -> None:
        self._memory.prefetch()


def read(row_class: type[Row], table: Any, index: Any = 0) -> Any:
    """Row `index` of the table at an address, as the `NamedTuple` that names its fields."""
    width = len(row_class._fields)  # type: ignore[attr-defined]
    start = Cells(table) + index * width
    return row_class(*[start[field] for field in range(width)])


class Variable:
    """A value that changes from one trip of a loop to the next."""

    def __init__(self, first: Any) -> None:
        [first] = alike(first)
        self._cell, self._dtype = cgutils.alloca_once_value(builder(), first.ir), first.dtype

    def get(self) -> Values:
        return Values(builder().load(self._cell), self._dtype)

    def set(self, values: Values) -> None:
        builder().store(values.ir, self._cell)


class Cursor:
    """A variable that holds a pointer, in one register."""

    def __init__(self, start: Cells) -> None:
        self._cursor, self._dtype = emit.Cursor(start._memory), start.dtype

    def get(self) -> Cells:
        return Cells(self._cursor.position, self._dtype)

    def set(self, position: Cells) -> None:
        self._cursor.move_to(position._memory)


def steps(start: Any, stop: Any, step: int = 1, *, pinned: bool = False) -> Iterator[Values]:
    """`range`, as a loop in the machine code. Python runs its body once, and must not leave it early."""
    with emit.loop(builder(), _index(start), _index(stop), step, pinned=pinned) as index:
        yield Values(index, INT64)


@contextmanager
def when(condition: Values) -> Iterator[None]:
    with builder().if_then(condition.ir):
        yield


def traced(function: Callable[..., None]) -> Any:
    """Makes a traced function callable from jitted code. It gets `Cells` for pointers, and `Values` for int64s."""

    def wrap(argument: Any) -> Any:
        if isinstance(argument, Memory):
            return Cells(argument, as_dtype(argument.dtype))
        if isinstance(argument, tuple):
            return getattr(argument, "_make", tuple)(map(wrap, argument))
        return Values(argument, INT64)

    def run(into: Builder, *arguments: Any) -> None:
        with emitting(into):
            function(*map(wrap, arguments))

    return primitive()(_taking(run, len(inspect.signature(function).parameters)))


def on_tiles(formula: Callable[..., Values]) -> Any:
    """Makes a formula callable from jitted code, on a tile and then on like tiles or single elements."""

    def run(into: Builder, tile: Registers, *others: Any) -> list[emit.Value]:
        dtype, count = as_dtype(tile.type.dtype), len(tile.vectors)
        operands = [getattr(operand, "vectors", [operand] * count) for operand in (tile, *others)]
        with emitting(into):
            return [formula(*[Values(v, dtype) for v in vectors]).ir for vectors in zip(*operands, strict=True)]

    return primitive(lambda tile, *_: tile)(_taking(run, len(inspect.signature(formula).parameters)))


def _taking(run: Callable[..., Any], count: int) -> Callable[..., Any]:
    """Numba binds a primitive's arguments by its signature."""
    parameters = [inspect.Parameter(f"a{i}", inspect.Parameter.POSITIONAL_OR_KEYWORD) for i in range(count + 1)]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    return run
