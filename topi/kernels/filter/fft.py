"""An FFT down the columns of a matrix. Each lane has a transform of its own, so no vector is ever shuffled.

The forward transform leaves the frequencies in a scrambled order, which the inverse one expects.
"""

import cmath
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.runtime.memory import Tables
from topi.simd.memory import read
from topi.simd.trace import Pointer, loop, switch
from topi.simd.types import Address
from topi.simd.values import Values, multiply_add


class Complex(NamedTuple):
    real: Any
    imag: Any

    def plus(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def minus(self, other: "Complex") -> "Complex":
        return Complex(self.real - other.real, self.imag - other.imag)

    def times(self, other: "Complex", conjugated: bool = False) -> "Complex":
        """Multiply by `other`, or by its conjugate."""
        crossed = self.imag * other.imag, self.real * other.imag
        real, imag = (crossed[0], -crossed[1]) if conjugated else (-crossed[0], crossed[1])
        return Complex(multiply_add(self.real, other.real, real), multiply_add(self.imag, other.real, imag))


class Matrix(NamedTuple):
    """Complex vectors in scratch. A row holds its real parts, and then as many imaginary ones."""

    start: Pointer
    pitch: Any
    columns: Any
    lanes: int

    def load(self, row: Any, column: Any = 0) -> Complex:
        at = self.start + (row * self.pitch + column)
        return Complex(at.load(self.lanes), (at + self.columns).load(self.lanes))

    def store(self, value: Complex, row: Any, column: Any = 0) -> None:
        at = self.start + (row * self.pitch + column)
        at.store(value.real)
        (at + self.columns).store(value.imag)


class Pass(NamedTuple):
    """One radix of a transform along one axis. The matrix's rows may stand for several axes."""

    kind: int  # The radix, which is negated if every twiddle factor is 1.
    blocks: int
    butterflies: int  # in a block, each with twiddle factors of its own
    inner_rows: int  # for each index of the axis
    twiddles: Address


def radices(size: int) -> list[int]:
    """Split a power of two, other than 2, into eights and fours."""
    bits = size.bit_length() - 1
    fours = -bits % 3
    return [4] * fours + [8] * ((bits - 2 * fours) // 3)


def frequencies(size: int) -> Array:
    """Return the frequency that the forward transform leaves at each index."""
    return np.arange(size).reshape(radices(size)[::-1]).T.ravel()


def passes_of(sizes: Sequence[int], dtype: np.dtype, tables: Tables) -> list[Pass]:
    """Return the passes that transform rows of this shape along all its axes."""
    passes, rows = [], int(np.prod(sizes))
    inner_rows = rows
    for size in sizes:
        inner_rows //= size
        for radix in radices(size):
            turns = np.outer(np.arange(size // radix), np.arange(1, radix)) / size
            twiddles = tables.add(np.exp(-2j * np.pi * turns).view(float), dtype)
            kind = radix if size > radix else -radix
            passes.append(Pass(kind, rows // (size * inner_rows), size // radix, inner_rows, twiddles))
            size //= radix
    return passes


def _butterfly(inputs: list[Complex], sign: int) -> list[Complex]:
    """Return the discrete Fourier transform of up to eight vectors."""
    count = len(inputs)
    if count == 1:
        return inputs
    low, high = list[Complex](), list[Complex]()
    for k, (even, odd) in enumerate(zip(_butterfly(inputs[::2], sign), _butterfly(inputs[1::2], sign), strict=True)):
        root = cmath.exp(sign * 2j * cmath.pi * k / count)
        if 4 * k == count:
            odd = Complex(-odd.imag, odd.real) if sign > 0 else Complex(odd.imag, -odd.real)
        elif k:  # Both parts of the root have one magnitude, so multiply-adds can apply that.
            same = root.real * root.imag > 0
            real, imag = (
                (odd.real - odd.imag, odd.imag + odd.real) if same else (odd.real + odd.imag, odd.imag - odd.real)
            )
            for results, factor in [(low, root.real), (high, -root.real)]:
                results.append(Complex(multiply_add(real, factor, even.real), multiply_add(imag, factor, even.imag)))
            continue
        low.append(even.plus(odd))
        high.append(even.minus(odd))
    return low + high


def _run_pass(matrix: Matrix, step: Any, radix: int, has_twiddles: bool, is_inverse: bool) -> None:
    spacing = step.butterflies * step.inner_rows

    def twiddled(values: list[Complex], butterfly: Values) -> list[Complex]:
        factors = Pointer(step.twiddles, matrix.start.dtype) + butterfly * (2 * radix - 2)
        others = [x.times(Complex(factors[2 * k], factors[2 * k + 1]), is_inverse) for k, x in enumerate(values[1:])]
        return [values[0], *others]

    for block in loop(0, step.blocks):
        for butterfly in loop(0, step.butterflies):
            for inner in loop(0, step.inner_rows):
                first = block * radix * spacing + butterfly * step.inner_rows + inner
                for column in loop(0, matrix.columns, matrix.lanes):
                    values = [matrix.load(first + leg * spacing, column) for leg in range(radix)]
                    values = twiddled(values, butterfly) if has_twiddles and is_inverse else values
                    values = _butterfly(values, 1 if is_inverse else -1)
                    values = twiddled(values, butterfly) if has_twiddles and not is_inverse else values
                    for leg, value in enumerate(values):
                        matrix.store(value, first + leg * spacing, column)


def transform(matrix: Matrix, passes: Values, count: Values, *, is_inverse: bool = False) -> None:
    """Transform every column in place. The inverse is not divided by the size."""
    for turn in loop(0, count):
        step = read(Pass, passes, count - 1 - turn if is_inverse else turn)
        for kind in switch(step.kind, {4: 4, 8: 8, -4: -4}, default=-8):
            _run_pass(matrix, step, abs(kind), kind > 0, is_inverse)
