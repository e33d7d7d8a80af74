"""The corners of `layer_norm`. The shared tests run its definition's examples."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import assert_same
from tests.support.operators import check, examples, images, sample


def noise(shape, dtype="float32"):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


@examples(12)
@given(images(dtypes=("float32", "float32", "float64", "float16", "uint8")), st.permutations("NCHW"), st.integers(1, 4))
def test_any_axes_in_any_layout(target, image, order, count):
    (data, attrs), axis = image, "".join(order[:count])
    gamma, beta = sample((2, *[attrs["sizes"][each] for each in axis]))
    expected = topi.testing.layer_norm(data, gamma, beta, axis=axis, **attrs)
    dtype = data.dtype if data.dtype.kind == "f" else float
    check("layer_norm", expected, data, gamma, beta, axis=axis, **attrs, dtype=dtype, exact=False, target=target)


@pytest.mark.parametrize("axis", [0, 1])
def test_no_mean_or_magnitude_costs_digits_or_affects_another_row(target, axis):
    means, spreads = np.float32([[0, 1.6, 2, 1e3, -1e6, 0, 0, 3e30, 0.5], [1, 1, 1, 1, 1, 1e-30, 1e30, 1e28, 3]])
    rows = noise((9, 3001)) * spreads[:, None] + means[:, None]

    def normalized(rows):
        out = topi.layer_norm(rows if axis else rows.T, axis=axis, epsilon=0, target=target)
        return out if axis else out.T

    out = normalized(rows)
    np.testing.assert_allclose(out, topi.testing.layer_norm(rows, epsilon=0), rtol=2e-6, atol=1e-6)
    assert_same(normalized(rows[[0] * 9])[0], out[0])


def test_equal_values_give_beta_and_a_nan_spoils_only_its_row(target):
    data, (gamma, beta) = np.float32([[0], [0.1], [-7e8], [1], [2]]).repeat(77, axis=1), noise((2, 77))
    data[3, 5], data[4, 76] = np.nan, np.inf
    assert_same(topi.layer_norm(data, gamma, beta, target=target), np.stack([beta] * 3 + [beta * np.nan] * 2))


@pytest.mark.parametrize("axis", [0, 1])
def test_the_result_may_replace_the_data(axis):
    data = noise((37, 1101)) + np.float32(5)
    expected = topi.layer_norm(data, axis=axis)
    assert_same(topi.layer_norm(data, axis=axis, out=data), expected)


def test_an_empty_array():
    assert topi.layer_norm(np.ones((0, 3)), np.ones(3)).shape == (0, 3)
    assert topi.layer_norm(np.ones((3, 0))).shape == (3, 0)


def test_a_parameter_of_the_wrong_shape():
    with pytest.raises(topi.ShapeError, match=r"layer_norm: beta has shape \(5, 3\), but axis \(1, 2\) .* \(3, 5\)"):
        topi.layer_norm(np.ones((2, 3, 5)), beta=np.ones((5, 3)), axis=(1, 2))
