"""`topi.signal`, against SciPy."""

import itertools

import numpy as np
import pytest
import scipy.signal

import topi
from tests.support.filters import assert_close, check, noise
from topi.filters import stages

MODES = ["full", "same", "valid"]


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_either_input_may_be_the_larger(name, dtype):
    for shapes, mode in itertools.product([[(70,), (6,)], [(9, 70), (4, 5)], [(5, 6, 70), (2, 3, 4)]], MODES):
        for first, second in (shapes, shapes[::-1]):
            check(f"signal.{name}", noise(first, dtype), noise(second, dtype), mode)
    check(f"signal.{name}", noise((3, 70), dtype), noise((8, 2), dtype), "same")


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d"])
@pytest.mark.parametrize("boundary", ["fill", "wrap", "symm"])
def test_the_centre_and_the_boundary_of_matrices(name, boundary):
    for shape, mode in itertools.product([(4, 6), (3, 5), (20, 80)], MODES):
        check(f"signal.{name}", noise((9, 70), "complex64"), noise(shape), mode, boundary, 2)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("dtypes", ["bool bool", "uint8 uint8", "int8 uint32", "int16 float32", "float16 float16"])
def test_result_types(dtypes):
    first, second = map(noise, [(70,), (6,)], dtypes.split())
    assert_close(topi.signal.convolve(first, second), np.convolve(first, second))


def test_scalars():
    assert topi.signal.correlate(3, 2j) == -6j
    assert np.isscalar(topi.signal.convolve(3, 2))


@pytest.mark.parametrize(
    "mode", ["constant", "wrap", "edge", "smooth", "symmetric", "reflect", "antisymmetric", "antireflect", "line"]
)
def test_resampling(mode):
    for (up, down), taps, axis in itertools.product([(1, 1), (3, 1), (1, 4), (6, 4), (2, 90)], [2, 41], [0, 1]):
        check("signal.upfirdn", noise((taps,)), noise((11, 70)), up, down, axis, mode, 1.5)


def test_complex_terms_are_added_a_slab_at_a_time(monkeypatch):
    monkeypatch.setattr(stages, "_SLAB_BYTES", 300)
    check("signal.upfirdn", noise((19,), "complex64"), noise((501,), "complex64"), 7, 3)
    check("signal.convolve", noise((19,), "complex64"), noise((501,), "complex64"))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("convolve", [[1], [[1]]]),
        ("convolve", [[1], []]),
        ("convolve", [[1], [1], "most"]),
        ("correlate", [[1], [1], "full", "quick"]),
        ("correlate", [np.ones((2, 3)), np.ones((3, 2)), "valid"]),
        ("convolve2d", [[1], [1]]),
        ("convolve2d", [[[1]], [[1]], "full", "mirror"]),
        ("correlate2d", [[[1]], [[1]], "full", "fill", 1j]),
        ("upfirdn", [[], [1]]),
        ("upfirdn", [[1], [1], 0]),
        ("upfirdn", [[1], [1], 1, 1, 0, "nearest"]),
    ],
)
@pytest.mark.filterwarnings("ignore:Casting complex")
def test_a_mistake_is_a_value_error_in_both(name, arguments):
    for library in (scipy.signal, topi.signal):
        with pytest.raises((ValueError, IndexError) if library is scipy.signal else ValueError):
            getattr(library, name)(*arguments)


def test_types_with_no_vectors_are_refused():
    with pytest.raises(TypeError, match="not supported"):
        topi.signal.convolve(np.ones(3, object), [1, 2])
