"""The activations, `bias_add`, `batch_norm` and `qnn.add`."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support import catalogue
from tests.support.cases import assert_same, full_range
from tests.support.operators import check, examples, images, laid_out, sample

ACTIVATIONS = [each if isinstance(each, tuple) else (each,) for each in catalogue.ACTIVATIONS]
pytestmark = pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")


def reference(data, activation, **attrs):
    return topi.testing.elementwise(data.astype(float), activation if len(activation) > 1 else activation[0], **attrs)


@examples(10)
@given(images(), st.sampled_from(ACTIVATIONS))
def test_activations_in_any_layout(target, image, activation):
    data, attrs = image
    expected = reference(data, activation, **attrs)
    check(activation[0], expected, data, *activation[1:], **attrs, dtype="float32", exact=False, target=target)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 1e-3), ("float32", 1e-6), ("float64", 1e-13)])
def test_each_value_is_accurate(activation, dtype, tolerance):
    near_zero = np.geomspace(1e-30, 1, 1001)
    data = np.r_[np.linspace(-80, 80, 4001), near_zero, -near_zero, np.nan, np.inf, 0, -1000, 1000].astype(dtype)
    out = getattr(topi, activation[0])(data, *activation[1:])
    margin = np.finfo(dtype).eps if catalogue.is_ill_conditioned(activation) else np.finfo(dtype).tiny
    np.testing.assert_allclose(out, reference(data, activation), rtol=tolerance, atol=margin)


def test_integers_keep_their_type_where_the_result_is_exact():
    data = full_range((77,), "int8")
    check("relu", np.maximum(data, 0), data)
    check("clip", np.maximum(data, -5), data, -5, 1000)
    check("clip", np.minimum(data.astype(float), 0.5), data, None, 0.5)
    check("clip", np.full(77, 200.0), data, 200, 300)
    check("sigmoid", reference(data, ["sigmoid"]), data, exact=False)


@examples(10)
@given(images(dtypes=("float32", "float32", "float64", "uint8")), st.sampled_from([None, "C", "W"]))
def test_vectors_along_an_axis(target, image, axis):
    data, attrs = image
    vectors = np.random.default_rng(0).uniform(0.5, 2, (4, attrs["sizes"][axis or "C"])).astype(np.float32)
    expected = topi.testing.batch_norm(data, *vectors, axis, 0.1, **attrs, activation="relu")
    dtype = data.dtype if data.dtype.kind == "f" else float
    check(
        "batch_norm",
        expected,
        data,
        *vectors,
        axis,
        0.1,
        **attrs,
        activation="relu",
        dtype=dtype,
        exact=False,
        target=target,
    )
    expected = topi.testing.batch_norm(data, 1, vectors[0], 0, 1, axis, 0, **attrs)
    check("bias_add", expected, data, vectors[0], axis, **attrs, dtype=np.result_type(data, vectors), target=target)


@pytest.mark.parametrize("pixels", [3, 4, 7, 9])
def test_a_channels_last_batch_norm_in_place(pixels):
    data, (gamma, beta, mean) = sample((pixels, 37)), sample((3, 37))
    expected = (data - mean) * gamma / 2 + beta
    assert_same(topi.batch_norm(data, gamma, beta, mean, np.full(37, 4, "f"), epsilon=0, out=data), expected)


def test_batch_norm_without_a_layout():
    data, ones = sample((2, 3, 5)) + np.float32(1e6), np.ones(3)
    assert_same(
        topi.batch_norm(data, 7 * ones, ones, 1e6 * ones, 4 * ones, epsilon=0, scale=False), (data - 1e6) / 2 + 1
    )
    assert_same(topi.batch_norm(data, 3 * ones, ones, 1e6 * ones, ones, epsilon=0, center=False), (data - 1e6) * 3)
    assert_same(topi.bias_add(data, np.arange(5, dtype="f"), -1), data + np.arange(5))


@pytest.mark.parametrize("rounding", ["even", "upward", "tonearest"])
@pytest.mark.parametrize(("dtype", "out_dtype", "activation"), [("uint8", None, None), ("int8", "uint8", "relu6")])
@pytest.mark.parametrize(("shape", "axes", "layout"), [((2, 21, 5, 7), "NCHW", "NCHW16c"), ((21,), "C", "C")])
def test_quantized_add(any_target, rounding, dtype, out_dtype, activation, shape, axes, layout):
    lhs = laid_out(full_range((2, 5, 7, 21), dtype), "NHWC", "NCHW16c")
    arguments = (lhs, laid_out(full_range(shape, "uint8"), axes, layout), 0.025, 3, 0.0125, 130, 0.05, 17)
    attrs = {
        "layouts": ("NCHW16c", layout),
        "sizes": {"C": 21},
        "rounding": rounding,
        "out_dtype": out_dtype,
        "activation": activation,
    }
    check("qnn.add", topi.testing.qnn.add(*arguments, **attrs), *arguments, **attrs, target=any_target)


def test_quantizing_in_blocks():
    plain, scales = sample((2, 21, 5)), np.arange(1, 22) / 8
    expected = topi.testing.layout_transform(
        topi.testing.qnn.quantize(plain, scales, 9, axis=1), "NCW", "NCW8c", fill=9
    )
    assert_same(
        topi.qnn.quantize(laid_out(plain, "NCW", "NCW8c"), scales, 9, axis="C", layout="NCW8c", sizes={"C": 21}),
        expected,
    )


BYTES = np.ones(3, np.uint8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: topi.bias_add(np.ones((2, 3)), np.ones(2)),
            r"bias_add: bias has shape \(2,\), but axis 1 of data \(2, 3\) needs \(3,\)",
        ),
        (lambda: topi.bias_add(np.ones((1, 2, 4)), np.ones(6), layout="NC4c"), r"sizes=\{'C': 6\}"),
        (lambda: topi.batch_norm(np.ones((2, 3)), *np.ones((4, 3)), epsilon=-1), "epsilon must be"),
        (lambda: topi.clip([1.0], 2, 1), "clip: .*low <= high"),
        (lambda: topi.relu([1j]), "relu: data has type complex128"),
        (
            lambda: topi.relu([1.0], axis=0),
            "relu: there is no attribute axis; the arguments are data, layout, sizes, out",
        ),
        (lambda: topi.relu([1.0], out=np.ones(2)), r"relu: out has shape \(2,\)"),
        (lambda: topi.qnn.add(BYTES, np.ones(3), 1, 0, 1, 0, 1, 0), "qnn.add: rhs has type float64"),
        (lambda: topi.qnn.add(BYTES, BYTES, 1, 0, 1, -1, 1, 0), "rhs_zero_point -1 is outside uint8"),
        (lambda: topi.qnn.add(BYTES, BYTES, 1, 0, 1, 0, 1, 0, activation="silu"), "does not fuse"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
