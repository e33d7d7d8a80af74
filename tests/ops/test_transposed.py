"""Transposed convolution, and the convolutions of one and three axes."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import topi
from tests.support.cases import Case, assert_same, integers
from tests.support.generators import ANY_GROUPS, convolutions
from tests.support.operators import examples


@examples(54)
@given(case=convolutions(2, True, ANY_GROUPS, ["float32"]))
def test_any_transposed(target, case):
    case.check(target=target)


@pytest.mark.parametrize("rank", [1, 3])
@pytest.mark.parametrize("transposed", [False, True])
@examples(14)
@given(draws=st.data())
def test_any_1d_and_3d(target, rank, transposed, draws):
    draws.draw(convolutions(rank, transposed, ANY_GROUPS, ["float32"])).check(target=target)


@pytest.mark.slow
@settings(max_examples=400)
@given(case=st.tuples(st.integers(1, 3), st.booleans()).flatmap(lambda kind: convolutions(*kind, ANY_GROUPS)))
def test_many_more_of_every_kind(target, case):
    case.check(target=target)


@settings(max_examples=150)
@given(st.integers(1, 3).flatmap(lambda rank: convolutions(rank, False, ANY_GROUPS, ["float32"])))
def test_transposed_is_the_adjoint(case):
    attrs = {name: case.attrs[name] for name in ("strides", "padding", "dilation", "groups")}
    x = integers((case.batch, case.inputs, *case.size))
    weight = integers((case.outputs, case.inputs // attrs["groups"], *case.kernel))
    attrs["padding"] = topi.explain(case.op, x, weight, **attrs).workload.padding
    forward = getattr(topi, case.op)(x, weight, **attrs)
    y = integers(forward.shape, seed=1)
    # The cells that the stride left unread come back as output_padding.
    padded = np.add(case.size, np.reshape(attrs["padding"], (2, -1)).sum(axis=0))
    unread = (padded - np.subtract(case.kernel, 1) * attrs["dilation"] - 1) % attrs["strides"]
    back = getattr(topi, case.op + "_transpose")(y, weight, output_padding=unread, **attrs)
    assert back.shape == x.shape
    assert np.vdot(forward.astype(int), y.astype(int)) == np.vdot(x.astype(int), back.astype(int))


def test_large_depthwise(any_target):
    data, weight = integers((1, 32, 224, 224)), integers((32, 1, 3, 3))
    attrs = {"groups": 32, "padding": (1, 1, 1, 1)}
    out = topi.conv2d_transpose(data, weight, channels=32, kernel_size=(3, 3), target=any_target, **attrs)
    assert out.shape == (1, 32, 224, 224)
    assert_same(out, topi.testing.conv_transpose(data, weight, **attrs))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW16c"])
@pytest.mark.parametrize(
    ("inputs", "outputs", "size", "kernel", "attrs"),
    [
        (70, 3, (21, 34), (4, 4), {"strides": 2, "padding": 1}),
        (300, 40, (4, 5), (3, 4), {"strides": 2, "padding": "SAME"}),
        (24, 24, (19, 23), (4, 3), {"strides": (2, 3), "groups": 24, "output_padding": (1, 2)}),
        (6, 18, (5, 7), (2, 3), {"strides": (5, 8), "padding": "SAME"}),
        (6, 18, (5, 7), (3, 2), {"strides": (1, 2), "dilation": (4, 6), "output_padding": (3, 5)}),
    ],
)
def test_layers_large_enough_to_be_cut_up(target, layout, inputs, outputs, size, kernel, attrs):
    attrs = {**attrs, "data_layout": layout, "activation": "relu"}
    Case(2, inputs, outputs, size, kernel, transposed=True, residual=True, attrs=attrs).check(target=target)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_nan_reaches_exactly_its_taps(target, layout):
    case = Case(
        1, 5, 19, (4, 6), (3, 2), transposed=True, attrs={"strides": (2, 3), "dilation": (2, 1), "data_layout": layout}
    )
    (data, weight, bias), attrs = case.arguments()
    op = topi.prepare(case.op, weight, bias, **attrs, target=target)
    for index in range(0, data.size, 7):
        marked = data.copy()
        marked.flat[index] = np.nan
        assert_same(op(marked), topi.testing.conv_transpose(marked, weight, bias, **attrs))


@pytest.mark.parametrize(
    ("op", "layout", "data", "weight", "out"),
    [
        ("conv1d", None, (2, 3, 9), (5, 3, 4), (2, 5, 6)),
        ("conv1d", "NWC", (2, 9, 3), (4, 3, 5), (2, 6, 5)),
        ("conv3d", None, (2, 3, 7, 8, 9), (5, 3, 1, 2, 4), (2, 5, 7, 7, 6)),
        ("conv3d", "NDHWC", (2, 7, 8, 9, 3), (1, 2, 4, 3, 5), (2, 7, 7, 6, 5)),
        ("conv1d_transpose", None, (2, 3, 9), (3, 5, 4), (2, 5, 12)),
        ("conv2d_transpose", "NHWC", (2, 8, 9, 3), (3, 5, 2, 4), (2, 9, 12, 5)),
        ("conv3d_transpose", None, (2, 3, 7, 8, 9), (3, 5, 1, 2, 4), (2, 5, 7, 9, 12)),
    ],
)
def test_default_layouts(op, layout, data, weight, out):
    data, weight, attrs = integers(data), integers(weight), {"data_layout": layout} if layout else {}
    expected = (topi.testing.conv_transpose if "transpose" in op else topi.testing.conv)(data, weight, **attrs)
    assert expected.shape == out
    assert_same(getattr(topi, op)(data, weight, **attrs), expected)
    assert_same(topi.prepare(op, weight, **attrs)(data), expected)


def test_direct_calls():
    data, kernel = integers((2, 6, 5, 7)), integers((6, 4, 3, 2))
    attrs = {"strides": (2, 3), "padding": (1, 0, 2, 1), "output_padding": (1, 2)}
    arguments = (data, kernel, (2, 3), (1, 0, 2, 1), "float32", (1, 2))
    assert_same(topi.nn.conv2d_transpose_nchw(*arguments), topi.testing.conv_transpose(data, kernel, **attrs))
    assert_same(
        topi.nn.group_conv2d_transpose_nchw(*arguments, 3), topi.testing.conv_transpose(data, kernel, groups=3, **attrs)
    )
    with pytest.raises(ValueError, match=r"^conv2d_transpose_nchw: padding 'SAME' is ambiguous"):
        topi.nn.conv2d_transpose_nchw(data, kernel, 2, "SAME", None, 0)


@pytest.mark.parametrize(
    ("attrs", "error", "message"),
    [
        (
            {"strides": 2, "output_padding": (1, 2)},
            ValueError,
            r"output_padding \(1, 2\) must be below .* strides \(2, 2\)",
        ),
        ({"output_padding": -1}, ValueError, "output_padding must be at least 0"),
        ({"groups": 4}, topi.ShapeError, "groups = 4 does not divide the data's 6 channels"),
        ({"groups": 2, "channels": 4}, topi.ShapeError, "has O = 4, but channels gives 4 output channels, 2 a group"),
        ({"kernel_layout": "OIHW"}, topi.ShapeError, "would fit kernel_layout IOHW"),
        ({"padding": 4}, topi.ShapeError, r"padding \(4, 4\) along H crops away all 7 outputs"),
        ({"stride": 2}, TypeError, "there is no attribute stride"),
    ],
)
def test_errors_name_the_transposed_operator(attrs, error, message):
    with pytest.raises(error, match=f"^conv2d_transpose: .*{message}"):
        topi.conv2d_transpose(np.ones((1, 6, 5, 7)), np.ones((6, 4, 3, 2)), **attrs)


@pytest.mark.parametrize(
    ("kernel", "strides", "padding", "output_padding"),
    [((3, 4), 1, (1, 2), 0), ((4, 4), 2, 1, 0), ((3, 3), 2, 1, 1), ((5, 2), (3, 2), 0, 0), ((1, 6), 2, (0, 5), 0)],
)
def test_unrolled_depthwise_layers(target, kernel, strides, padding, output_padding):
    attrs = {"strides": strides, "padding": padding, "output_padding": output_padding, "data_layout": "NHWC"}
    case = Case(2, 19, 19, (5, 13), kernel, transposed=True, residual=True, attrs={**attrs, "groups": 19})
    (data, weight, bias), attrs = case.arguments()
    data[1, 2, 6, 3] = np.nan
    name = "depthwise_conv2d_transpose_nhwc_unrolled.generic"
    out = topi.conv2d_transpose(data, weight, bias, **attrs, target=target, implementation=name)
    assert_same(out, topi.testing.conv_transpose(data, weight, bias, **attrs))
