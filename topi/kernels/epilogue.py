"""From a tile of sums to the output: the residual, the activation and the stores."""

from typing import NamedTuple

import numpy as np

from topi.core.activation import Activation, parameters_in
from topi.core.attributes import ceil_div
from topi.core.dtypes import type_range
from topi.core.quantization import ROUNDINGS, Quantization
from topi.kernels import formulas
from topi.kernels.activation import activation as activation_kernel
from topi.runtime.inline import helper
from topi.runtime.memory import Tables
from topi.runtime.pool import Call
from topi.simd.copy import copy_run, copy_strided
from topi.simd.memory import elements, read, shift, words
from topi.simd.system import call_compiled
from topi.simd.tile import (
    column_offsets,
    load,
    load_scattered,
    row_offsets,
    size_of,
    store,
    store_scattered,
    width_of,
)
from topi.simd.trace import on_tiles
from topi.simd.types import Address, Pointer, Tile

# Any other value of `Epilogue.activation` is the address of an activation kernel.
IDENTITY, CLIP = 0, 1

add, clip = on_tiles(formulas.add), on_tiles(formulas.clip)


class Epilogue(NamedTuple):
    activation: int
    parameters: Address
    rounding: int = 0
    zero_point: int = 0


class Piece(NamedTuple):
    """`length` of a tile's columns, from `column`, go to the output at `at`, evenly spaced."""

    column: int
    length: int
    at: int


class Columns(NamedTuple):
    """Where a tile's columns lie in the output."""

    vectors: int
    offsets: Address  # one for each vector, if all are whole and contiguous in the output; else 0
    pieces: Address
    piece_count: int
    step: int  # between the cells of a piece


class Place(NamedTuple):
    """Where a tile goes: row r starts at `at + rows[r]`."""

    at: int
    rows: Pointer
    row_count: int
    columns: Columns
    buffer: Address  # of room for a tile


def columns_of(pieces: list[Piece], lanes: int, step: int, tables: Tables) -> Columns:
    """From a tile's pieces, left to right."""
    end = pieces[-1].column + pieces[-1].length
    offsets = [piece.at + lane for piece in pieces for lane in range(0, piece.length - lanes + 1, lanes)]
    whole = step == 1 and len(offsets) * lanes == end
    return Columns(ceil_div(end, lanes), tables.add(offsets) if whole else 0, tables.add(pieces), len(pieces), step)


def activation_parameters(activation: Activation | None, dtype: np.dtype, tables: Tables) -> Address:
    return tables.add(parameters_in(activation, dtype), dtype) if activation else 0


def epilogue_table(activation: Activation | None, dtype: np.dtype, lanes: int, tables: Tables) -> Address:
    if activation is None:
        return tables.add(Epilogue(IDENTITY, 0))
    address = activation_parameters(activation, dtype, tables)
    if activation.kind == "clip":
        return tables.add(Epilogue(CLIP, address))
    return tables.add(Epilogue(activation_kernel(activation.kind, dtype, lanes).address, address))


def requantizing_table(
    activation: Activation | None, quantization: Quantization, dtype: np.dtype, tables: Tables
) -> Address:
    """Saturation is one more clip, so the two merge."""
    zero_point = quantization.output_zero_point
    limits = [end - zero_point for end in type_range(dtype)]
    bounds = tables.add(np.clip(activation.parameters, limits[0], limits[1]) if activation else limits, np.float32)
    return tables.add(Epilogue(CLIP, bounds, ROUNDINGS.index(quantization.rounding), zero_point))


@helper
def _move_pieces(tile: Tile, array: Pointer, place: Place, outward: bool) -> None:
    columns, buffer = place.columns, elements(tile, place.buffer)
    for index in range(columns.piece_count):
        piece = read(Piece, columns.pieces, index)
        for row in range(place.row_count):
            packed = shift(buffer, row * width_of(tile) + piece.column)
            spread = shift(array, place.rows[row] + piece.at)
            source, target = (packed, spread) if outward else (spread, packed)
            if columns.step == 1:
                copy_run(tile, source, target, piece.length)
            else:
                source_step, target_step = (1, columns.step) if outward else (columns.step, 1)
                copy_strided(source, source_step, target, target_step, piece.length)


@helper
def write_tile(tile: Tile, call: Call, place: Place) -> None:
    out, columns = shift(elements(tile, call.out), place.at), place.columns
    if columns.offsets:
        offsets = column_offsets(tile, words(columns.offsets), columns.vectors)
        store_scattered(tile, out, row_offsets(tile, place.rows, place.row_count), offsets)
    else:
        store(tile, elements(tile, place.buffer))
        _move_pieces(tile, out, place, True)


@helper
def finish(tile: Tile, call: Call, epilogue: Epilogue, place: Place) -> None:
    """Writes activation(tile + residual).

    The residual may be the output itself: a tile reads all of its cells before it writes any.
    """
    buffer = elements(tile, place.buffer)
    if call.residual:
        residual, columns = shift(elements(tile, call.residual), place.at), place.columns
        if columns.offsets:
            offsets = column_offsets(tile, words(columns.offsets), columns.vectors)
            tile = add(tile, load_scattered(tile, residual, row_offsets(tile, place.rows, place.row_count), offsets))
        else:
            store(tile, buffer)  # so that the lanes outside the pieces hold ordinary numbers
            _move_pieces(tile, residual, place, False)
            tile = add(tile, load(tile, buffer))
    if epilogue.activation == CLIP:
        bounds = elements(tile, epilogue.parameters)
        tile = clip(tile, bounds[0], bounds[1])
    elif epilogue.activation != IDENTITY:
        store(tile, buffer)
        call_compiled(epilogue.activation, (place.buffer, size_of(tile), epilogue.parameters))
        tile = load(tile, buffer)
    write_tile(tile, call, place)
