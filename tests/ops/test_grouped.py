"""Depthwise and grouped convolution."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import Case, applicable, assert_as_exact_as, assert_same, integers
from tests.support.generators import DEPTHWISE, GROUPED, convolutions
from tests.support.operators import examples

LAYOUTS = ["NCHW", "NHWC", "NCHW8c", "NCHW16c"]


@examples(26)
@given(case=convolutions(channels=DEPTHWISE, dtypes=["float32"]))
def test_any_depthwise(target, case):
    case.check(target=target)


@examples(26)
@given(case=convolutions(channels=GROUPED, dtypes=["float32"]))
def test_any_grouped(target, case):
    case.check(target=target)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("groups", "inputs", "outputs", "size", "kernel", "dtype", "attrs"),
    [
        (43, 1, 1, (45, 70), (3, 3), "float32", {"padding": 1}),
        (43, 1, 1, (45, 70), (3, 5), "float64", {"padding": 1, "strides": 2}),
        (19, 1, 2, (30, 41), (3, 4), "float32", {"padding": (5, 3), "dilation": (4, 2)}),
        (17, 1, 1, (12, 15), (13, 11), "float32", {"padding": "SAME"}),
        (13, 4, 4, (21, 34), (3, 3), "float32", {"padding": 1}),
        (7, 8, 8, (21, 34), (3, 3), "float32", {"padding": 1, "strides": 2}),
        (5, 12, 4, (11, 14), (3, 2), "float64", {}),
        (3, 80, 40, (21, 34), (1, 1), "float32", {}),
    ],
)
@pytest.mark.sampled(8)
def test_layers_large_enough_to_be_cut_up(target, layout, groups, inputs, outputs, size, kernel, dtype, attrs):
    attrs = {**attrs, "groups": groups, "data_layout": layout, "activation": "relu6"}
    Case(2, groups * inputs, groups * outputs, size, kernel, dtype, residual=True, attrs=attrs).check(target=target)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW8c"])
@pytest.mark.parametrize("kernel_layout", ["OIHW", "HWOI", "HWIO", "OIHW2i8o"])
@pytest.mark.parametrize("multiplier", [1, 2, 24])
def test_the_multiplier_form_needs_channels(layout, kernel_layout, multiplier):
    data, weight = topi.layout_transform(integers((2, 24, 7, 9)), "NCHW", layout), integers((24, multiplier, 3, 2))
    attrs = {"groups": 24, "data_layout": layout}
    expected = topi.testing.conv(data, weight.reshape(-1, 1, 3, 2), kernel_layout="OIHW", **attrs)
    attrs |= {"kernel_layout": kernel_layout, "sizes": {"C": 24, "O": 24 * multiplier} if multiplier == 1 else None}
    weight = topi.layout_transform(weight, "OIHW", kernel_layout)
    assert_same(topi.conv2d(data, weight, channels=24 * multiplier, **attrs), expected)
    assert_same(topi.prepare("conv2d", weight, channels=24 * multiplier, **attrs)(data), expected)
    if multiplier > 1:
        with pytest.raises(topi.ShapeError, match=f"has I = {multiplier}.*channels={24 * multiplier}"):
            topi.conv2d(data, weight, **attrs)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW16c"])
@pytest.mark.parametrize(("each", "strides"), [(1, 1), (1, 2), (4, 1), (8, 1)])
@pytest.mark.sampled(3)
def test_nan_stays_in_its_group_and_its_taps(target, layout, each, strides):
    weight = integers((24, each, 3, 3))
    attrs = {"groups": 24 // each, "padding": 1, "strides": strides, "data_layout": layout, "kernel_layout": "OIHW"}
    attrs["sizes"] = {"C": 24}
    rows = topi.explain(
        "conv2d", topi.layout_transform(np.ones((1, 24, 5, 11), "f4"), "NCHW", layout), weight, **attrs, target=target
    )
    names = applicable(rows)
    ops = [topi.prepare("conv2d", weight, **attrs, target=target, implementation=name) for name in names]
    for index, position in enumerate(np.ndindex(5, 11)):
        plain = integers((1, 24, 5, 11))
        plain[(0, index % 24, *position)] = np.nan
        data = topi.layout_transform(plain, "NCHW", layout, fill=np.nan)
        expected = topi.testing.conv(data, weight, **attrs)
        for name, op in zip(names, ops, strict=True):
            assert_as_exact_as(name, op(data), expected)


@pytest.mark.parametrize("cpu", ["x86-avx512", "x86-avx2", "arm-neon", "generic"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW16c"])
def test_depthwise_reads_the_image_in_place(cpu, layout):
    data = np.empty(topi.Layout("NCHW").map_shape((1, 96, 60, 80), layout), "f4")
    op = topi.prepare(
        "conv2d",
        np.empty((96, 1, 3, 3), "f4"),
        groups=96,
        padding=1,
        data_layout=layout,
        kernel_layout="OIHW",
        target=cpu,
    )
    rows = op.explain(data)
    kernel = {"NCHW": "nchw", "NHWC": "nhwc_unrolled", "NCHW16c": "NCHWc"}[layout]
    is_shifted = layout == "NCHW" and rows.workload.target.vector_bytes == 64
    assert rows.chosen.name == "depthwise_conv2d_" + ("nchw_shifted.x86" if is_shifted else f"{kernel}.generic")
    assert not any([rows.schedule.pads, rows.schedule.stage_data, rows.schedule.stage_out])


def test_direct_calls():
    data, geometry = integers((2, 6, 9, 11)), ((2, 1), (1, 0, 2, 3), (1, 2))
    attrs = dict(zip(["strides", "padding", "dilation"], geometry, strict=True))
    transform, nn = topi.testing.layout_transform, topi.nn
    nhwc = transform(data, "NCHW", "NHWC")

    kernel = integers((6, 5, 3, 4))
    expected = topi.testing.conv(data, kernel.reshape(30, 1, 3, 4), groups=6, **attrs)
    assert_same(nn.depthwise_conv2d_nchw(data, kernel, *geometry), expected)
    assert_same(
        nn.depthwise_conv2d_nhwc(nhwc, transform(kernel, "OIHW", "HWOI"), *geometry),
        transform(expected, "NCHW", "NHWC"),
    )
    assert_same(
        nn.depthwise_conv2d_nhwc(nhwc, transform(kernel, "OIHW", "HWIO"), *geometry, "HWIO"),
        transform(expected, "NCHW", "NHWC"),
    )
    blocked = transform(data, "NCHW", "NCHW4c"), transform(kernel.reshape(30, 1, 3, 4), "OIHW", "OIHW1i8o")
    out = nn.depthwise_conv2d_NCHWc(*blocked, *geometry, "NCHW4c", "NCHW8c", "float32", sizes={"C": 6, "O": 30})
    assert_same(out, transform(expected, "NCHW", "NCHW8c"))

    kernel = integers((10, 3, 2, 4))
    expected = topi.testing.conv(data, kernel, groups=2, **attrs)
    assert_same(nn.group_conv2d_nchw(data, kernel, *geometry, 2), expected)
    assert_same(
        nn.group_conv2d_nhwc(nhwc, transform(kernel, "OIHW", "HWIO"), *geometry, 2), transform(expected, "NCHW", "NHWC")
    )
    with pytest.raises(topi.ShapeError, match=r"^depthwise_conv2d_nchw: .*6 channels as O.*O = 10"):
        nn.depthwise_conv2d_nchw(data, kernel, *geometry)


@pytest.mark.parametrize(
    ("weight", "groups", "message"),
    [
        ((8, 2, 1, 1), 4, "groups = 4 does not divide the data's 6 channels"),
        ((8, 2, 1, 1), 3, "groups = 3 does not divide the 8 output channels"),
        ((9, 6, 1, 1), 3, "has I = 6, but the data has 6 channels in 3 groups"),
    ],
)
def test_groups_that_do_not_fit(weight, groups, message):
    with pytest.raises(topi.ShapeError, match=f"^conv2d: .*{message}"):
        topi.conv2d(np.ones((1, 6, 4, 5)), np.ones(weight), groups=groups)


@examples(12)
@given(
    st.tuples(st.integers(1, 2), st.integers(16, 45)),
    st.tuples(st.integers(7, 12), st.integers(15, 30)),
    st.tuples(st.integers(1, 5), st.integers(1, 5)),
    st.tuples(st.integers(1, 3), st.integers(1, 2)),
    st.tuples(*[st.integers(0, 7)] * 4),
    st.booleans(),
)
def test_the_unrolled_depthwise_kernel(target, counts, size, kernel, strides, padding, residual):
    (batch, channels), dilation = counts, (1 + (kernel[0] < 4), 1)
    attrs = {"data_layout": "NHWC", "groups": channels, "strides": strides, "padding": padding, "dilation": dilation}
    case = Case(batch, channels, channels, size, kernel, residual=residual, attrs=attrs | {"activation": "relu6"})
    operands, attrs = case.arguments()
    out = topi.conv2d(*operands, **attrs, target=target, implementation="depthwise_conv2d_nhwc_unrolled.generic")
    np.testing.assert_array_equal(out, case.expected())
