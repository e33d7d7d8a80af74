"""The Numba type of a register tile."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.extending import models, register_model

# What jitted code annotates with; Numba infers the real types.
Tile = Any
Pointer = Any
Address = int

INT = ir.IntType(64)


class TileType(types.Type):
    """`rows` by `vectors` vectors of `lanes` elements. It is one SSA value, so it lives in registers.

    A single vector is a 1 by 1 tile.
    """

    def __init__(self, dtype: np.dtype, lanes: int, rows: int = 1, vectors: int = 1) -> None:
        self.dtype = from_dtype(dtype)
        self.lanes, self.rows, self.vectors = lanes, rows, vectors
        super().__init__(f"tile_{self.dtype}x{lanes}_{rows}x{vectors}")

    @property
    def vector(self) -> ir.VectorType:
        return ir.VectorType(element_type(self.dtype), self.lanes)

    @property
    def slots(self) -> list[tuple[int, int]]:
        """The (row, vector) of each register, in storage order."""
        return [(row, vector) for row in range(self.rows) for vector in range(self.vectors)]


@register_model(TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: TileType) -> None:
        super().__init__(manager, tile, ir.ArrayType(tile.vector, tile.rows * tile.vectors))


def element_type(dtype: types.Number) -> ir.Type:
    if isinstance(dtype, types.Float):
        return ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
    return ir.IntType(dtype.bitwidth)


def tile_type(argument: types.Type) -> TileType:
    """Primitives take a tile's type as the type itself or as any tile of that type."""
    return getattr(argument, "instance_type", argument)


class Multiplier(NamedTuple):
    """How a microkernel multiplies: by a dot product of words, or element by element if `dot` is empty."""

    dot: str = ""
    most_lanes: int = 0  # of a register, for integer sums; 0 for floats
    offset_weights: bool = False  # the weights have zero points that packing could not take off

    def __str__(self) -> str:
        return f"{self.dot or 'plain'}{self.most_lanes}{'z' * self.offset_weights}"
