"""Activations over a run of whole vectors, in place. Each is compiled only when a call uses it."""

from collections.abc import Callable

from topi.runtime.inline import helper
from topi.runtime.jit import variants
from topi.simd.arithmetic import add, clip, divide, exp_nonpositive, multiply, where_negative
from topi.simd.memory import elements, shift
from topi.simd.tile import lanes_of, load, store
from topi.simd.types import Address, Pointer, Tile, TileType


@helper
def _leaky_relu(x: Tile, parameters: Pointer) -> Tile:
    return where_negative(x, multiply(x, parameters[0]), x)


@helper
def _sigmoid(x: Tile, parameters: Pointer) -> Tile:
    decay = exp_nonpositive(where_negative(x, x, multiply(x, -1.0)))  # exp(-|x|) cannot overflow
    return divide(where_negative(x, decay, 1.0), add(decay, 1.0))


@helper
def _silu(x: Tile, parameters: Pointer) -> Tile:
    return multiply(x, _sigmoid(x, parameters))


@helper
def _hardswish(x: Tile, parameters: Pointer) -> Tile:
    return multiply(x, multiply(clip(add(x, 3.0), 0.0, 6.0), 1 / 6))


_FUNCTIONS = {"leaky_relu": _leaky_relu, "sigmoid": _sigmoid, "silu": _silu, "hardswish": _hardswish}


@variants()
def activation(kind: str, vector: TileType) -> Callable[..., None]:
    function = _FUNCTIONS[kind]

    def activate(values: Address, count: int, parameters: Address) -> None:
        for start in range(0, count, lanes_of(vector)):
            at = shift(elements(vector, values), start)
            store(function(load(vector, at), elements(vector, parameters)), at)

    return activate
