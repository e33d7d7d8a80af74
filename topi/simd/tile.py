"""Moving tiles between registers and memory.

A scattered tile's vector (r, v) lies at `rows[r] + columns[v]`. A tile with fewer real rows or
vectors than its type repeats the last real offset. Such a tile needs no branches: loads read real
cells again, and stores go from the last slot to the first, so the real vector is written last.
"""

from typing import Any

from numba import types

from topi.simd.emit import Builder, Memory, Registers, Value, minimum, primitive, splat
from topi.simd.types import INT, TileType, tile_type

Offsets = tuple[Value, ...]

makes_tile = primitive(lambda tile, *_: tile_type(tile))


def shape_of(tile: TileType | Registers) -> TileType:
    return tile.type if isinstance(tile, Registers) else tile


def _clamped(builder: Builder, table: Memory, count: Value, length: int) -> list[Value]:
    last = builder.sub(count, INT(1))
    return [(table + (minimum(builder, INT(i), last) if i else 0)).load() for i in range(length)]


@primitive(lambda tile, *_: types.UniTuple(types.int64, tile_type(tile).rows))
def row_offsets(builder: Builder, tile: Any, table: Memory, count: Value) -> list[Value]:
    """An offset for each row, from a list of `count` of them."""
    return _clamped(builder, table, count, shape_of(tile).rows)


@primitive(lambda tile, *_: types.UniTuple(types.int64, tile_type(tile).vectors))
def column_offsets(builder: Builder, tile: Any, table: Memory, count: Value) -> list[Value]:
    """An offset for each vector of a row, from a list of `count` of them."""
    return _clamped(builder, table, count, shape_of(tile).vectors)


@primitive(types.int64)
def lanes_of(builder: Builder, tile: Any) -> Value:
    return INT(shape_of(tile).lanes)


@primitive(types.int64)
def width_of(builder: Builder, tile: Any) -> Value:
    """The elements in one row."""
    return INT(shape_of(tile).lanes * shape_of(tile).vectors)


@primitive(types.int64)
def size_of(builder: Builder, tile: Any) -> Value:
    return INT(shape_of(tile).lanes * len(shape_of(tile).slots))


@makes_tile
def load(builder: Builder, tile: Any, source: Memory) -> list[Value]:
    """A tile from consecutive elements, row after row."""
    shape = shape_of(tile)
    return [(source + slot * shape.lanes).load(shape.lanes) for slot in range(len(shape.slots))]


@primitive()
def store(builder: Builder, tile: Registers, target: Memory) -> None:
    for slot, vector in enumerate(tile.vectors):
        (target + slot * tile.type.lanes).store(vector)


@makes_tile
def load_scattered(builder: Builder, tile: Any, source: Memory, rows: Offsets, columns: Offsets) -> list[Value]:
    shape = shape_of(tile)
    return [(source + columns[v] + rows[r]).load(shape.lanes) for r, v in shape.slots]


@primitive()
def store_scattered(builder: Builder, tile: Registers, target: Memory, rows: Offsets, columns: Offsets) -> None:
    for r, v in reversed(tile.type.slots):
        (target + columns[v] + rows[r]).store(tile[r, v])


@makes_tile
def repeat_row(builder: Builder, tile: Any, source: Memory) -> list[Value]:
    """A tile whose every row holds the same consecutive elements."""
    shape = shape_of(tile)
    return [(source + v * shape.lanes).load(shape.lanes) for v in range(shape.vectors)] * shape.rows


@makes_tile
def repeat_column(builder: Builder, tile: Any, source: Memory) -> list[Value]:
    """A tile whose row r holds `source[r]` in every lane."""
    shape = shape_of(tile)
    rows = [splat(builder, (source + r).load(), shape.lanes) for r in range(shape.rows)]
    return [rows[r] for r, _ in shape.slots]
