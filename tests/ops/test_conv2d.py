"""Values of plain 2-d convolution, through every implementation."""

import numpy as np
import pytest
from hypothesis import given, settings

import topi
from tests.support.cases import Case, applicable, assert_same, integers
from tests.support.catalogue import ACTIVATIONS, is_ill_conditioned
from tests.support.generators import convolutions
from tests.support.operators import examples

LAYOUTS = ["NCHW", "NHWC", "NCHW8c", "NCHW16c", "HWCN"]


@examples(54)
@given(case=convolutions())
def test_any_layouts_and_attributes(target, case):
    case.check(target=target)


@pytest.mark.slow
@settings(max_examples=300)
@given(case=convolutions())
def test_many_more_layouts_and_attributes(target, case):
    case.check(target=target)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("inputs", "outputs", "size", "kernel", "attrs"),
    [
        (3, 64, (61, 75), (7, 5), {"strides": 2, "padding": (3, 2)}),
        (70, 48, (23, 31), (3, 3), {"padding": 1}),
        (1500, 21, (5, 7), (1, 1), {}),
        (96, 80, (29, 38), (1, 1), {"strides": 2}),
        (40, 32, (30, 52), (1, 1), {}),
        (300, 33, (4, 6), (3, 2), {"padding": "SAME"}),
        (1, 1, (37, 1100), (5, 3), {"padding": 2}),
        (6, 17, (8, 11), (9, 13), {"padding": "SAME"}),
        (4, 7, (45, 50), (3, 2), {"dilation": (20, 36), "padding": (20, 18)}),
    ],
)
@pytest.mark.sampled(9)
def test_layers_large_enough_to_be_cut_up(target, layout, dtype, inputs, outputs, size, kernel, attrs):
    attrs = {**attrs, "data_layout": layout, "activation": "relu"}
    Case(2, inputs, outputs, size, kernel, dtype, residual=True, attrs=attrs).check(target=target)


@pytest.mark.parametrize("kernel_layout", ["OIHW", "HWIO", "HWOI", "OHWI", "OIHW8i16o", "OIHW4i16o4i", "OWHI3o"])
@pytest.mark.parametrize("out_layout", LAYOUTS)
def test_kernel_and_output_layouts(kernel_layout, out_layout):
    Case(inputs=21, attrs={"data_layout": "NHWC", "kernel_layout": kernel_layout, "out_layout": out_layout}).check()


@pytest.mark.parametrize(
    ("layout", "kernel_layout"), [("NCHW", "OIHW"), ("NCHW4c", "OIHW"), ("NHWC", "HWIO"), ("HWCN", "HWIO")]
)
def test_default_kernel_layout(layout, kernel_layout):
    case = Case(attrs={"data_layout": layout, "kernel_layout": kernel_layout})
    operands, attrs = case.arguments()
    del attrs["kernel_layout"]
    assert_same(topi.conv2d(*operands, **attrs, channels=19, kernel_size=(3, 4)), case.expected())


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW16c"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
@pytest.mark.sampled(4)
def test_activations(target, layout, dtype, activation):
    case = Case(dtype=dtype, residual=True, attrs={"data_layout": layout, "activation": activation})
    (data, weight, bias), attrs = case.arguments()
    out = topi.conv2d(data / 8, weight, bias, **attrs, target=target)
    expected = topi.testing.conv(data / 8, weight, bias, **attrs)
    # The float64 reference of the sigmoid is itself some tens of ulps off in its tails.
    tolerance = 5e-7 if dtype == "float32" else 2e-14
    np.testing.assert_allclose(out, expected, rtol=tolerance, atol=tolerance * is_ill_conditioned(activation))


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_activations_of_extreme_values(target, activation):
    values = (
        np.array([np.nan, np.inf, -np.inf, 3e37, -3e37, 100, -100, 80, -80, 0], np.float32)
        .repeat(7)
        .reshape(1, 1, 5, 14)
    )
    out = topi.conv2d(values, np.ones((1, 1, 1, 1), np.float32), activation=activation, target=target)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(out, topi.testing.activate(values.astype(float), activation), rtol=5e-7, atol=1e-37)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_input_reaches_exactly_its_taps(target, layout, value):
    weight = integers((19, 5, 3, 2))
    attrs = {"strides": (1, 2), "dilation": (2, 3), "padding": 2, "activation": "relu", "sizes": {"C": 5}}
    attrs |= {"data_layout": layout, "kernel_layout": "OIHW"}
    op = topi.prepare("conv2d", weight, target=target, **attrs)
    for position in np.ndindex(4, 11):
        plain = integers((1, 5, 4, 11))
        plain[(0, sum(position) % 5, *position)] = value
        data = topi.layout_transform(plain, "NCHW", layout)
        assert_same(op(data), topi.testing.conv(data, weight, **attrs))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("channels", [512, 60_000])
def test_error_bound_on_long_positive_sums(target, layout, channels):
    rng = np.random.default_rng(0)
    data = topi.layout_transform(rng.random((1, channels, 3, 6), np.float32), "NCHW", layout)
    weight, attrs = rng.random((9, channels, 3, 3), np.float32), {"data_layout": layout, "kernel_layout": "OIHW"}
    expected = topi.testing.conv(data, weight, **attrs)
    assert np.abs(topi.conv2d(data, weight, **attrs, target=target) - expected).max() <= 2e-5 * expected.max()


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    ("channels", "groups", "kernel"), [(512, 1, (3, 3)), (1, 1, (71, 73)), (1, 1, (1, 9000)), (8, 8, (15, 400))]
)
@pytest.mark.sampled(2)
def test_error_bound_on_equal_terms(target, layout, channels, groups, kernel):
    """Their rounding errors all point one way, which is the worst case of a running sum."""
    weight = np.random.default_rng(0).uniform(1, 2, (8, 1, 1, 1)).astype(np.float32) * np.ones(
        (channels // groups, *kernel), "f4"
    )
    data = topi.layout_transform(np.ones((1, channels, kernel[0], kernel[1] + 2), np.float32), "NCHW", layout)
    attrs = {"data_layout": layout, "kernel_layout": "OIHW", "out_layout": "NHWC", "groups": groups, "target": target}
    for name in applicable(topi.explain("conv2d", data, weight, **attrs)):
        out = topi.conv2d(data, weight, **attrs, implementation=name)
        np.testing.assert_allclose(out[0, 0], [weight.sum(axis=(1, 2, 3), dtype=float)] * 3, rtol=2e-5, err_msg=name)


def test_a_long_filter_with_padding(target):
    Case(1, 1, 2, (2, 5000), (1, 3001), attrs={"padding": "SAME", "data_layout": "NHWC"}).check(target=target)


def test_out_dtype_is_one_final_cast():
    rng = np.random.default_rng(0)
    data, weight = rng.random((3, 5, 90, 110), np.float32), rng.random((7, 5, 2, 3), np.float32)
    for dtype in ("float16", "float64"):
        out = topi.conv2d(data, weight, out_dtype=dtype)
        assert out.dtype == dtype
        assert_same(out, topi.conv2d(data, weight).astype(dtype))


def test_bias_and_residual_do_not_promote():
    data, weight = integers((2, 3, 5, 6)), integers((7, 3, 1, 1))
    bias, residual = integers((7,), "int64"), integers((2, 7, 5, 6), "float64")
    out = topi.conv2d(data, weight, bias, residual=residual)
    assert out.dtype == np.float32
    assert_same(out, topi.testing.conv(data, weight, bias, residual=residual))


def test_a_one_shot_call_sees_a_weight_changed_in_place():
    for layout in ("NCHW", "NHWC"):
        (data, weight, bias), attrs = Case(attrs={"data_layout": layout}).arguments()
        topi.conv2d(data, weight, bias, **attrs)
        weight[1] += 1
        bias[2] += 1
        assert_same(topi.conv2d(data, weight, bias, **attrs), topi.testing.conv(data, weight, bias, **attrs))
