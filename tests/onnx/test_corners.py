"""Corners of ONNX's specification where a guess would give a wrong answer with no error."""

import numpy as np
import pytest

import topi
from tests.support.cases import assert_same, integers
from tests.support.onnx_models import DATA, WEIGHT, model_of
from topi import graph


def result(signature, body, feeds, opset=19, **tensors):
    return graph.build(graph.from_onnx(model_of(f"({signature}) => (float[] y)", body, opset, **tensors))).run(feeds)


@pytest.mark.parametrize("rows", ["m", "n"])
def test_a_reshape_by_another_tensors_extent(rows):
    """Two inputs may be fed different extents even if the file gives those one name."""
    body = "s = Shape<end = 1>(other) t = Concat<axis = 0>(s, rest) y = Reshape(x, t)"
    x, other = integers((6, 8)), integers((3, 5))
    out = result(f"float[n, 8] x, float[{rows}, 5] other", body, {"x": x, "other": other}, rest=[2, -1])
    assert_same(out, x.reshape(3, 2, 8))


def test_a_squeeze_without_axes_follows_the_batch():
    model = graph.build(graph.from_onnx(model_of("(float[n, 4, 1, 1] x) => (float[] y)", "s = Squeeze(x) y = Relu(s)")))
    for batch in (1, 2, 1):
        x = integers((batch, 4, 1, 1))
        assert_same(model(x=x), np.maximum(x.squeeze(), 0))


@pytest.mark.parametrize("width", ["1201", "w"])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_resized_extent_is_a_float32_product(width, mode):
    scales, feeds = np.float32([1, 1, 1, 640 / 1201]), {"x": integers((1, 2, 3, 1201))}
    out = result(f"float[1, 2, 3, {width}] x", f'y = Resize<mode = "{mode}">(x, "", scales)', feeds, scales=scales)
    assert out.shape == (1, 2, 3, 640)


@pytest.mark.parametrize("scale", [640 / 1201, np.float32(640 / 1201), np.array(640 / 1201)])
def test_resize2d_reads_a_ratio_of_sizes_as_meant(scale):
    assert topi.infer_shape("resize2d", (1, 2, 3, 1201), scales=(1, scale)) == (1, 2, 3, 640)


def test_opset_10_rounds_up_where_it_shrinks():
    feeds, scales = {"x": np.arange(8, dtype=np.float32).reshape(1, 1, 1, 8)}, np.float32([1, 1, 1, 0.75])
    out = result("float[1, 1, 1, 8] x", "y = Resize(x, scales)", feeds, opset=10, scales=scales)
    assert out.ravel().tolist() == [0, 2, 3, 4, 6, 7]


@pytest.mark.parametrize("length", ["5", "n"])
def test_a_backward_slice_that_starts_before_the_first_element(length):
    bounds = {"start": [-10], "end": [-100], "axis": [0], "step": [-1]}
    feeds = {"x": np.arange(5, dtype=np.float32)}
    assert result(f"float[{length}] x", "y = Slice(x, start, end, axis, step)", feeds, **bounds).tolist() == [0]


def test_a_bias_at_a_finer_scale_than_the_sums():
    body = "xd = DequantizeLinear(x, one) wd = DequantizeLinear(w, one) bd = DequantizeLinear(b, tenth)"
    body += " c = Conv(xd, wd, bd) y = QuantizeLinear(c, tenth, zero)"
    tensors = {"one": np.float32(1), "tenth": np.float32(0.1), "zero": np.int8(0)}
    model = model_of(
        "(int8[1, 1, 1, 4] x) => (int8[] y)", body, w=np.ones((1, 1, 1, 1), "i1"), b=np.int32([4]), **tensors
    )
    out = graph.build(graph.from_onnx(model))(x=np.arange(4, dtype=np.int8).reshape(1, 1, 1, 4))
    assert out.ravel().tolist() == [4, 14, 24, 34]


@pytest.mark.parametrize(
    ("body", "opset", "message"),
    [
        ("y, z = Split<axis = 3>(x, sizes)", 19, r"Split node 'y': split \[2, 2\] sums to 4"),
        ("y = Conv<kernel_shape = [3, 3]>(x, w)", 19, r"Conv node 'y': kernel_shape \[3, 3\] is not its weight's"),
        ("y = Conv<stride = [2, 2]>(x, w)", 19, "Conv node 'y': there is no attribute 'stride'"),
        ("y = Relu(x)", 99, "the model has opset 99, and the newest supported is"),
        ("y = Reshape(x)", 19, "Reshape node 'y': it lacks the input 'shape'"),
        ("y = Gather(x)", 19, "Gather node 'y': it lacks the input 'indices'"),
        ("y = Upsample(x)", 9, "Upsample node 'y': it lacks the input 'scales'"),
    ],
)
def test_a_node_that_cannot_be_trusted(body, opset, message):
    with pytest.raises(ValueError, match=f"^from_onnx: {message}"):
        result("float[2, 3, 5, 7] x", body, {"x": DATA}, opset, sizes=[2, 2], w=WEIGHT)


def test_a_contradiction_that_only_the_input_shows():
    with pytest.raises(ValueError, match=r"Split node 'y': split \[2, 2\] sums to 4"):
        result("float[n] x", "y, z = Split(x, sizes)", {"x": integers((6,))}, sizes=[2, 2])


def test_a_huge_declared_extent():
    with pytest.raises(ValueError, match=r"^from_onnx: Conv node 'y': .* too large"):
        result(f"float[2, 3, {2**62}, 7] x", "y = Conv(x, w)", {"x": DATA}, w=WEIGHT)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_a_pad_folds_into_the_next_convolution(mode):
    body, x, weight = (
        f'p = Pad<mode = "{mode}">(x, pads) y = Conv(p, w)',
        integers((2, 5, 9, 13)),
        integers((7, 5, 3, 4)),
    )
    file = model_of("(float[n, 5, h, v] x) => (float[] y)", body, pads=[0, 0, 1, 2, 0, 0, 3, 0], w=weight)
    model = graph.build(graph.from_onnx(file))
    assert_same(model(x=x), topi.testing.conv(x, weight, padding=(1, 2, 3, 0), padding_mode=mode))
    assert set(model.op_counts) <= {"conv2d", "layout_transform"}
