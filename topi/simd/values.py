"""Numbers and vectors whose operators emit code. Nothing here assumes that values are finite.

A traced function is plain Python over `Values`. It runs once, while Numba compiles its caller: its
Python loops and conditions unroll, and those of `topi.simd.trace` remain in the machine code.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype

from topi.simd import emit
from topi.simd.emit import I32, Builder, Value
from topi.simd.types import element_type

BOOL, INT32, INT64, UINT32, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i4", "i8", "u4", "f4", "f8"))

_builder: ContextVar[Builder] = ContextVar("builder")
builder = _builder.get


@contextmanager
def emitting(into: Builder) -> Iterator[None]:
    token = _builder.set(into)
    try:
        yield
    finally:
        _builder.reset(token)


def llvm_type(dtype: np.dtype, lanes: int) -> ir.Type:
    element = ir.IntType(1) if dtype == BOOL else element_type(from_dtype(dtype))
    return element if lanes == 1 else ir.VectorType(element, lanes)


def _arithmetic(of_floats: str, of_integers: str, reflected: bool = False) -> Callable[[Any, Any], "Values"]:
    def operate(*operands: Any) -> "Values":
        a, b = alike(*operands[:: -1 if reflected else 1])
        return Values(getattr(builder(), of_floats if a.dtype.kind == "f" else of_integers)(a.ir, b.ir), a.dtype)

    return operate


def _comparison(relation: str) -> Callable[[Any, Any], "Values"]:
    def compare(*operands: Any) -> "Values":
        (a, b), into = alike(*operands), builder()
        floats = into.fcmp_unordered if relation == "!=" else into.fcmp_ordered
        instruction = {"f": floats, "i": into.icmp_signed}.get(a.dtype.kind, into.icmp_unsigned)
        return Values(instruction(relation, a.ir, b.ir), BOOL)

    return compare


class Values:
    """One number, or one for each lane. The other operand may be the same, one number, or Python's."""

    def __init__(self, value: Value, dtype: np.dtype) -> None:
        self.ir, self.dtype = value, dtype
        self.lanes: int = getattr(value.type, "count", 1)

    __add__, __radd__ = _arithmetic("fadd", "add"), _arithmetic("fadd", "add", True)
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", True)
    __mul__, __rmul__ = _arithmetic("fmul", "mul"), _arithmetic("fmul", "mul", True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", True)
    # These three are for integers that are not negative.
    __floordiv__, __mod__, __rshift__ = _arithmetic("", "udiv"), _arithmetic("", "urem"), _arithmetic("", "lshr")
    __lshift__, __and__, __or__ = _arithmetic("", "shl"), _arithmetic("", "and_"), _arithmetic("", "or_")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]

    def __neg__(self) -> "Values":
        return Values(builder().fneg(self.ir), self.dtype) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> "Values":
        return Values(builder().not_(self.ir), self.dtype)

    def __abs__(self) -> "Values":
        return _intrinsic("fabs", self)

    def __bool__(self) -> bool:
        raise TypeError("a traced value is not known until the kernel runs; use `where` or `when`")

    def to(self, dtype: np.dtype) -> "Values":
        """As C converts. A float must fit the integer type."""
        source, into = self.dtype, builder()
        if source == dtype:
            return self
        if source.kind == "f" and dtype.kind == "f":
            convert = into.fpext if dtype.itemsize > source.itemsize else into.fptrunc
        elif "f" in (source.kind, dtype.kind) and min(source.itemsize, dtype.itemsize) < 4:
            return self.to(INT32).to(dtype)  # the only width that every vector unit converts
        elif dtype.kind == "f":
            convert = into.sitofp if source.kind == "i" else into.uitofp
        elif source.kind == "f":
            convert = into.fptosi if dtype.kind == "i" else into.fptoui
        elif source == BOOL or dtype.itemsize > source.itemsize:
            convert = into.sext if source.kind == "i" else into.zext
        else:
            convert = into.trunc
        return Values(convert(self.ir, llvm_type(dtype, self.lanes)), dtype)

    def view(self, dtype: np.dtype) -> "Values":
        """The same bits, as another type."""
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        return Values(builder().bitcast(self.ir, llvm_type(dtype, lanes)), dtype)

    def spread(self, lanes: int) -> "Values":
        """One number in every lane."""
        return self if self.lanes == lanes else Values(emit.splat(builder(), self.ir, lanes), self.dtype)

    def pick(self, lanes: Sequence[int], other: "Values | None" = None) -> "Values":
        """These of the lanes, which go on into those of `other`."""
        if self.lanes == 1:
            return (self if other is None else gathered([self, other]).pick(lanes)).spread(len(lanes))
        if len(lanes) == 1 and other is None:
            return Values(builder().extract_element(self.ir, I32(lanes[0])), self.dtype)
        return Values(emit.shuffle(builder(), self.ir, (self if other is None else other).ir, lanes), self.dtype)

    def folded(self, combine: Callable[["Values", "Values"], "Values"]) -> "Values":
        """All the lanes combined into one number, by halves."""
        if self.lanes == 1:
            return self
        half = self.lanes // 2
        return combine(self.pick(range(half)), self.pick(range(half, self.lanes))).folded(combine)


def constant(value: Any, dtype: np.dtype = INT64, lanes: int = 1) -> Values:
    """From a number, or from a list with one for each lane."""
    numbers = np.broadcast_to(np.asarray(value).astype(dtype), np.shape(value) or lanes).tolist()
    return Values(llvm_type(dtype, len(numbers))(numbers if len(numbers) > 1 else numbers[0]), dtype)


def alike(*operands: Any, lanes: int = 1) -> list[Values]:
    """The operands with one type and as many lanes."""
    traced = [operand for operand in operands if isinstance(operand, Values)]
    [dtype], lanes = {each.dtype for each in traced} or {INT64}, max([lanes, *[each.lanes for each in traced]])
    return [each.spread(lanes) if isinstance(each, Values) else constant(each, dtype, lanes) for each in operands]


def gathered(numbers: Sequence[Values]) -> Values:
    """A vector of single numbers."""
    if len(numbers) == 1:
        return numbers[0]
    vector = llvm_type(numbers[0].dtype, len(numbers))(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder().insert_element(vector, number.ir, I32(lane))
    return Values(vector, numbers[0].dtype)


def joined(parts: Sequence[Values]) -> Values:
    """Vectors of one size, end to end. Their count is a power of two."""
    if parts[0].lanes == 1:
        return gathered(parts)
    return Values(emit.join(builder(), [part.ir for part in parts]), parts[0].dtype)


def permuted_avx2(values: Values, lanes: Values) -> Values:
    """Of eight 32-bit values, those that the low three bits of `lanes` name."""
    floats = values.view(FLOAT32).ir
    moved = emit.call(builder(), "llvm.x86.avx2.permps", floats.type, [floats, lanes.ir])
    return Values(moved, FLOAT32).view(values.dtype)


def _intrinsic(name: str, *operands: Any) -> Values:
    first, *_ = values = alike(*operands)
    suffix = f"{f'v{first.lanes}' * (first.lanes > 1)}f{8 * first.dtype.itemsize}"
    return Values(emit.call(builder(), f"llvm.{name}.{suffix}", first.ir.type, [v.ir for v in values]), first.dtype)


def sqrt(x: Values) -> Values:
    return _intrinsic("sqrt", x)


def rint(x: Values) -> Values:
    return _intrinsic("rint", x)


def multiply_add(a: Any, b: Any, addend: Any) -> Values:
    """Fused wherever the CPU can. Nothing else fuses."""
    a, b, addend = alike(a, b, addend)
    return _intrinsic("fmuladd", a, b, addend) if a.dtype.kind == "f" else a * b + addend


def where(condition: Values, chosen: Any, otherwise: Any) -> Values:
    chosen, otherwise = alike(chosen, otherwise, lanes=condition.lanes)
    return Values(builder().select(condition.ir, chosen.ir, otherwise.ir), chosen.dtype)


def any_lane(condition: Values) -> Values:
    bits = builder().bitcast(condition.ir, ir.IntType(condition.lanes))
    return Values(builder().icmp_unsigned("!=", bits, bits.type(0)), BOOL)


def smaller(a: Any, b: Any) -> Values:
    """One instruction, which gives `b` if either is NaN."""
    return where(a < b, a, b)


def larger(a: Any, b: Any) -> Values:
    return where(a > b, a, b)
