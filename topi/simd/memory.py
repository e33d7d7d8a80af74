"""Pointers and tables in jitted code.

A table is an array of rows of int64 fields. A `NamedTuple` class names the fields, both for the
Python that builds the table and for the jitted code that reads it.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from topi.simd.emit import Builder, Memory, Value, loop, primitive, splat
from topi.simd.types import INT, tile_type


@primitive(lambda tile, _: types.CPointer(tile_type(tile).dtype))
def elements(builder: Builder, tile: Any, address: Value) -> Memory:
    """A pointer to elements of the tile's type."""
    return Memory.at(builder, address, getattr(tile, "type", tile).dtype)


@primitive(types.CPointer(types.int64))
def words(builder: Builder, address: Value) -> Memory:
    """A pointer to int64 values."""
    return Memory.at(builder, address)


@primitive(lambda pointer, _: pointer)
def shift(builder: Builder, pointer: Memory, count: Value) -> Memory:
    """The pointer `count` elements further on."""
    return pointer + count


@primitive()
def prefetch(builder: Builder, pointer: Memory) -> None:
    """Asks for a cache line to be brought to L2."""
    pointer.prefetch()


@primitive()
def prefetch_run(builder: Builder, pointer: Memory, count: Value) -> None:
    with loop(builder, INT(0), count, 512 // pointer.dtype.bitwidth) as index:
        (pointer + index).prefetch()


@primitive(types.int64)
def address_of(builder: Builder, pointer: Memory) -> Value:
    return builder.ptrtoint(pointer.pointer, INT)


def _row_type(row_class: Any, *_: Any) -> types.Type:
    return types.NamedUniTuple(types.int64, len(row_class.instance_class._fields), row_class.instance_class)


@primitive(_row_type)
def read(builder: Builder, row_class: Any, table: Value, index: Value) -> Any:
    """Row `index` of the table at an address."""
    return Memory.at(builder, table).row(row_class, index)


@primitive()
def write(builder: Builder, table: Value, index: Value, values: tuple[Value, ...]) -> None:
    row = Memory.at(builder, table) + builder.mul(index, INT(len(values)))
    for field, value in enumerate(values):
        (row + field).store(value)


@primitive()
def write_progression(builder: Builder, target: Memory, start: Value, step: Value, count: Value) -> None:
    """target[i] = start + i * step. It may write up to three words too many."""
    steps = splat(builder, step, 4)
    ramp = builder.add(splat(builder, start, 4), builder.mul(steps, steps.type([0, 1, 2, 3])))
    values = cgutils.alloca_once_value(builder, ramp)
    with loop(builder, INT(0), count, 4) as index:
        (target + index).store(builder.load(values))
        builder.store(builder.add(builder.load(values), builder.shl(steps, steps.type([2] * 4))), values)
