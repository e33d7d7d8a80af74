"""The reductions and the softmaxes."""

import numpy as np
import pytest
import scipy.special
from hypothesis import given, strategies as st

import topi
from tests.support.cases import assert_same, full_range
from tests.support.operators import check, examples, images, sample

REDUCTIONS = ["sum", "mean", "max", "min"]
AXES = st.none() | st.integers(-4, 3) | st.lists(st.sampled_from("NCHW"), unique=True).map(tuple) | st.just("C")


@examples(32)
@given(images(), st.sampled_from(REDUCTIONS), AXES, st.booleans())
def test_reductions_in_any_layout(target, image, op, axis, keepdims):
    data, attrs = image
    expected = topi.testing.reduce(getattr(np, op), data, axis, keepdims, **attrs)
    check(op, expected, data, axis, keepdims, **attrs, dtype="float32", target=target)


@examples(22)
@given(
    images(dtypes=("float32", "float32", "float32", "float64", "float16", "int8")),
    st.sampled_from(["softmax", "log_softmax"]),
    AXES,
)
def test_softmaxes_in_any_layout(target, image, op, axis):
    data, attrs = image
    dtype = data.dtype if data.dtype.kind == "f" else float
    check(
        op, getattr(topi.testing, op)(data, axis, **attrs), data, axis, **attrs, dtype=dtype, exact=False, target=target
    )


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int64", "float16", "float64"])
@pytest.mark.parametrize("op", REDUCTIONS)
@pytest.mark.sampled(3)
def test_types_are_numpys(op, dtype):
    data = full_range((45, 67), dtype) if "8" in dtype else sample((45, 67), dtype)
    for axis in (0, 1):
        expected = topi.testing.reduce(getattr(np, op), data, axis)
        check(op, expected, data, axis, dtype=getattr(np, op)(data, axis).dtype)


@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 300_007), 1), ((100_003, 5), 0), ((1031, 301), 0), ((301, 3, 1031), (0, 2))]
)
def test_long_sums_stay_accurate(target, shape, axis):
    data = np.full(shape, 0.1, np.float32)
    np.testing.assert_allclose(topi.mean(data, axis, target=target), 0.1, rtol=4e-6)
    data = sample(shape) / 8
    check("sum", data.sum(axis, float), data, axis, dtype="float32", target=target)
    for op in ("softmax", "log_softmax"):
        expected = getattr(scipy.special, op)(data.astype(float), axis)
        np.testing.assert_allclose(getattr(topi, op)(data, axis, target=target), expected, rtol=4e-6)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("op", [*REDUCTIONS, "softmax", "log_softmax"])
def test_nan_in_every_position(target, op, axis):
    data = np.ones((37, 37), np.float32)
    np.fill_diagonal(data, np.nan)
    assert np.isnan(getattr(topi, op)(data, axis, target=target)).all()


def test_softmax_of_extremes():
    data = np.float32([[1e30, 0, -1e30], [-np.inf, 5, 5], [-np.inf] * 3, [np.inf, 0, 0]])
    assert_same(topi.softmax(data), np.array([[1, 0, 0], [0, 0.5, 0.5], [np.nan] * 3, [np.nan] * 3]))
    assert_same(topi.log_softmax(data[:1]), data[:1] - data[0, 0])
    assert_same(topi.softmax(data[1], out=data[1]), np.array([0, 0.5, 0.5]))


@pytest.mark.parametrize("axis", [0, 1])
def test_log_softmax_keeps_a_logarithm_near_zero(target, axis):
    data = np.full((37, 37), -30, np.float32) + 30 * np.eye(37, dtype=np.float32)
    np.moveaxis(data, axis, 0)[1, 0] = 0  # a tie
    expected = [-np.log(2), *[-36 * np.exp(-30)] * 36]
    np.testing.assert_allclose(topi.log_softmax(data, axis, target=target).diagonal(), expected, rtol=1e-5)


def test_empty_axes_and_scalars():
    assert_same(topi.sum(np.ones((0, 3)), 0), np.zeros(3))
    assert_same(topi.sum(np.ones((3, 0)), 1), np.zeros(3))
    assert topi.softmax(np.ones((0, 3))).shape == (0, 3)
    assert_same(topi.max(2.5), np.array(2.5))
    assert topi.infer_shape("mean", (None, 2, 5, 8), "C", True, layout="NCW8c") == (None, 1, 5, 1)


@pytest.mark.parametrize(
    ("axis", "message"),
    [
        (0, r"axis 0 of data \(0, 3\) is empty"),
        (2, "at most 1"),
        ((1, -1), "twice"),
        ("C", "layout="),
        (1.0, "an integer"),
    ],
)
def test_mistakes(axis, message):
    with pytest.raises(ValueError, match=f"^min: .*{message}"):
        topi.min(np.ones((0, 3)), axis)
