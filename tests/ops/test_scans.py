"""`argmax`, `argmin`, `cumsum`, `topk`, `prod` and `variance`."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import assert_same, full_range
from tests.support.operators import check, examples, images, sample
from topi import graph, testing

ANY_TYPE = ("float32", "float32", "float16", "float64", "int8", "uint64", "bool")


@examples(20)
@given(images(dtypes=ANY_TYPE), st.sampled_from([None, "N", "C", "H", "W"]), st.tuples(st.booleans(), st.booleans()))
def test_any_layout_and_type(target, image, axis, flags):
    (data, attrs), (first, second) = image, flags
    op = "argmax" if first else "argmin"
    check(op, testing.reduce(getattr(np, op), data, axis, second, **attrs), data, axis, second, **attrs, target=target)
    options = attrs | {"exclusive": first, "reverse": second}
    dtype = np.cumsum(
        np.zeros(1, data.dtype), dtype=None if data.dtype.kind == "f" else f"{data.dtype.kind.replace('b', 'i')}8"
    ).dtype
    check("cumsum", testing.cumsum(data, axis, **options), data, axis, **options, dtype=dtype, target=target)
    k = (attrs["sizes"][axis or "C"] + 1) // (2 if second else 4)
    found = topi.topk(data, k, axis or "C", first, **attrs, target=target)
    for result, expected in zip(found, testing.topk(data, k, axis or "C", first, **attrs), strict=True):
        assert result.dtype == expected.dtype
        assert_same(result, expected)


@pytest.mark.parametrize("axis", [0, 1])
def test_nan_infinities_zeros_and_ties(axis):
    data = np.random.default_rng(0).choice(
        np.float32([0, -0.0, 1, -1, np.inf, -np.inf, np.nan]), (70, 301), p=[0.2] * 4 + [0.098] * 2 + [0.004]
    )
    assert_same(topi.argmax(data, axis), data.argmax(axis))
    assert_same(topi.argmin(data, axis), data.argmin(axis))
    for largest in (True, False):
        for k in (1, 40, data.shape[axis]):
            assert_same(topi.topk(data, k, axis, largest)[1], testing.topk(data, k, axis, largest)[1])


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_the_whole_range_of_integers(dtype):
    data = full_range((999,), "int64").view(dtype)
    assert topi.argmax(data) == data.argmax()
    assert_same(topi.topk(data, 999, largest=False)[0], np.sort(data))
    assert_same(topi.cumsum(data), np.cumsum(data))
    assert topi.prod(data | 1) == np.prod(data | 1)


def test_a_flat_index_keeps_its_meaning_in_a_graph():
    data, x = np.random.default_rng(0).random((2, 3, 5, 7), np.float32), graph.var("x", (2, 3, 5, 7))
    y = graph.conv2d(x, np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1))
    found, sums = graph.build([graph.argmax(y), graph.cumsum(y)], layout="NHWC")(x=data)
    assert found == data.argmax()
    np.testing.assert_allclose(sums, data.cumsum(), rtol=1e-5)


def test_long_sums_and_products():
    assert topi.cumsum(np.full(3_000_000, 0.1, np.float32))[-1] == np.float32(3e5)
    assert topi.prod(np.tile(np.float32([1e30, 1e-30]), 5000)) == pytest.approx(1, 1e-3)
    assert topi.prod(np.ones((3, 0)), 1).tolist() == [1, 1, 1]


@pytest.mark.parametrize("axis", [0, 1, None])
def test_a_variance_is_taken_about_the_mean(axis):
    data = sample((301, 70)) / np.float32(8) + np.float32(1e5)
    np.testing.assert_allclose(topi.variance(data, axis, ddof=1), data.astype(float).var(axis, ddof=1), rtol=1e-6)
    assert not topi.variance(np.full((301, 70), 0.1), axis).any()


def test_what_has_no_answer():
    for call, message in [
        (lambda: topi.argmax(np.ones((2, 0)), 1), "axis 1 of data .* is empty"),
        (lambda: topi.topk([1, 2], 3), "k is 3, but axis 0"),
        (lambda: topi.variance([1, 2], ddof=2), "must be below the 2 elements"),
    ]:
        with pytest.raises(topi.ShapeError, match=message):
            call()
