"""The gradients, against their references and against the forward operators that they are adjoint to."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import Case, assert_same, integers
from tests.support.generators import ANY_GROUPS, convolutions
from tests.support.operators import check, examples, images, laid_out, sample
from topi import graph, testing


def check_convolution(case, **options):
    case.bias = case.residual = False
    case.attrs.pop("activation", None)
    (data, weight, _), attrs = case.arguments()
    out = case.expected()
    grad = integers(out.shape, data.dtype)
    by_data = getattr(topi, f"{case.op}_backward_input")(grad, weight, data.shape, **attrs, precision="high", **options)
    by_weight = getattr(topi, f"{case.op}_backward_weight")(grad, data, weight.shape, **attrs, **options)
    assert_same(by_data, testing.conv_backward_input(grad, weight, data.shape, **attrs))
    assert_same(by_weight, testing.conv_backward_weight(grad, data, weight.shape, **attrs))
    # A convolution is linear in each operand, so these three sums are one. Spare lanes hold NaN or 0.
    assert np.nansum(by_data * data, dtype=float) == np.nansum(by_weight * weight, dtype=float) == (out * grad).sum()


@examples(40)
@given(st.integers(1, 3).flatmap(lambda rank: convolutions(rank, False, ANY_GROUPS, ["float32", "float32", "float64"])))
def test_any_convolution(target, case):
    check_convolution(case, target=target)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    ("batch", "inputs", "outputs", "size", "kernel", "attrs"),
    [
        (2, 70, 9, (61, 47), (3, 3), {"padding": 1}),  # Each image takes several sections.
        (97, 70, 9, (7, 5), (3, 3), {"padding": 1}),  # Each section takes several images.
        (1, 35, 21, (9, 13), (1, 1), {}),
        (3, 35, 21, (28, 46), (1, 1), {}),  # The threads divide the pixels.
        (3, 32, 48, (9, 13), (2, 3), {"groups": 2, "strides": 3}),
        (2, 21, 21, (19, 23), (3, 3), {"groups": 21, "padding": 1, "strides": 2}),
        (2, 9, 9, (7, 300), (2, 5), {"groups": 9, "dilation": 2}),
    ],
)
@pytest.mark.sampled(2)
def test_usual_layers(layout, batch, inputs, outputs, size, kernel, attrs):
    check_convolution(Case(batch, inputs, outputs, size, kernel, attrs={**attrs, "data_layout": layout}))


def test_a_depthwise_weight_with_a_multiplier():
    data, weight, grad = integers((2, 7, 9, 5)), integers((3, 2, 5, 4)), integers((2, 5, 8, 20))
    attrs, usual = {"groups": 5, "data_layout": "NHWC"}, weight.reshape(3, 2, 1, 20)
    own = attrs | {"kernel_layout": "HWOI", "channels": 20}
    expected = testing.conv_backward_weight(grad, data, usual.shape, **attrs).reshape(weight.shape)
    assert_same(topi.conv2d_backward_weight(grad, data, weight.shape, **own), expected)
    expected = testing.conv_backward_input(grad, usual, data.shape, **attrs)
    assert_same(topi.conv2d_backward_input(grad, weight, data.shape, **own), expected)


@pytest.mark.parametrize(("dtype", "result"), [("float16", "float16"), ("int8", "float64")])
def test_other_types(dtype, result):
    data, weight, grad = (integers(shape, dtype) for shape in [(2, 3, 9), (5, 3, 2), (2, 5, 8)])
    for out, expected in [
        (topi.conv1d_backward_input(grad, weight, data.shape), testing.conv_backward_input(grad, weight, data.shape)),
        (topi.conv1d_backward_weight(grad, data, weight.shape), testing.conv_backward_weight(grad, data, weight.shape)),
    ]:
        assert out.dtype == result
        assert_same(out, expected)


def test_any_batch_in_a_graph():
    data, weight, grad = (integers(shape) for shape in [(2, 3, 9), (5, 3, 2), (2, 5, 8)])
    x, dy = graph.var("x", (None, 3, 9)), graph.var("dy", (None, 5, 8))
    model = graph.build(
        [graph.conv1d_backward_input(dy, weight, x.shape), graph.conv1d_backward_weight(dy, x, weight.shape)]
    )
    for batch in (2, 0):
        by_data, by_weight = model(x=data[:batch], dy=grad[:batch])
        assert_same(by_data, testing.conv_backward_input(grad, weight, data.shape)[:batch])
        assert_same(by_weight, testing.conv_backward_weight(grad, data, weight.shape) * bool(batch))


def test_a_gradient_of_the_wrong_shape():
    with pytest.raises(topi.ShapeError, match=r"grad has shape \(2, 5, 7\), but conv1d .* gives \(2, 5, 8\)"):
        topi.conv1d_backward_input(np.ones((2, 5, 7)), np.ones((5, 3, 2)), (2, 3, 9))
    with pytest.raises(topi.ShapeError, match=r"but max_pool2d .* gives \(1, 1, 2, 3\)"):
        topi.max_pool2d_grad(np.ones((1, 1, 3, 2)), np.ones((1, 1, 4, 6)), 2, strides=2)


@examples(24)
@given(
    images(dtypes=("float32", "float32", "float16", "float64")),
    st.tuples(*[st.tuples(st.integers(1, 3), st.integers(1, 4))] * 3),
    st.tuples(st.booleans(), st.booleans()),
)
def test_any_pooling(target, image, windows, flags):
    (data, attrs), (size, strides, dilation), (ceil_mode, count_include_pad) = image, windows, flags
    padding = [(k - 1) * d // 2 + 1 for k, d in zip(size, dilation, strict=True)]
    attrs |= {"strides": strides, "dilation": dilation, "padding": padding, "ceil_mode": ceil_mode}
    plain_shape = topi.infer_shape(
        "max_pool2d", [attrs["sizes"][axis] for axis in "NCHW"], size, **attrs | {"layout": "NCHW"}
    )
    grad = laid_out(sample(plain_shape, data.dtype, seed=1), "NCHW", attrs["layout"])
    for op, own in [("max_pool2d_grad", {}), ("avg_pool2d_grad", {"count_include_pad": count_include_pad})]:
        expected = getattr(testing, op)(grad, data, size, **attrs, **own)
        check(op, expected, grad, data, size, **attrs, **own, dtype=data.dtype, exact=op[0] == "m", target=target)


def test_the_poolings_are_pytorchs():
    torch = pytest.importorskip("torch")
    data, grad = sample((2, 3, 9, 12)), sample((2, 3, 5, 7))
    for kind, own in [("max", {}), ("avg", {"count_include_pad": True})]:
        x = torch.tensor(data, requires_grad=True)
        with torch.enable_grad():
            getattr(torch.nn.functional, f"{kind}_pool2d")(x, 3, 2, 1, ceil_mode=True).backward(torch.from_numpy(grad))
        out = getattr(topi, f"{kind}_pool2d_grad")(grad, data, 3, strides=2, padding=1, ceil_mode=True, **own)
        np.testing.assert_allclose(out, x.grad, atol=1e-5)
