"""What primitives are written with: a decorator, typed memory, loops and vector helpers."""

import inspect
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from topi.simd.types import INT, TileType, element_type

Builder: TypeAlias = ir.IRBuilder
Value: TypeAlias = ir.Value
I32 = ir.IntType(32)
_VECTOR_REGISTER = {"x86_64": "v", "amd64": "v", "aarch64": "w", "arm64": "w"}.get(platform.machine().lower())
BYTES = ir.IntType(8).as_pointer()


@dataclass(frozen=True)
class Memory:
    """A pointer to elements. Adding an offset, in elements, gives another."""

    builder: Builder
    pointer: Value
    dtype: types.Number

    @classmethod
    def at(cls, builder: Builder, address: Value, dtype: types.Number = types.int64) -> "Memory":
        return cls(builder, builder.inttoptr(address, element_type(dtype).as_pointer()), dtype)

    def __add__(self, offset: Value | int) -> "Memory":
        offset = INT(offset) if isinstance(offset, int) else offset
        return replace(self, pointer=self.builder.gep(self.pointer, [offset]))

    def view(self, dtype: types.Number) -> "Memory":
        """The same address, as elements of another type."""
        return Memory(self.builder, self._as(element_type(dtype)), dtype)

    def pinned(self) -> "Memory":
        return replace(self, pointer=opaque(self.builder, self.pointer))

    def load(self, lanes: int | None = None) -> Value:
        """One element, or a vector of `lanes`, which needs no more than an element's alignment."""
        kind = element_type(self.dtype)
        kind = kind if lanes is None else ir.VectorType(kind, lanes)
        return self.builder.load(self._as(kind), align=self.dtype.bitwidth // 8)

    def load_as(self, element: ir.Type, lanes: int | None = None) -> Value:
        """`load`, with integers widened to `element`."""
        value = self.load(lanes)
        if element_type(self.dtype) == element:
            return value
        extend = self.builder.sext if self.dtype.signed else self.builder.zext
        return extend(value, element if lanes is None else ir.VectorType(element, lanes))

    def row(self, row_class: Any, index: Value) -> Any:
        """Row `index` of a table, as the `NamedTuple` that names its fields."""
        width = len(row_class._fields)
        start = self + self.builder.mul(index, INT(width))
        return row_class(*[(start + field).load() for field in range(width)])

    def store(self, value: Value) -> None:
        self.builder.store(value, self._as(value.type), align=self.dtype.bitwidth // 8)

    def prefetch(self) -> None:
        """Asks for the cache line to be brought to L2. It never faults, so it may point past an array."""
        arguments = [self.builder.bitcast(self.pointer, BYTES), I32(0), I32(2), I32(1)]  # read, L2, data
        call(self.builder, "llvm.prefetch.p0", ir.VoidType(), arguments)

    def _as(self, kind: ir.Type) -> Value:
        return self.builder.bitcast(self.pointer, kind.as_pointer())


class Cursor:
    """A pointer variable that stays in one register."""

    def __init__(self, start: Memory) -> None:
        self._start = start
        self._cell = cgutils.alloca_once_value(start.builder, start.pointer)

    def move_to(self, position: Memory) -> None:
        self._start.builder.store(position.pinned().pointer, self._cell)

    @property
    def position(self) -> Memory:
        return replace(self._start, pointer=self._start.builder.load(self._cell))


@dataclass(frozen=True)
class Registers:
    """A tile's value: one vector for each of `type.slots`."""

    type: TileType
    vectors: Sequence[Value]

    def __getitem__(self, slot: tuple[int, int]) -> Value:
        return self.vectors[slot[0] * self.type.vectors + slot[1]]


def primitive(result: Callable[..., types.Type] | types.Type = types.void) -> Callable[[Callable], Any]:
    """Makes `emit(builder, *arguments)` callable from jitted code.

    `result` is the result's Numba type, or a function from the arguments' types to it. `emit` gets
    `Memory` for a pointer, `Registers` for a tile, the type or class itself for one of those, a
    Python tuple for a tuple, and an LLVM value for a number. It returns one value, or a sequence of
    them for a tile or a tuple.
    """

    def decorate(emit: Callable) -> Any:
        def generate(context: Any, builder: Builder, signature: Any, values: Sequence[Value]) -> Value:
            emitted = emit(builder, *[_wrap(builder, *pair) for pair in zip(signature.args, values, strict=True)])
            if emitted is None:
                return context.get_dummy_value()
            if isinstance(emitted, Sequence):
                return cgutils.pack_array(builder, emitted)
            return emitted.pointer if isinstance(emitted, Memory) else emitted

        def resolve(_: Any, *arguments: types.Type) -> tuple[Any, Callable]:
            return (result if isinstance(result, types.Type) else result(*arguments))(*arguments), generate

        resolve.__name__, resolve.__doc__ = emit.__name__, emit.__doc__
        vars(resolve)["__signature__"] = inspect.signature(emit)  # Numba binds arguments by it
        return intrinsic(resolve)

    return decorate


def _wrap(builder: Builder, kind: types.Type, value: Value) -> Any:
    if isinstance(kind, types.CPointer):
        return Memory(builder, value, kind.dtype)
    if isinstance(kind, TileType):
        return Registers(kind, cgutils.unpack_tuple(builder, value, len(kind.slots)))
    if isinstance(kind, types.TypeRef):
        return kind.instance_type
    if isinstance(kind, types.NamedTupleClass):
        return kind.instance_class
    if isinstance(kind, types.BaseTuple):
        items = [_wrap(builder, item, builder.extract_value(value, i)) for i, item in enumerate(kind)]
        return kind.instance_class(*items) if isinstance(kind, types.BaseNamedTuple) else tuple(items)
    return value


def call(builder: Builder, name: str, result: ir.Type, arguments: Sequence[Value]) -> Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@contextmanager
def loop(builder: Builder, start: Value, stop: Value, step: int = 1, *, pinned: bool = False) -> Iterator[Value]:
    """`for index in range(start, stop, step)`, which LLVM neither unrolls nor vectorises.

    A `pinned` index is `opaque`.
    """
    before = builder.block
    body, after = builder.append_basic_block("loop"), builder.append_basic_block("loop.after")
    builder.cbranch(builder.icmp_signed("<", start, stop), body, after)
    builder.position_at_end(body)
    index = builder.phi(INT)
    index.add_incoming(start, before)
    yield index
    following = builder.add(index, INT(step), flags=["nsw"])
    following = opaque(builder, following) if pinned else following
    index.add_incoming(following, builder.block)
    latch = builder.cbranch(builder.icmp_signed("<", following, stop), body, after)
    latch.set_metadata("llvm.loop", _as_written(builder.module))
    builder.position_at_end(after)


def _as_written(module: ir.Module) -> ir.MDValue:
    hints = [module.add_metadata(["llvm.loop.unroll.disable"])]
    hints.append(module.add_metadata(["llvm.loop.isvectorized", I32(1)]))
    # A loop's metadata must name itself first, which `add_metadata` cannot express.
    node = ir.values.MDValue(module, [], name=str(len(module.metadata)))
    node.operands = (node, *hints)
    return node


def opaque(builder: Builder, value: Value) -> Value:
    """The same value in a register of its own, with its origin hidden from the optimiser.

    LLVM otherwise rewrites a loop's addresses, at a price that a loop of a few trips never earns back.
    It also regroups integer sums until they no longer fit in the registers. A vector must fit in one.
    """
    register = _VECTOR_REGISTER if isinstance(value.type, ir.VectorType) else "r"
    if register is None:
        return value
    return builder.asm(ir.FunctionType(value.type, [value.type]), "", f"={register},0", [value], side_effect=True)


def is_float(value: Value) -> bool:
    return not isinstance(getattr(value.type, "element", value.type), ir.IntType)


def shuffle(builder: Builder, first: Value, second: Value, lanes: Sequence[int]) -> Value:
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(list(lanes)))


def join(builder: Builder, vectors: list[Value]) -> Value:
    while len(vectors) > 1:
        lanes = range(2 * vectors[0].type.count)
        vectors = [shuffle(builder, a, b, lanes) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]


def splat(builder: Builder, scalar: Value, lanes: int) -> Value:
    vector = builder.insert_element(ir.VectorType(scalar.type, lanes)(ir.Undefined), scalar, I32(0))
    return shuffle(builder, vector, vector, [0] * lanes)


def multiply_add(builder: Builder, a: Value, b: Value, addend: Value) -> Value:
    if not is_float(a):
        return builder.add(builder.mul(a, b), addend)
    # fmuladd fuses wherever the CPU can; llvm.fma would call libm on one that cannot.
    suffix = f"v{a.type.count}{a.type.element.intrinsic_name}"
    return call(builder, f"llvm.fmuladd.{suffix}", a.type, [a, b, addend])


def minimum(builder: Builder, a: Value, b: Value) -> Value:
    return builder.select(builder.icmp_signed("<", a, b), a, b)
