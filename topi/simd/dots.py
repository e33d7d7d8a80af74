"""Exact dot products of the channels in each 32-bit lane, added to that lane's sum."""

from llvmlite import binding, ir

from topi.simd.emit import Builder, Value, call, join, shuffle

_I8, _I16, _I32 = (ir.IntType(bits) for bits in (8, 16, 32))


def _as(builder: Builder, words: Value, element: ir.IntType) -> Value:
    return builder.bitcast(words, ir.VectorType(element, words.type.count * 32 // element.width))


def _vpdpbusd(builder: Builder, data: Value, weights: Value, sums: Value) -> Value:
    element = _I8 if binding.llvm_version_info >= (22,) else _I32
    operands = [sums, _as(builder, data, element), _as(builder, weights, element)]
    return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}", sums.type, operands)


def _vpmaddwd(builder: Builder, data: Value, weights: Value, sums: Value) -> Value:
    name = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}[sums.type.count]
    pairs = call(builder, f"llvm.x86.{name}", sums.type, [_as(builder, data, _I16), _as(builder, weights, _I16)])
    return builder.add(sums, pairs)


def _sdot(builder: Builder, data: Value, weights: Value, sums: Value) -> Value:
    operands = [sums, _as(builder, weights, _I8), _as(builder, data, _I8)]
    return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, operands)


def _widening(builder: Builder, data: Value, weights: Value, sums: Value) -> Value:
    for half in (0, 1):
        halves = [_as(builder, words, _I16) for words in (data, weights)]
        x, w = (builder.sext(shuffle(builder, h, h, range(half, h.type.count, 2)), sums.type) for h in halves)
        sums = builder.add(sums, builder.mul(x, w))
    return sums


def _portable(builder: Builder, data: Value, weights: Value, sums: Value) -> Value:
    def constant(value: int) -> Value:
        return sums.type([value] * sums.type.count)

    for byte in range(4):
        x = builder.and_(builder.lshr(data, constant(8 * byte)), constant(255))
        w = builder.ashr(builder.shl(weights, constant(24 - 8 * byte)), constant(24))
        sums = builder.add(sums, builder.mul(x, w))
    return sums


_DOTS = {"vpdpbusd": _vpdpbusd, "vpmaddwd": _vpmaddwd, "sdot": _sdot, "widening": _widening, "portable": _portable}


def dot(builder: Builder, name: str, most_lanes: int, data: Value, weights: Value, sums: Value) -> Value:
    """A vector that is wider than the instruction's `most_lanes` is done in pieces."""
    lanes = sums.type.count
    if lanes <= most_lanes:
        return _DOTS[name](builder, data, weights, sums)
    pieces = [range(start, start + most_lanes) for start in range(0, lanes, most_lanes)]
    operands = [[shuffle(builder, vector, vector, piece) for vector in (data, weights, sums)] for piece in pieces]
    return join(builder, [_DOTS[name](builder, *piece) for piece in operands])
